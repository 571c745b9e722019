#include "backend/cuda/lowering.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {

Plans lower(Lowering&, const AllReduce&) { throw Unsupported("no AllReduce"); }
Plans lower(Lowering&, const Transfer&) { throw Unsupported("no Transfer"); }

}  // namespace gpubench::cuda
