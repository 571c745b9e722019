// The burn-in of `gpubench burn` and `gpubench inspect`, which make its cases. Its loop is in src/burn.
#include "gpubench/workload.hpp"

namespace gpubench::workloads::burn {
namespace {

const Registration registration{{.name = "burn", .kind = Workload::Kind::loop}};

}  // namespace
}  // namespace gpubench::workloads::burn
