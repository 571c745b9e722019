// What the lowerings to one kernel of our own share.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "backend/cuda/lowering.hpp"
#include "kernels/array.hpp"

namespace gpubench::cuda {

// A tensor as kernels take it, once it has an address.
class Operand {
 public:
  Operand(const Lowering& context, TensorId id) : id_(id), type_(id ? context[id].dtype : DType::f32) {}
  kernels::Array in(const Bindings& bound) const { return {bound.address(id_), type_}; }

 private:
  TensorId id_;
  DType type_;
};

class ColumnsOperand {
 public:
  ColumnsOperand(const Lowering& context, Columns columns)
      : whole_(context, columns.tensor),
        stride_(columns.tensor ? context[columns.tensor].columns() : 0),
        first_(columns.first) {}
  kernels::ArrayColumns in(const Bindings& bound) const { return {whole_.in(bound), stride_, first_}; }

 private:
  Operand whole_;
  std::int64_t stride_, first_;
};

inline Plans only_plan(std::string name, std::function<void(const Bindings&)> launch) {
  return {{.name = std::move(name), .launch = std::move(launch)}};
}

}  // namespace gpubench::cuda
