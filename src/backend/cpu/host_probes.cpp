// Work that a host does while it feeds a card: branches, waiting for memory, and reading files.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cpu {
namespace {

// Aligned as direct reads need.
struct alignas(ReadFile::kSectorBytes) Sector {
  std::uint32_t first_word = 0;
};

void read_block(const ReadFile& op, std::int64_t block, std::vector<Sector>& into) {
  const std::int64_t got = pread(op.descriptor, into.data(), op.block_bytes, block * op.block_bytes);
  if (got == op.block_bytes) return;
  throw CaseFailed(fmt::format("the file could not be read: {}", got < 0 ? std::strerror(errno) : "it has shrunk"));
}

}  // namespace

Step lower(const Context& context, const SortRows& op) {
  const auto run = [x = context.data<std::int32_t>(op.x), out = context.data<std::int32_t>(op.out),
                    rows = context[op.x].rows(), width = context[op.x].columns()](std::byte*) {
    split_over_threads(rows, 1, [=](int, Range share) {
      for (std::int64_t row = share.begin; row < share.end; ++row) {
        std::int32_t* const sorted = out + row * width;
        std::sort(sorted, std::copy_n(x + row * width, width, sorted));
      }
    });
  };
  return {run, "std::sort"};
}

Step lower(const Context& context, const Chase& op) {
  const auto run = [next = context.data<std::int32_t>(op.next), start = context.data<std::int32_t>(op.start),
                    end = context.data<std::int32_t>(op.end), hops = op.hops](std::byte*) {
    std::int32_t at = *start;
    for (std::int64_t hop = 0; hop < hops; ++hop) at = next[at];
    *end = at;
  };
  return {run, "dependent loads"};
}

Step lower(const Context& context, const ReadFile& op) {
  const bool direct = fcntl(op.descriptor, F_SETFL, O_DIRECT) == 0;
  const auto buffer = std::make_shared<std::vector<Sector>>(op.block_bytes / ReadFile::kSectorBytes);
  const auto run = [=, blocks = context.data<std::int32_t>(op.blocks), sums = context.data<std::uint32_t>(op.sums),
                    count = context[op.blocks].elements()](std::byte*) {
    if (!direct) posix_fadvise(op.descriptor, 0, 0, POSIX_FADV_DONTNEED);
    for (std::int64_t i = 0; i < count; ++i) {
      read_block(op, blocks[i], *buffer);
      sums[i] = 0;
      for (const Sector& sector : *buffer) sums[i] += sector.first_word;
    }
  };
  return {run, direct ? "direct reads" : "reads after dropping the file's cache"};
}

}  // namespace gpubench::cpu
