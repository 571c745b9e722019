#include "workloads/files/formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "gpubench/errors.hpp"
#include "gpubench/quantized.hpp"

namespace gpubench::workloads {

std::int64_t stored_bytes(DType type, std::int64_t elements) {
  const BlockFormat format = block_format(type);
  return elements / format.weights * format.bytes;
}

StoredTensor locate_tensor(std::string_view name, DType dtype, Shape shape, std::string_view data,
                           std::uint64_t offset) {
  if (shape.empty() || std::ranges::min(shape) < 1) {
    throw BadInput(fmt::format("tensor {} has an impossible shape", in_quotes(name)));
  }
  const BlockFormat format = block_format(dtype);
  if (shape.back() % format.weights != 0) {
    throw BadInput(fmt::format("tensor {} is {} wide, which is not a whole number of {} blocks", in_quotes(name),
                               shape.back(), name_of(dtype)));
  }
  const std::uint64_t room = offset < data.size() ? data.size() - offset : 0;
  std::uint64_t bytes = format.bytes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::uint64_t count = shape[axis] / (axis + 1 == shape.size() ? format.weights : 1);
    if (count > room / bytes) {
      throw BadInput(fmt::format("is truncated or damaged: tensor {} runs past its end", in_quotes(name)));
    }
    bytes *= count;
  }
  return {dtype, std::move(shape), data.substr(offset, bytes)};
}

void add_tensor(StoredTensors& tensors, std::string_view name, StoredTensor tensor) {
  if (std::ssize(tensors) == kMostStoredTensors) {
    throw BadInput(fmt::format("has more than {} tensors", kMostStoredTensors));
  }
  if (!tensors.emplace(name, std::move(tensor)).second) {
    throw BadInput(fmt::format("tensor {} appears twice", in_quotes(name)));
  }
}

void require_disjoint(const StoredTensors& tensors) {
  std::vector<const StoredTensors::value_type*> in_order;
  in_order.reserve(tensors.size());
  for (const auto& entry : tensors) in_order.push_back(&entry);
  std::ranges::sort(in_order, {}, [](const auto* entry) { return entry->second.bytes.data(); });
  for (std::size_t i = 1; i < in_order.size(); ++i) {
    const auto& [name, before] = *in_order[i - 1];
    if (in_order[i]->second.bytes.data() - before.bytes.data() < std::ssize(before.bytes)) {
      throw BadInput(
          fmt::format("is damaged: tensors {} and {} overlap", in_quotes(name), in_quotes(in_order[i]->first)));
    }
  }
}

}  // namespace gpubench::workloads
