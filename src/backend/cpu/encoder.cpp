#include "backend/cpu/lowering.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cpu {

Step lower(const Context&, const Unfold&) { throw Unsupported("no Unfold"); }
Step lower(const Context&, const AddPositions&) { throw Unsupported("no AddPositions"); }
Step lower(const Context&, const AddPositionsBackward&) { throw Unsupported("no AddPositionsBackward"); }
Step lower(const Context&, const LayerNorm&) { throw Unsupported("no LayerNorm"); }
Step lower(const Context&, const LayerNormBackward&) { throw Unsupported("no LayerNormBackward"); }
Step lower(const Context&, const Gelu&) { throw Unsupported("no Gelu"); }
Step lower(const Context&, const ActivationBackward&) { throw Unsupported("no ActivationBackward"); }
Step lower(const Context&, const FirstRows&) { throw Unsupported("no FirstRows"); }
Step lower(const Context&, const FirstRowsBackward&) { throw Unsupported("no FirstRowsBackward"); }

}  // namespace gpubench::cpu
