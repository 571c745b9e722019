// Which of cuDNN's engines may run a convolution, by their numerical notes.
#pragma once

#include <cstdint>
#include <optional>

#include "gpubench/graph.hpp"

namespace gpubench::cuda {

// Notes are a bit for each enumerator, as Descriptor::flags gives them.
constexpr bool has_note(std::uint64_t notes, int note) { return (notes >> note & 1) != 0; }

// What verification has to allow for. Nothing if the engine does other arithmetic than the op names, or is so inexact
// that its answer could not be told from a wrong one (docs/method.md).
std::optional<Numerics> accepted_numerics(std::uint64_t notes, const Graph& graph, const Conv& op);

}  // namespace gpubench::cuda
