// A virtual card's memory. It starts as garbage, and the host cannot touch it: only running work can.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace gpubench::virtual_gpu {

// NaN in every floating-point type, and a huge integer.
void fill_with_garbage(void* start, std::size_t bytes);

class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  // Aligned to 256 bytes and no more. With `aliased`, two of its pages are one.
  void* allocate(std::size_t bytes, bool aliased);
  bool release(void* start);
  // Whether one allocation holds all of the range.
  bool holds(const void* start, std::size_t bytes) const;
  std::int64_t used_bytes() const;
  std::byte* middle_of_largest() const;

  // Access lasts until `close`. Opening one range is far quicker than opening everything.
  void open(const void* start, std::size_t bytes);
  void open_all();
  void close();

 private:
  struct Allocation {
    std::size_t bytes = 0;
    std::byte* pages = nullptr;  // With an inaccessible guard on either side.
    std::size_t page_bytes = 0;
  };
  std::map<std::byte*, Allocation> allocations_;
  std::vector<std::pair<std::byte*, std::size_t>> opened_;
  bool all_open_ = false;
};

}  // namespace gpubench::virtual_gpu
