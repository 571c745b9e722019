// The probes of the host have no meaning on a card.
#include "backend/cuda/lowering.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {
namespace {

Plans refuse() { throw Unsupported("only the CPU runs the probes of the host"); }

}  // namespace

Plans lower(Lowering& /*context*/, const SortRows& /*op*/) { return refuse(); }
Plans lower(Lowering& /*context*/, const Chase& /*op*/) { return refuse(); }
Plans lower(Lowering& /*context*/, const ReadFile& /*op*/) { return refuse(); }

}  // namespace gpubench::cuda
