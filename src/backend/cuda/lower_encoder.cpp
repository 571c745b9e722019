#include "backend/cuda/lowering.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {

Plans lower(Lowering&, const Unfold&) { throw Unsupported("no Unfold"); }
Plans lower(Lowering&, const AddPositions&) { throw Unsupported("no AddPositions"); }
Plans lower(Lowering&, const AddPositionsBackward&) { throw Unsupported("no AddPositionsBackward"); }
Plans lower(Lowering&, const LayerNorm&) { throw Unsupported("no LayerNorm"); }
Plans lower(Lowering&, const LayerNormBackward&) { throw Unsupported("no LayerNormBackward"); }
Plans lower(Lowering&, const Gelu&) { throw Unsupported("no Gelu"); }
Plans lower(Lowering&, const ActivationBackward&) { throw Unsupported("no ActivationBackward"); }
Plans lower(Lowering&, const FirstRows&) { throw Unsupported("no FirstRows"); }
Plans lower(Lowering&, const FirstRowsBackward&) { throw Unsupported("no FirstRowsBackward"); }

}  // namespace gpubench::cuda
