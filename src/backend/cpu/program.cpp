#include "backend/cpu/program.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "gpubench/team.hpp"

namespace gpubench::cpu {

CpuProgram::CpuProgram(const Graph& graph, const CompileOptions& options, const Backend& backend,
                       std::function<double()> now)
    : graph_(graph), now_(std::move(now)), team_(options.team), memory_(graph, options, backend.available_bytes()) {
  const Context context{graph, memory_, backend.device().cache_bytes, options.team};
  std::int64_t scratch_bytes = 0;
  for (const Routine& routine : graph.routines) {
    std::vector<Step>& steps = routines_.emplace_back();
    for (const Op& op : routine.ops) {
      steps.push_back(std::visit([&](const auto& each) { return lower(context, each); }, op));
      scratch_bytes = std::max(scratch_bytes, steps.back().scratch_bytes);
    }
  }
  memory_.allocate_scratch(scratch_bytes);
}

std::byte* CpuProgram::checked_address(TensorId tensor, std::int64_t offset, std::size_t bytes) const {
  if (offset < 0 || offset + static_cast<std::int64_t>(bytes) > graph_[tensor].bytes()) {
    throw std::out_of_range("an access lies outside the tensor " + graph_[tensor].name);
  }
  return memory_.address(tensor) + offset;
}

void CpuProgram::write(TensorId tensor, std::int64_t offset, std::span<const std::byte> bytes) {
  finish();
  std::ranges::copy(bytes, checked_address(tensor, offset, bytes.size()));
}

void CpuProgram::read(TensorId tensor, std::int64_t offset, std::span<std::byte> bytes) {
  finish();
  std::copy_n(checked_address(tensor, offset, bytes.size()), bytes.size(), bytes.begin());
}

// Threaded, since a page lands on the NUMA node of the thread that touches it first.
void CpuProgram::poison(TensorId tensor) {
  finish();
  std::byte* bytes = memory_.address(tensor);
  split_over_threads(graph_[tensor].bytes(), 1 << 20,
                     [=](int, Range range) { std::fill_n(bytes + range.begin, range.size(), std::byte{0xFF}); });
}

// Whoever steps through a routine may read the outputs in place.
void CpuProgram::run(OpRef op) {
  routines_.at(op.routine).at(op.index).run(memory_.scratch());
  finish();
}

void CpuProgram::run(RoutineId routine) {
  for (const Step& step : routines_.at(routine)) step.run(memory_.scratch());
}

void CpuProgram::mark(std::size_t slot) {
  marks_.resize(std::max(marks_.size(), slot + 1));
  marks_[slot] = now_();
}

double CpuProgram::seconds_between(std::size_t earlier, std::size_t later) {
  return marks_.at(later) - marks_.at(earlier);
}

void CpuProgram::finish() {
  if (HostLink* link = team_ != nullptr ? team_->host_link() : nullptr) link->wait();
}

std::string CpuProgram::plan(OpRef op) const { return routines_.at(op.routine).at(op.index).plan; }

}  // namespace gpubench::cpu
