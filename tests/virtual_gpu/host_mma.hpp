// The tensor cores' mma.sync on the host.
#pragma once

#include <string_view>

namespace gpubench::simt {

// `name` is PTX's, after "mma.sync.aligned.": "m16n8k16.row.col.f32.f16.f16.f32". The pointers are to the calling
// lane's registers, and the whole warp must call. It stops a kernel on a card that lacks the instruction.
void mma(std::string_view name, const void* a, const void* b, void* sums);

}  // namespace gpubench::simt
