#include "gpubench/errors.hpp"
#include "reference/expectations.hpp"

namespace gpubench::reference {

void expect(Expectations&, const SelfAttention&) { throw Unsupported("no SelfAttention"); }
void expect(Expectations&, const SelfAttentionBackward&) { throw Unsupported("no SelfAttentionBackward"); }

}  // namespace gpubench::reference
