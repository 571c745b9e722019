// Each tensor type against blocks that the `gguf` package decoded (tests/scripts/make_gguf_blocks.py).
#include <gtest/gtest.h>

#include <bit>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "gpubench/quantized.hpp"
#include "reference/values.hpp"
#include "tests/support/op_check.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/quantized_inputs.hpp"
#include "workloads/files/gguf_types.hpp"
#include "workloads/files/row_conversion.hpp"

namespace gpubench::testing {
namespace {

std::string from_hex(const std::string& digits) {
  std::string bytes;
  for (std::size_t i = 0; i < digits.size(); i += 2)
    bytes += static_cast<char>(std::stoi(digits.substr(i, 2), nullptr, 16));
  return bytes;
}

TEST(GgufTypesOpTest, DecodeAsTheGgufPackageDoes) {
  const auto samples = nlohmann::json::parse(std::ifstream(data_path("gguf_blocks.json")));
  for (const DType type : kQuantizedTypes) {
    SCOPED_TRACE(name_of(type));
    const nlohmann::json& sample = samples.at(std::string(name_of(type)));
    EXPECT_EQ(workloads::gguf::kTensorTypes.at(sample.at("number").get<std::size_t>()), name_of(type));
    const std::string blocks = from_hex(sample.at("blocks")), floats = from_hex(sample.at("fp32"));
    std::vector<float> expected(floats.size() / sizeof(float));
    std::memcpy(expected.data(), floats.data(), floats.size());
    const std::int64_t columns = std::ssize(expected);

    std::vector<std::uint8_t> row(row_bytes(type, columns));
    workloads::convert_row(type, blocks.data(), type, row.data(), columns);
    std::string written(blocks.size(), '\0');
    workloads::row_to_gguf(type, row.data(), written.data(), columns);
    EXPECT_EQ(written, blocks);

    const auto bytes = std::as_bytes(std::span(row));
    OpCheck check;
    const TensorId out = check.output(DType::f32, {1, columns});
    check.add(Convert{check.input_bytes(type, {1, columns}, bytes), out});
    ASSERT_TRUE(check.run());
    const std::vector<double> on_device = check.values(out);
    for (std::int64_t i = 0; i < columns; ++i) {
      const auto in_reference = static_cast<float>(reference::decode_quantized(type, bytes.data(), columns, i));
      ASSERT_EQ(std::bit_cast<std::uint32_t>(in_reference), std::bit_cast<std::uint32_t>(expected[i])) << i;
      ASSERT_EQ(on_device[i], expected[i]) << i;  // A zero may have either sign.
    }
  }
}

}  // namespace
}  // namespace gpubench::testing
