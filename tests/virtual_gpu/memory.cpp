#include "tests/virtual_gpu/memory.hpp"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <system_error>

namespace gpubench::virtual_gpu {
namespace {

constexpr std::size_t kAlignment = 256;
constexpr std::size_t kGuardBytes = 1 << 20;
const std::size_t kPageBytes = sysconf(_SC_PAGESIZE);

std::size_t round_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Mapping a shared page a second time gives it two addresses.
void alias(std::byte* first, std::byte* second) {
  if (mmap(first, kPageBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED ||
      mremap(first, 0, kPageBytes, MREMAP_MAYMOVE | MREMAP_FIXED, second) == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(), "cannot alias a page");
  }
}

}  // namespace

[[gnu::no_sanitize_address]] void fill_with_garbage(void* start, std::size_t bytes) {
  std::fill_n(static_cast<std::uint32_t*>(start), bytes / 4, 0x7FFF7FFF);
}

Memory::~Memory() {
  while (!allocations_.empty()) release(allocations_.begin()->first);
}

void* Memory::allocate(std::size_t bytes, bool aliased) {
  const std::size_t page_bytes = round_up(bytes + kAlignment, kPageBytes);
  void* mapping = mmap(nullptr, page_bytes + 2 * kGuardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  std::byte* const pages = static_cast<std::byte*>(mapping) + kGuardBytes;
  std::byte* const start = pages + kAlignment;
  madvise(pages, page_bytes, MADV_HUGEPAGE);  // Their protection changes far more quickly.
  mprotect(pages, page_bytes, PROT_READ | PROT_WRITE);
  if (aliased) {
    alias(pages + round_up(page_bytes / 4, kPageBytes), pages + round_up(page_bytes / 4 * 3, kPageBytes));
  }
  fill_with_garbage(pages, page_bytes);
  mprotect(pages, page_bytes, PROT_NONE);
  ASAN_POISON_MEMORY_REGION(pages, kAlignment);
  ASAN_POISON_MEMORY_REGION(start + bytes, page_bytes - kAlignment - bytes);
  allocations_[start] = {bytes, pages, page_bytes};
  return start;
}

bool Memory::release(void* start) {
  const auto found = allocations_.find(static_cast<std::byte*>(start));
  if (found == allocations_.end()) return false;
  const Allocation& allocation = found->second;
  ASAN_UNPOISON_MEMORY_REGION(allocation.pages, allocation.page_bytes);
  munmap(allocation.pages - kGuardBytes, allocation.page_bytes + 2 * kGuardBytes);
  allocations_.erase(found);
  return true;
}

bool Memory::holds(const void* start, std::size_t bytes) const {
  auto* const first = static_cast<std::byte*>(const_cast<void*>(start));
  const auto after = allocations_.upper_bound(first);
  if (after == allocations_.begin()) return false;
  const auto& [base, allocation] = *std::prev(after);
  return static_cast<std::size_t>(first - base) + bytes <= allocation.bytes;
}

std::int64_t Memory::used_bytes() const {
  std::int64_t used = 0;
  for (const auto& [start, allocation] : allocations_) used += round_up(allocation.bytes, kAlignment);
  return used;
}

std::byte* Memory::middle_of_largest() const {
  const auto largest = std::ranges::max_element(allocations_, {}, [](const auto& entry) { return entry.second.bytes; });
  return largest == allocations_.end() ? nullptr : largest->first + largest->second.bytes / 2;
}

void Memory::open(const void* start, std::size_t bytes) {
  if (all_open_ || !holds(start, bytes)) return;
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(start) % kPageBytes;
  std::byte* const page = static_cast<std::byte*>(const_cast<void*>(start)) - into_page;
  mprotect(page, into_page + bytes, PROT_READ | PROT_WRITE);
  opened_.emplace_back(page, into_page + bytes);
}

void Memory::open_all() {
  if (all_open_) return;
  for (const auto& [start, allocation] : allocations_) open(start, allocation.bytes);
  all_open_ = true;
}

void Memory::close() {
  for (const auto& [page, bytes] : opened_) mprotect(page, bytes, PROT_NONE);
  opened_.clear();
  all_open_ = false;
}

}  // namespace gpubench::virtual_gpu
