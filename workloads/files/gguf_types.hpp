// The numbers that stand for types in a GGUF file.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gpubench::workloads::gguf {

enum class ValueType : std::uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, text, list, u64, i64, f64 };

inline constexpr std::int64_t kAlignment = 32;  // Unless general.alignment says otherwise.

// By their numbers in a file. Those that ggml has retired are empty.
inline constexpr std::array<std::string_view, 44> kTensorTypes = {
    "fp32",  "fp16",   "q4_0",  "q4_1", "",     "",        "q5_0",   "q5_1",    "q8_0",  "q8_1",   "q2_k",
    "q3_k",  "q4_k",   "q5_k",  "q6_k", "q8_k", "iq2_xxs", "iq2_xs", "iq3_xxs", "iq1_s", "iq4_nl", "iq3_s",
    "iq2_s", "iq4_xs", "i8",    "i16",  "i32",  "i64",     "f64",    "iq1_m",   "bf16",  "",       "",
    "",      "tq1_0",  "tq2_0", "",     "",     "",        "mxfp4",  "nvfp4",   "q1_0",  "q2_0",   "f8_e4m3"};

// For each of those, the weights and the bytes of a block.
inline constexpr std::array<std::array<int, 2>, 44> kBlocks = {
    {{1, 4},    {1, 2},    {32, 18},   {32, 20},   {},         {},         {32, 22},   {32, 24},  {32, 34},
     {32, 36},  {256, 84}, {256, 110}, {256, 144}, {256, 176}, {256, 210}, {256, 292}, {256, 66}, {256, 74},
     {256, 98}, {256, 50}, {32, 18},   {256, 110}, {256, 82},  {256, 136}, {1, 1},     {1, 2},    {1, 4},
     {1, 8},    {1, 8},    {256, 56},  {1, 2},     {},         {},         {},         {256, 54}, {256, 66},
     {},        {},        {},         {32, 17},   {64, 36},   {128, 18},  {64, 18},   {1, 1}}};

// The values of general.file_type, which name a whole file's mix of types.
inline constexpr std::array<std::string_view, 39> kFileTypes = {
    "fp32",   "fp16",   "q4_0",   "q4_1",    "",       "",       "",       "q8_0",   "q5_0",  "q5_1",
    "q2_k",   "q3_k_s", "q3_k_m", "q3_k_l",  "q4_k_s", "q4_k_m", "q5_k_s", "q5_k_m", "q6_k",  "iq2_xxs",
    "iq2_xs", "q2_k_s", "iq3_xs", "iq3_xxs", "iq1_s",  "iq4_nl", "iq3_s",  "iq3_m",  "iq2_s", "iq2_m",
    "iq4_xs", "iq1_m",  "bf16",   "",        "",       "",       "tq1_0",  "tq2_0",  "mxfp4"};

// "" for a number that has no name here.
template <std::size_t kCount>
constexpr std::string_view name_at(const std::array<std::string_view, kCount>& names, std::uint64_t number) {
  return number < kCount ? names.at(number) : "";
}

}  // namespace gpubench::workloads::gguf
