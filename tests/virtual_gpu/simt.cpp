#include "tests/virtual_gpu/simt.hpp"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <array>
#include <bit>
#include <boost/context/detail/fcontext.hpp>
#include <cstring>
#include <new>
#include <utility>
#include <vector>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace gpubench::simt {
namespace {

// Boost's bare contexts, not its fibers: these cost nothing to make and can be abandoned without unwinding.
namespace context = boost::context::detail;

constexpr unsigned kLanes = 32;
constexpr unsigned kMostThreads = 1024;
constexpr std::size_t kStackBytes = (128 << 10) + 192;  // Uneven, so that the tops fall into different cache sets.
constexpr std::uint64_t kUndefined = ~std::uint64_t{0};

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes;
  unsigned group;

  void deliver() const { from != nullptr ? std::memcpy(to, from, bytes) : std::memset(to, 0, bytes); }
};

struct Thread {
  uint3 index{};
  context::fcontext_t suspended = nullptr;  // Null until the thread first waits.
  unsigned mask = 0, source = 0;
  std::uint64_t offered = 0;
  Exchanged received;
  std::vector<Copy> copies;  // Under way, oldest first.
  unsigned groups_committed = 0;
};

struct Warp {
  unsigned lanes = 0;  // Those that exist.
  unsigned ready = 0, exchanging = 0;
  unsigned at_instruction = 0;
  void (*instruction)(const WarpOperands&) = nullptr;
};

struct BlockBarrier {
  unsigned arrived = 0;
  int line = 0, votes = 0;
};

// A thread keeps the stack it starts on only while it waits. So a kernel that never waits needs one stack and
// no switch.
struct Scheduler {
  const Grid* grid = nullptr;
  Order order = Order::forward;
  int compute_capability = 0;
  std::byte* shared = nullptr;

  std::uint64_t blocks_started = 0;
  unsigned thread_count = 0, warp_count = 0, unfinished = 0;
  unsigned current = 0;
  unsigned warps_passed = 0;  // These have nothing ready before the next block barrier.
  std::array<Thread, kMostThreads> threads;
  std::array<Warp, kMostThreads / kLanes> warps;
  std::array<WarpOperands, kMostThreads / kLanes> operands;
  BlockBarrier barrier;
  int votes = 0;

  std::vector<std::byte*> free_stacks;
  std::byte* newest_stack = nullptr;
  context::fcontext_t host = nullptr;
  std::optional<std::string> problem;
} state;

