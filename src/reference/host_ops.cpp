#include <algorithm>
#include <fstream>
#include <string>

#include "reference/expectations.hpp"

namespace gpubench::reference {

void expect(Expectations& out, const SortRows& op) {
  DeviceTensor x = out.read(op.x);
  const std::int64_t width = out[op.x].columns();
  std::vector<double> row(width);
  for (const std::int64_t i : out.sample(op.out, width)) {
    for (std::int64_t column = 0; column < width; ++column) row[column] = x(i / width, column);
    std::ranges::nth_element(row, row.begin() + i % width);
    out.add_exact(op.out, i, row[i % width]);
  }
}

void expect(Expectations& out, const Chase& op) {
  DeviceTensor next = out.read(op.next);
  std::int64_t at = out.read(op.start).integer(0);
  for (std::int64_t hop = 0; hop < op.hops; ++hop) at = next.integer(at);
  out.add_exact(op.end, 0, static_cast<double>(at));
}

// Opened anew, so that these are ordinary reads.
void expect(Expectations& out, const ReadFile& op) {
  DeviceTensor blocks = out.read(op.blocks);
  std::ifstream file("/proc/self/fd/" + std::to_string(op.descriptor), std::ios::binary);
  std::vector<std::uint32_t> words(op.block_bytes / 4);
  for (const std::int64_t i : out.sample(op.sums, std::ssize(words))) {
    file.seekg(blocks.integer(i) * op.block_bytes).read(reinterpret_cast<char*>(words.data()), op.block_bytes);
    std::uint32_t sum = 0;
    for (std::int64_t byte = 0; byte < op.block_bytes; byte += ReadFile::kSectorBytes) sum += words[byte / 4];
    out.add_exact(op.sums, i, static_cast<std::int32_t>(sum));
  }
}

}  // namespace gpubench::reference
