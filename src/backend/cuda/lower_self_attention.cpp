#include "backend/cuda/lowering.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {

Plans lower(Lowering&, const SelfAttention&) { throw Unsupported("no SelfAttention"); }
Plans lower(Lowering&, const SelfAttentionBackward&) { throw Unsupported("no SelfAttentionBackward"); }

}  // namespace gpubench::cuda
