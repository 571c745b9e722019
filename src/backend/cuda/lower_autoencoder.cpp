#include "backend/cuda/lowering.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {

Plans lower(Lowering&, const Reparameterize&) { throw Unsupported("no Reparameterize"); }
Plans lower(Lowering&, const ReparameterizeBackward&) { throw Unsupported("no ReparameterizeBackward"); }
Plans lower(Lowering&, const EvidenceLoss&) { throw Unsupported("no EvidenceLoss"); }

}  // namespace gpubench::cuda
