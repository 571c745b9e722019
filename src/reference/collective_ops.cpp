#include "gpubench/errors.hpp"
#include "reference/expectations.hpp"

namespace gpubench::reference {

void expect(Expectations&, const AllReduce&) { throw Unsupported("no AllReduce"); }
void expect(Expectations&, const Transfer&) { throw Unsupported("no Transfer"); }

}  // namespace gpubench::reference
