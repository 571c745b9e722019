#include "burn/checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "gpubench/errors.hpp"
#include "graph/builder.hpp"
#include "graph/memory_plan.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "reference/reference.hpp"

namespace gpubench::burn {
namespace {

constexpr std::int64_t kWordBytes = 4, kCellBytes = 8, kPageBytes = 4096;
constexpr std::int64_t kPieceBytes = std::int64_t{256} << 20;  // Short kernels, for a card that drives a display.

std::int64_t product_size(const DeviceInfo& device, DType type, std::int64_t memory_bytes) {
  constexpr std::int64_t kMatrices = 5, kSmallest = 16;
  std::int64_t size = device.software ? 512 : device.is_gpu() ? 8192 : 2048;
  while (size > kSmallest && kMatrices * size * size * size_of(type) > memory_bytes / 8) size /= 2;
  return size;
}

TensorId add_tally(const graph::Builder& setup) {
  return setup.filled("tally", DType::i64, {Tally::kFields}, Seeded::constant(0));
}

// A card that does nothing finds nothing wrong, so it must also have counted every word.
void update_tally(Program& program, TensorId tensor, std::int64_t words_due, Tally& tally) {
  Tally now;
  program.read(tensor, 0, std::as_writable_bytes(std::span(&now, 1)));
  const bool fell = now.wrong < tally.wrong;
  if (!fell) tally = now;
  if (fell || now.checked != static_cast<std::uint64_t>(words_due)) {
    throw CaseFailed(
        fmt::format("the device lost count of its checks: it reports {} words of {}", now.checked, words_due),
        Cause::wrong_answer);
  }
}

struct Phase {
  MemoryPattern next;
  bool descending = false;
};
using Kind = MemoryPattern::Kind;
// Each first checks what the one before it wrote.
constexpr std::array kPhases = {Phase{{Kind::address}},        Phase{{Kind::address, true}},
                                Phase{{Kind::constant}},       Phase{{Kind::constant, true}},
                                Phase{{Kind::constant}, true}, Phase{{Kind::random}, true},
                                Phase{{Kind::random, true}},   Phase{}};

// Zeros, alternating bits, and then a walking one and random bits by turns.
std::uint64_t key_of_round(std::int64_t round) {
  if (round < 2) return round == 0 ? 0 : 0x5555555555555555;
  return round % 2 == 0 ? 0x100000001ULL << (round / 2 - 1) % 32 : seeded_bits(0, round);
}

}  // namespace

ProductCheck::ProductCheck(Backend& backend, Precision precision, std::int64_t memory_bytes)
    : size_(product_size(backend.device(), storage_of(precision), memory_bytes)) {
  const DType type = storage_of(precision);
  const Shape shape = {size_, size_};
  const graph::Builder setup(graph_, "setup"), copies(graph_, "copies");
  setup_ = setup.routine();
  copies_ = copies.routine();
  const std::array inputs = {setup.filled("A", type, shape, {stream_key(0, "A")}),
                             setup.filled("B", type, shape, {stream_key(0, "B")})};
  output_ = setup.persistent("C", type, shape);
  tally_tensor_ = add_tally(setup);
  for (const std::size_t turn : {0, 1}) {
    const TensorId copy = copies.persistent("product", type, shape);
    Matmul product{.a = inputs.at(turn), .b = inputs.at(1 - turn), .out = copy, .math = math_of(precision)};
    copies.emit(product);
    product.out = output_;
    graph_.append(multiply_.at(turn) = graph_.add_routine("multiply"), product);
    graph_.append(compare_.at(turn) = graph_.add_routine("compare"), CompareBits{output_, copy, tally_tensor_});
  }
  program_ = backend.compile(graph_, {});
}

std::int64_t ProductCheck::memory_bytes() const { return graph::plan_memory(graph_).device_bytes; }

void ProductCheck::verify() {
  constexpr reference::Effort kEnoughForEverySm{.elements = 2048, .terms = 1 << 24};
  program_->run(setup_);
  for (const std::size_t turn : {0, 1}) {
    const reference::Verdict verdict = reference::run_and_check(graph_, *program_, {copies_, turn}, kEnoughForEverySm);
    if (!verdict.passed())
      throw CaseFailed("the first matrix product was wrong: " + verdict.mismatch, Cause::wrong_answer);
  }
}

void ProductCheck::queue(std::int64_t products) {
  for (queued_ = 0; queued_ < products; ++queued_) {
    const std::size_t turn = (products_ + queued_) % 2;
    program_->mark(2 * queued_);
    program_->run(multiply_.at(turn));
    program_->mark(2 * queued_ + 1);
    program_->run(compare_.at(turn));
  }
}

double ProductCheck::collect() {
  update_tally(*program_, tally_tensor_, (products_ + queued_) * graph_[output_].bytes() / kWordBytes, tally_);
  products_ += queued_;
  double seconds = 0;
  for (std::int64_t i = 0; i < queued_; ++i) seconds += program_->seconds_between(2 * i, 2 * i + 1);
  if (!(seconds > 0))
    throw CaseFailed("the device's clock measured no time for the matrix products", Cause::bad_timing);
  return seconds / static_cast<double>(queued_);
}

std::string ProductCheck::finding() const {
  if (errors() == 0) return "";
  return fmt::format("{} in the output of {} (bits {:#010x})", io::counted(tally_.wrong, "wrong word"),
                     io::counted(products_, "matrix product"), tally_.wrong_bits);
}

MemoryCheck::MemoryCheck(Backend& backend, std::int64_t memory_bytes)
    : bytes_((memory_bytes / kPageBytes - 1) * kPageBytes) {
  if (bytes_ <= 0)
    throw Unsupported("no memory is free to test; end the other programs that use this device", Cause::out_of_memory);
  const graph::Builder setup(graph_, "setup"), round(graph_, "round");
  round_ = round.routine();
  key_ = setup.persistent("key", DType::i32, {2});
  tally_tensor_ = add_tally(setup);
  std::vector<TestMemory> pieces;
  for (std::int64_t first = 0; first < bytes_; first += kPieceBytes) {
    const TensorId words = setup.persistent("memory", DType::i32, {std::min(kPieceBytes, bytes_ - first) / kWordBytes});
    pieces.push_back({.words = words, .key = key_, .tally = tally_tensor_, .first_cell = first / kCellBytes});
  }
  for (const Phase& phase : kPhases) {
    if (phase.descending != pieces.front().descending) std::ranges::reverse(pieces);
    for (TestMemory& piece : pieces) {
      piece.expected = piece.next;
      piece.next = phase.next;
      piece.descending = phase.descending;
      round.emit(piece);
    }
  }
  program_ = backend.compile(graph_, {});
  program_->run(setup.routine());
}

void MemoryCheck::queue(std::int64_t steps) {
  if (next_step_ == 0) {
    const std::uint64_t key = key_of_round(rounds_);
    program_->write(key_, 0, std::as_bytes(std::span(&key, 1)));
  }
  for (; steps > 0 && next_step_ < graph_.routines[round_].ops.size(); --steps) {
    const OpRef step{round_, next_step_++};
    const auto& op = std::get<TestMemory>(graph_[step]);
    if (op.expected) words_due_ += graph_[op.words].elements();
    program_->run(step);
  }
}

void MemoryCheck::collect() {
  update_tally(*program_, tally_tensor_, words_due_, tally_);
  if (next_step_ < graph_.routines[round_].ops.size()) return;
  next_step_ = 0;
  ++rounds_;
}

std::string MemoryCheck::finding() const {
  if (errors() == 0) return "";
  return fmt::format("{} in the memory test, the highest at offset {:#x} of {} (bits {:#010x})",
                     io::counted(tally_.wrong, "wrong word"), tally_.last_wrong * kWordBytes,
                     io::human_bytes(static_cast<double>(bytes_)), tally_.wrong_bits);
}

}  // namespace gpubench::burn
