#include "backend/cpu/lowering.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cpu {

Step lower(const Context&, const AllReduce&) { throw Unsupported("no AllReduce"); }
Step lower(const Context&, const Transfer&) { throw Unsupported("no Transfer"); }

}  // namespace gpubench::cpu