std::byte* all_stacks() {
  static void* const memory = mmap(nullptr, kMostThreads * kStackBytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return static_cast<std::byte*>(memory);
}

void reclaim_all_stacks() {
  state.free_stacks.clear();
  for (unsigned i = 0; i < kMostThreads; ++i) state.free_stacks.push_back(all_stacks() + i * kStackBytes);
}

// Only the context that is jumped to learns where the other one stopped.
void note_origin(context::transfer_t from) {
  if (from.data != nullptr) *static_cast<context::fcontext_t*>(from.data) = from.fctx;
}

void leave_grid() { context::jump_fcontext(state.host, nullptr); }

void stop(const char* why) {
  state.problem = why;
  leave_grid();
}

uint3 position(std::uint64_t number, dim3 extent) {
  return {static_cast<unsigned>(number % extent.x), static_cast<unsigned>(number / extent.x % extent.y),
          static_cast<unsigned>(number / extent.x / extent.y)};
}

std::uint64_t volume(dim3 extent) { return std::uint64_t{extent.x} * extent.y * extent.z; }

void release_block() {
  for (unsigned w = 0; w < state.warp_count; ++w) state.warps[w].ready = state.warps[w].lanes;
  state.warps_passed = 0;
  state.votes = state.barrier.votes;
  state.barrier = {};
}

bool start_next_block() {
  const std::uint64_t count = volume(gridDim);
  if (state.blocks_started == count) return false;
  const std::uint64_t turn = state.blocks_started++;
  blockIdx = position(state.order == Order::forward ? turn : count - 1 - turn, gridDim);
  if (state.shared != nullptr) std::memset(state.shared, 0xFF, state.grid->shared_bytes);
  state.unfinished = state.thread_count;
  release_block();
  return true;
}

Thread& choose_thread() {
  const bool forward = state.order == Order::forward;
  for (; state.warps_passed < state.warp_count; ++state.warps_passed) {
    const unsigned w = forward ? state.warps_passed : state.warp_count - 1 - state.warps_passed;
    unsigned& ready = state.warps[w].ready;
    if (ready == 0) continue;
    const unsigned chosen = forward ? std::countr_zero(ready) : kLanes - 1 - std::countl_zero(ready);
    ready &= ~(1U << chosen);
    state.current = w * kLanes + chosen;
    threadIdx = state.threads[state.current].index;
    return state.threads[state.current];
  }
  stop("threads wait at a barrier or shuffle that others never reach");
  return state.threads.front();
}

// Runs threads that have not started, until the turn goes to one that has.
[[gnu::no_sanitize_address]] void run_threads(context::transfer_t from) {
  note_origin(from);
  std::byte* const stack = state.newest_stack;
  for (;;) {
    state.grid->thread();
    state.threads[state.current].suspended = nullptr;
    if (!state.threads[state.current].copies.empty()) stop("a thread ends while its cp.async is under way");
    if (--state.unfinished == 0 && !start_next_block()) break;
    if (const context::fcontext_t next = choose_thread().suspended) {
      state.free_stacks.push_back(stack);
      context::jump_fcontext(next, nullptr);
    }
  }
  state.free_stacks.push_back(stack);
  leave_grid();
}

context::fcontext_t new_context() {
  state.newest_stack = state.free_stacks.back();
  state.free_stacks.pop_back();
  return context::make_fcontext(state.newest_stack + kStackBytes, kStackBytes, run_threads);
}

void yield() {
  Thread& self = state.threads[state.current];
  const Thread& next = choose_thread();
  if (&next == &self) return;
  note_origin(context::jump_fcontext(next.suspended != nullptr ? next.suspended : new_context(),
                                     static_cast<void*>(&self.suspended)));
}

void complete_exchange(Warp& warp, Thread* lanes, unsigned mask) {
  unsigned ballot = 0;
  for (unsigned rest = mask; rest != 0; rest &= rest - 1) {
    const int i = std::countr_zero(rest);
    if (lanes[i].mask != mask) return;  // It is still in an earlier exchange, with other lanes.
    if (lanes[i].offered != 0) ballot |= 1U << i;
  }
  for (unsigned rest = mask; rest != 0; rest &= rest - 1) {
    Thread& thread = lanes[std::countr_zero(rest)];
    thread.received = {(mask >> thread.source & 1) != 0 ? lanes[thread.source].offered : kUndefined, ballot};
  }
  warp.exchanging &= ~mask;
  warp.ready |= mask;
}

void lay_out_block() {
  state.thread_count = volume(blockDim);
  state.warp_count = (state.thread_count + kLanes - 1) / kLanes;
  state.warps = {};
  for (unsigned t = 0; t < state.thread_count; ++t) {
    state.threads[t] = {.index = position(t, blockDim)};
    state.warps[t / kLanes].lanes |= 1U << t % kLanes;
  }
}

}  // namespace

std::optional<std::string> launch_problem(const Grid& grid) {
  if (volume(grid.blocks) == 0 || volume(grid.threads) == 0) return "the grid or the block is empty";
  if (volume(grid.threads) > kMostThreads || grid.threads.z > 64) return "the block has too many threads";
  if (grid.blocks.x > 0x7FFFFFFF || grid.blocks.y > 65535 || grid.blocks.z > 65535) return "the grid is too large";
  if (grid.shared_bytes > grid.allowed_shared_bytes) return "the block asks for more shared memory than its kernel may";
  return std::nullopt;
}

