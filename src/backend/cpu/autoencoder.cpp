#include "backend/cpu/lowering.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cpu {

Step lower(const Context&, const Reparameterize&) { throw Unsupported("no Reparameterize"); }
Step lower(const Context&, const ReparameterizeBackward&) { throw Unsupported("no ReparameterizeBackward"); }
Step lower(const Context&, const EvidenceLoss&) { throw Unsupported("no EvidenceLoss"); }

}  // namespace gpubench::cpu
