#include "gpubench/errors.hpp"
#include "reference/expectations.hpp"

namespace gpubench::reference {

void expect(Expectations&, const Reparameterize&) { throw Unsupported("no Reparameterize"); }
void expect(Expectations&, const ReparameterizeBackward&) { throw Unsupported("no ReparameterizeBackward"); }
void expect(Expectations&, const EvidenceLoss&) { throw Unsupported("no EvidenceLoss"); }

}  // namespace gpubench::reference