std::optional<std::string> run(const Grid& grid, Order order, int compute_capability) {
  // Of the exact size, so that AddressSanitizer sees a stray access.
  std::vector<std::byte> shared(grid.shared_bytes);
  static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= 16);
  state.grid = &grid;
  state.order = order;
  state.compute_capability = compute_capability;
  state.shared = shared.data();
  state.blocks_started = 0;
  state.problem.reset();
  gridDim = grid.blocks;
  blockDim = grid.threads;
  if (state.free_stacks.size() != kMostThreads) {
    ASAN_UNPOISON_MEMORY_REGION(all_stacks(), kMostThreads * kStackBytes);  // Frames that a stopped grid left.
    reclaim_all_stacks();
  }
  lay_out_block();
  start_next_block();
  choose_thread();
  context::jump_fcontext(new_context(), static_cast<void*>(&state.host));
  state.grid = nullptr;
  state.shared = nullptr;
  return state.problem;
}

unsigned lane() { return state.current % kLanes; }

Exchanged exchange(unsigned mask, std::uint64_t value, unsigned source) {
  Thread& self = state.threads[state.current];
  Warp& warp = state.warps[state.current / kLanes];
  mask &= warp.lanes;
  if ((mask >> lane() & 1) == 0) stop("a lane is missing from the mask of its own shuffle");
  self.mask = mask;
  self.offered = value;
  self.source = source;
  warp.exchanging |= 1U << lane();
  if ((warp.exchanging & mask) == mask) complete_exchange(warp, &self - lane(), mask);
  yield();
  return self.received;
}

void run_as_warp(void (*instruction)(const WarpOperands&), const LaneOperands& operands) {
  Warp& warp = state.warps[state.current / kLanes];
  WarpOperands& lanes = state.operands[state.current / kLanes];
  if (warp.at_instruction != 0 && warp.instruction != instruction)
    stop("lanes of a warp are at different instructions");
  warp.instruction = instruction;
  lanes[lane()] = operands;
  warp.at_instruction |= 1U << lane();
  if (warp.at_instruction == ~0U) {
    instruction(lanes);
    warp.ready = std::exchange(warp.at_instruction, 0);
  }
  yield();
}

int sync_block(int source_line, bool vote) {
  BlockBarrier& barrier = state.barrier;
  if (barrier.arrived > 0 && barrier.line != source_line) stop("threads of one block wait at different barriers");
  barrier.line = source_line;
  barrier.votes += vote ? 1 : 0;
  if (++barrier.arrived == state.thread_count) release_block();
  yield();
  return state.votes;
}

void* dynamic_shared_memory() { return state.shared; }

void require_shared(const void* address, std::size_t bytes) {
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(state.shared);
  if (offset >= state.grid->shared_bytes || offset + bytes > state.grid->shared_bytes) {
    stop("an address is outside of the block's dynamic shared memory");
  }
  if ((offset & (bytes - 1)) != 0) stop("an address in shared memory is misaligned");
}

void copy_async(void* shared, const void* global, std::size_t bytes) {
  require_shared(shared, bytes);
  if (reinterpret_cast<std::uintptr_t>(global) % bytes != 0) stop("the source of a cp.async is misaligned");
  Thread& self = state.threads[state.current];
  const Copy copy{shared, global, bytes, self.groups_committed};
  if (state.compute_capability < 80) return copy.deliver();
  std::memset(shared, 0xFF, bytes);
  self.copies.push_back(copy);
}

void commit_copies() { ++state.threads[state.current].groups_committed; }

void wait_for_copies(unsigned pending_groups) {
  Thread& self = state.threads[state.current];
  auto copy = self.copies.begin();
  for (; copy != self.copies.end() && copy->group + pending_groups < self.groups_committed; ++copy) copy->deliver();
  self.copies.erase(self.copies.begin(), copy);
}

int capability() { return state.compute_capability; }

void require_capability(int compute_capability, const char* instruction) {
  if (state.compute_capability >= compute_capability) return;
  state.problem = std::string("this card lacks ") + instruction;
  leave_grid();
}

void trap() { stop("the kernel trapped"); }

}  // namespace gpubench::simt
