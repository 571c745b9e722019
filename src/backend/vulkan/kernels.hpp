// Each shader as a struct of its constants, with a struct of its arguments inside.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include "gpubench/errors.hpp"

namespace gpubench::vulkan {

using Address = std::uint64_t;

// GLSL's uint, from any integer or enumerator that it can hold.
struct Word {
  Word() = default;
  template <class T>
  requires std::is_integral_v<T> || std::is_enum_v<T> Word(T number) : value(static_cast<std::uint32_t>(number)) {
    if (static_cast<std::uint64_t>(number) != value) throw Unsupported("a size is beyond the shaders' 32-bit indices");
  }
  std::uint32_t value = 0;
};

namespace shaders {

using uint = Word;
using std::int64_t;
using std::uint64_t;

// NOLINTBEGIN(bugprone-macro-parentheses): they declare names.
#define MODE(name, number) inline constexpr int name = number;
#define SHADER(Type, name)                       \
  struct Type {                                  \
    static constexpr const char* kShader = name; \
    uint threads = 256;
#define CONSTANT(id, name) uint name = 1;
#define FLAG(id, name) uint name = 0;
#define ARGUMENTS    \
  struct Arguments { \
    uint first_group;
#define END \
  }         \
  ;         \
  }         \
  ;
// NOLINTEND(bugprone-macro-parentheses)
#include "backend/vulkan/shaders/interface.h"
#undef MODE
#undef SHADER
#undef CONSTANT
#undef FLAG
#undef ARGUMENTS
#undef END

}  // namespace shaders

inline constexpr std::size_t kMostArgumentBytes = 128;  // The push constants that every device has.

// What a pipeline is made from.
struct Kernel {
  std::string module;
  std::vector<std::uint32_t> constants;  // By id.
  bool full_subgroups = false;           // Cooperative matrices need them.

  auto operator<=>(const Kernel&) const = default;
};

struct Dispatch {
  Kernel kernel;
  std::vector<std::uint32_t> arguments;  // The first is set for each slice.
  std::int64_t groups = 0;
};

template <class Struct>
std::vector<std::uint32_t> words_of(const Struct& fields) {
  static_assert(sizeof fields <= kMostArgumentBytes);
  std::vector<std::uint32_t> words(sizeof fields / sizeof(std::uint32_t));
  std::memcpy(words.data(), &fields, sizeof fields);
  return words;
}

}  // namespace gpubench::vulkan
