// A language model's ops, other than attention.
#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "backend/cuda/operand.hpp"
#include "gpubench/errors.hpp"
#include "graph/describe.hpp"
#include "kernels/matvec.hpp"
#include "kernels/rows.hpp"
#include "kernels/transformer.hpp"

namespace gpubench::cuda {
namespace {

void require_real(const Tensor& matrix, std::string_view purpose) {
  if (!is_quantized(matrix.dtype)) return;
  throw Unsupported(fmt::format("on a GPU, {} is not supported with {} weights", purpose, name_of(matrix.dtype)));
}

// ---- MatVec ----

// The products of a MatVec whose matrices have one type.
struct MatVecLaunch {
  struct Product {
    TensorId weight, bias;
    Operand out;
    int n;
  };
  DType weight_type;
  std::vector<Product> products;
};

std::vector<MatVecLaunch> launches_of(const Lowering& context, const MatVec& op) {
  std::vector<MatVecLaunch> launches;
  for (const MatVec::Product& product : op.products) {
    const Tensor& weight = context[product.weight];
    auto same = std::ranges::find(launches, weight.dtype, &MatVecLaunch::weight_type);
    if (same == launches.end()) same = launches.insert(same, {weight.dtype, {}});
    same->products.push_back({product.weight, product.bias, {context, product.out}, static_cast<int>(weight.rows())});
  }
  return launches;
}

void bind_products(const Bindings& bound, const MatVecLaunch& launch, kernels::MatVecArgs& args) {
  args.weight_type = launch.weight_type;
  std::ranges::fill(args.products, kernels::MatVecProduct{});
  std::ranges::transform(launch.products, args.products, [&](const MatVecLaunch::Product& product) {
    return kernels::MatVecProduct{bound.address(product.weight), bound.as<float>(product.bias), product.out.in(bound),
                                  product.n};
  });
}

// When the two matrices of a gated op differ in type, the gate passes through the workspace.
void run_gate_then_product(const Bindings& bound, std::span<const MatVecLaunch> launches, kernels::MatVecArgs args,
                           kernels::MatVecShape shape) {
  bind_products(bound, launches[0], args);
  const kernels::Array out = std::exchange(args.products[0].out, {bound.workspace, DType::f32});
  const kernels::Array add = std::exchange(args.add, {});
  args.gated = false;
  kernels::matvec(bound.queue, args, shape);
  bind_products(bound, launches[1], args);
  args.products[0].out = out;
  args.gate = reinterpret_cast<const float*>(bound.workspace);
  args.add = add;
  kernels::matvec(bound.queue, args, shape);
}

Plan matvec_plan(const Lowering& context, const MatVec& op, kernels::MatVecShape shape) {
  const std::vector<MatVecLaunch> launches = launches_of(context, op);
  const bool gate_apart = op.gated && launches.size() > 1;
  const kernels::MatVecArgs sizes{.rows = static_cast<int>(context[op.x].rows()),
                                  .k = static_cast<int>(context[op.x].columns()),
                                  .epsilon = op.epsilon,
                                  .gated = op.gated,
                                  .gelu = op.activation == Activation::gelu};
  const Operand x{context, op.x}, add{context, op.add};
  const auto run = [=, gain = op.norm_gain, norm_bias = op.norm_bias](const Bindings& bound) {
    kernels::MatVecArgs args = sizes;
    args.x = x.in(bound);
    args.norm_gain = bound.as<float>(gain);
    args.norm_bias = bound.as<float>(norm_bias);
    args.add = add.in(bound);
    if (gate_apart) return run_gate_then_product(bound, launches, args, shape);
    for (const MatVecLaunch& launch : launches) {
      bind_products(bound, launch, args);
      kernels::matvec(bound.queue, args, shape);
    }
  };
  return {.name = fmt::format("matvec, {} threads, {} blocks per SM", shape.threads, shape.blocks_per_sm),
          .launch = run,
          .workspace_bytes = gate_apart ? context[op.products[0].out].elements() * size_of(DType::f32) : 0};
}

}  // namespace

// Each shape fills an SM's registers. Large blocks stage x less often; small ones spread a small matrix wider, and
// one's loads overlap another's staging.
Plans lower(Lowering& context, const MatVec& op) {
  if (op.norm_bias || op.activation != Activation::none) {
    for (const MatVec::Product& product : op.products) require_real(context[product.weight], "a layer norm or gelu");
  }
  const int most = context[op.x].rows() == 1 ? kernels::kMatVecThreadsForOneRow : kernels::kMatVecThreadsForSeveralRows;
  Plans plans;
  for (int threads = most; threads >= 128; threads /= 2) {
    plans.push_back(matvec_plan(context, op, {threads, most / threads}));
  }
  return plans;
}

Plans lower(Lowering& context, const Convert& op) {
  const Tensor& source = context[op.from];
  // Real values have no rows to keep apart, whatever their layout.
  const std::int64_t columns = is_quantized(source.dtype) ? source.columns() : source.elements();
  const std::int64_t rows = source.elements() / columns;
  const Operand from{context, op.from}, to{context, op.to};
  return only_plan("convert", [=](const Bindings& bound) {
    kernels::copy_rows(bound.queue, from.in(bound), {}, to.in(bound), rows, columns);
  });
}

Plans lower(Lowering& context, const Embed& op) {
  const std::int64_t rows = context[op.out].rows(), columns = context[op.out].columns();
  const std::int64_t per_sequence = rows / context[op.positions].elements(), length = context[op.tokens].columns();
  if (op.position_table) require_real(context[op.table], "a table of positions");
  const Operand table{context, op.table}, position_table{context, op.position_table}, out{context, op.out};
  return only_plan("embed", [=](const Bindings& bound) {
    const kernels::RowSource source{.tokens = bound.as<std::int32_t>(op.tokens),
                                    .positions = bound.as<std::int32_t>(op.positions),
                                    .per_sequence = per_sequence,
                                    .length = length};
    if (!op.position_table)
      return kernels::copy_rows(bound.queue, table.in(bound), source, out.in(bound), rows, columns);
    kernels::embed_with_positions(bound.queue, table.in(bound), position_table.in(bound), source, out.in(bound), rows,
                                  columns);
  });
}

Plans lower(Lowering& context, const LastRows& op) {
  const std::int64_t rows = context[op.out].rows(), columns = context[op.out].columns();
  const std::int64_t per_sequence = context[op.x].rows() / rows;
  const Operand x{context, op.x}, out{context, op.out};
  return only_plan("last rows", [=](const Bindings& bound) {
    kernels::copy_rows(bound.queue, x.in(bound), {.first = per_sequence - 1, .step = per_sequence}, out.in(bound), rows,
                       columns);
  });
}

Plans lower(Lowering& context, const RmsNorm& op) {
  const std::int64_t rows = context[op.x].rows(), columns = context[op.x].columns();
  const Operand x{context, op.x}, gain{context, op.gain}, y{context, op.y};
  return only_plan("rms norm", [=](const Bindings& bound) {
    kernels::rms_norm(bound.queue, x.in(bound), gain.in(bound), op.epsilon, y.in(bound), rows, columns);
  });
}

Plans lower(Lowering& context, const SwiGlu& op) {
  const std::int64_t count = context[op.out].elements();
  const Operand gate{context, op.gate}, up{context, op.up}, out{context, op.out};
  return only_plan("swiglu", [=](const Bindings& bound) {
    kernels::swiglu(bound.queue, gate.in(bound), up.in(bound), out.in(bound), count);
  });
}

Plans lower(Lowering& context, const RopeAppend& op) {
  const AttentionSize size = size_of(context.graph(), op);
  const DType type = context[op.k].dtype;
  return only_plan(op.frequencies ? "rope and append" : "append", [=](const Bindings& bound) {
    const auto array = [&](TensorId tensor) { return kernels::Array{bound.address(tensor), type}; };
    kernels::rope_append(bound.queue, {.q = array(op.q),
                                       .k = array(op.k),
                                       .v = array(op.v),
                                       .q_out = array(op.q_out),
                                       .k_cache = array(op.k_cache),
                                       .v_cache = array(op.v_cache),
                                       .frequencies = bound.as<float>(op.frequencies),
                                       .positions = bound.as<std::int32_t>(op.positions),
                                       .sequences = static_cast<int>(size.sequences),
                                       .queries = static_cast<int>(size.queries),
                                       .heads = static_cast<int>(size.heads),
                                       .kv_heads = static_cast<int>(size.kv_heads),
                                       .head_dim = static_cast<int>(size.head_dim),
                                       .capacity = static_cast<int>(size.capacity)});
  });
}

Plans lower(Lowering& context, const PickToken& op) {
  const kernels::PickArgs sizes{.sequences = static_cast<int>(context[op.logits].rows()),
                                .vocabulary = static_cast<int>(context[op.logits].columns()),
                                .length = static_cast<int>(context[op.tokens].columns()),
                                .advance = op.advance};
  return only_plan("pick token", [=](const Bindings& bound) {
    kernels::PickArgs args = sizes;
    args.logits = bound.as<float>(op.logits);
    args.tokens = bound.as<std::int32_t>(op.tokens);
    args.positions = bound.as<std::int32_t>(op.positions);
    kernels::pick_token(bound.queue, args);
  });
}

}  // namespace gpubench::cuda
