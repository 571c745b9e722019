#include "reference/device_tensor.hpp"

#include <algorithm>

#include "gpubench/quantized.hpp"

namespace gpubench::reference {

DeviceTensor::DeviceTensor(const Graph& graph, Program& program, TensorId id)
    : tensor_(&graph[id]),
      program_(&program),
      id_(id),
      in_place_(program.host_address(id)),
      columns_(tensor_->columns()),
      unit_bytes_(row_bytes(tensor_->dtype, is_quantized(tensor_->dtype) ? columns_ : 1)),
      page_shift_(unit_bytes_ <= 8    ? 15
                  : unit_bytes_ < 512 ? 8
                                      : 2) {
  if (in_place_ == nullptr)
    pages_.resize(static_cast<std::size_t>((tensor_->bytes() / unit_bytes_) >> page_shift_) + 1);
  if (tensor_->shape.size() != 4) return;
  const Shape& shape = tensor_->shape;
  const std::int64_t image = shape[1] * shape[2] * shape[3];
  strides_ = tensor_->layout == Layout::channels_last
                 ? std::array<std::int64_t, 4>{image, 1, shape[3] * shape[1], shape[1]}
                 : std::array<std::int64_t, 4>{image, shape[2] * shape[3], shape[3], 1};
}

double DeviceTensor::operator[](std::int64_t index) {
  if (!is_quantized(tensor_->dtype)) return decode(tensor_->dtype, bytes_at(tensor_->position(index)));
  return decode_quantized(tensor_->dtype, bytes_at(index / columns_), columns_, index % columns_);
}

void DeviceTensor::fetch(std::int64_t page_index, std::vector<std::byte>& page) {
  const std::int64_t page_bytes = unit_bytes_ << page_shift_;
  const std::int64_t offset = page_index * page_bytes;
  page.resize(static_cast<std::size_t>(std::min(page_bytes, tensor_->bytes() - offset)));
  program_->read(id_, offset, page);
}

bool DeviceTensor::all_finite() {
  if (is_integer(tensor_->dtype) || is_quantized(tensor_->dtype)) return true;
  if (const std::optional<bool> on_device = program_->all_finite(id_)) return *on_device;
  const std::int64_t bytes = tensor_->bytes();
  if (in_place_ != nullptr) return find_non_finite(tensor_->dtype, {in_place_, static_cast<std::size_t>(bytes)}) < 0;
  constexpr std::int64_t kPieceBytes = 4 << 20;
  std::vector<std::byte> piece;
  for (std::int64_t offset = 0; offset < bytes; offset += kPieceBytes) {
    piece.resize(static_cast<std::size_t>(std::min(kPieceBytes, bytes - offset)));
    program_->read(id_, offset, piece);
    if (find_non_finite(tensor_->dtype, piece) >= 0) return false;
  }
  return true;
}

}  // namespace gpubench::reference
