#include "backend/cpu/lowering.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cpu {

Step lower(const Context&, const SelfAttention&) { throw Unsupported("no SelfAttention"); }
Step lower(const Context&, const SelfAttentionBackward&) { throw Unsupported("no SelfAttentionBackward"); }

}  // namespace gpubench::cpu
