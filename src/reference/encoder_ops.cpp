#include "gpubench/errors.hpp"
#include "reference/expectations.hpp"

namespace gpubench::reference {

void expect(Expectations&, const Unfold&) { throw Unsupported("no Unfold"); }
void expect(Expectations&, const AddPositions&) { throw Unsupported("no AddPositions"); }
void expect(Expectations&, const AddPositionsBackward&) { throw Unsupported("no AddPositionsBackward"); }
void expect(Expectations&, const LayerNorm&) { throw Unsupported("no LayerNorm"); }
void expect(Expectations&, const LayerNormBackward&) { throw Unsupported("no LayerNormBackward"); }
void expect(Expectations&, const Gelu&) { throw Unsupported("no Gelu"); }
void expect(Expectations&, const ActivationBackward&) { throw Unsupported("no ActivationBackward"); }
void expect(Expectations&, const FirstRows&) { throw Unsupported("no FirstRows"); }
void expect(Expectations&, const FirstRowsBackward&) { throw Unsupported("no FirstRowsBackward"); }

}  // namespace gpubench::reference
