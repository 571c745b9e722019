#include "measure/link_check.hpp"

#include <fmt/format.h>

#include "gpubench/errors.hpp"
#include "graph/builder.hpp"

namespace gpubench::measure {
namespace {

constexpr int kMostRanksForAllPairs = 8;
constexpr std::int64_t kWords = 1 << 16;

std::vector<std::uint32_t> pattern_of(const Transfer& link) {
  const std::uint64_t key = stream_key(static_cast<std::uint64_t>(link.from), fmt::to_string(link.to));
  std::vector<std::uint32_t> words(kWords);
  for (std::int64_t i = 0; i < kWords; ++i) words[i] = static_cast<std::uint32_t>(seeded_bits(key, i));
  return words;
}

Graph transfers_of(int rank, int size) {
  Graph graph;
  const graph::Builder links(graph, "links");
  const TensorId sent = links.persistent("sent", DType::i32, {kWords});
  const TensorId received = links.persistent("received", DType::i32, {kWords});
  const std::vector<int> neighbours = {1, size - 1};
  std::vector<int> distances;
  for (int distance = 1; distance < size; ++distance) distances.push_back(distance);
  for (int from = 0; from < size; ++from) {
    for (const int distance : size <= kMostRanksForAllPairs ? distances : neighbours) {
      const int to = (from + distance) % size;
      links.emit(Transfer{rank == from ? sent : TensorId{}, rank == to ? received : TensorId{}, from, to});
    }
  }
  return graph;
}

std::int64_t wrong_words(Program& program, const Transfer& link) {
  const std::vector<std::uint32_t> expected = pattern_of(link);
  std::vector<std::uint32_t> got(kWords);
  program.read(link.out, 0, std::as_writable_bytes(std::span(got)));
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < kWords; ++i) wrong += got[i] != expected[i] ? 1 : 0;
  return wrong;
}

}  // namespace

void check_links(Backend& backend, Consensus& consensus, const MeasureHooks& hooks) {
  const Team& team = *consensus.team();
  const Graph graph = transfers_of(team.rank(), team.size());
  const std::unique_ptr<Program> program = backend.compile(graph, {.team = consensus.team()});
  for (std::size_t index = 0; index < graph.routines[0].ops.size(); ++index) {
    const auto& link = std::get<Transfer>(graph[OpRef{0, index}]);
    const std::string name = fmt::format("the link from {} to {}", team.name_of(link.from), team.name_of(link.to));
    if (link.x) {
      const std::vector<std::uint32_t> pattern = pattern_of(link);
      program->write(link.x, 0, std::as_bytes(std::span(pattern)));
    }
    if (link.out) program->poison(link.out);
    consensus.barrier();
    if (hooks.progress) hooks.progress({"checking " + name, backend.device().is_gpu()});
    program->run(OpRef{0, index});
    program->finish();
    const double wrong = consensus.max(link.out ? static_cast<double>(wrong_words(*program, link)) : 0);
    if (wrong == 0) continue;
    throw CaseFailed(fmt::format("{} corrupts data: {} of {} words arrived wrong{}", name, wrong, kWords,
                                 backend.device().is_gpu() ? kPeerLinkAdvice : ""),
                     Cause::bad_link);
  }
}

}  // namespace gpubench::measure
