// A few rows times weights that are each read from memory once: the heart of decoding.
#include <array>
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/quantized_dot.hpp"
#include "backend/cpu/real_dot.hpp"
#include "backend/cpu/row_math.hpp"

namespace gpubench::cpu {
namespace {

// Weight rows taken at a time. With one row of x they are many, so that the streams through them are long. With more,
// they are few enough to stay in the cache while each row passes over them.
constexpr std::int64_t kLongChunk = 1024, kShortChunk = 32;

struct Product {
  Matrix weight;
  const float* bias;
  Reals out;
  std::int64_t outputs;
};

// One row of x, ready to multiply.
struct Input {
  std::vector<float> values;
  QuantizedVector quantized;
};

class MatVecStep {
 public:
  MatVecStep(const Context& context, const MatVec& op)
      : x_(context.reals(op.x)),
        add_(context.reals(op.add)),
        gain_(context.data<float>(op.norm_gain)),
        norm_bias_(context.data<float>(op.norm_bias)),
        epsilon_(op.epsilon),
        rows_(context[op.x].rows()),
        width_(context[op.x].columns()),
        gated_(op.gated),
        gelu_(op.activation == Activation::gelu) {
    for (const MatVec::Product& each : op.products) {
      const Tensor& weight = context[each.weight];
      products_.push_back({Matrix{context.data<std::byte>(each.weight), weight.dtype, width_},
                           context.data<float>(each.bias), context.reals(each.out), weight.rows()});
      quantizes_ = quantizes_ || is_quantized(weight.dtype);
      if (each.out) outputs_ += weight.rows();
    }
  }

  void operator()(std::byte* /*scratch*/) const {
    split_over_threads(outputs_, kShortChunk, [this](int, Range share) { run(share); });
  }

 private:
  // `share` counts through the outputs of all products in turn.
  void run(Range share) const {
    // Each thread prepares its own copy, which is quicker than fetching one from another core.
    thread_local std::array<Input, MatVec::kMaxRows> inputs;
    for (std::int64_t row = 0; row < rows_; ++row) prepare(row, inputs.at(row));
    for (const Product& product : products_) {
      const Range own{std::max<std::int64_t>(share.begin, 0), std::min(share.end, product.outputs)};
      for_each_tile(own, rows_ == 1 ? kLongChunk : kShortChunk, [&](Range chunk) {
        for (std::int64_t row = 0; row < rows_; ++row) compute(product, chunk, row, inputs[row]);
      });
      share = {share.begin - product.outputs, share.end - product.outputs};
    }
  }

  void prepare(std::int64_t row, Input& input) const {
    input.values.resize(width_);
    float* values = input.values.data();
    x_.load(row_range(row, width_), values);
    if (norm_bias_ != nullptr) {
      layer_norm(values, gain_, norm_bias_, width_, epsilon_, values);
    } else if (gain_ != nullptr) {
      rms_norm(values, gain_, width_, epsilon_, values);
    }
    if (quantizes_) input.quantized.quantize(values, width_);
  }

  static void multiply(const Product& product, Range chunk, const Input& input, float* out) {
    if (is_quantized(product.weight.type)) {
      dot_rows(product.weight, chunk, input.quantized, out);
    } else {
      dot_rows(product.weight, chunk, input.values.data(), out);
    }
    if (product.bias == nullptr) return;
    for (std::int64_t i = 0; i < chunk.size(); ++i) out[i] += product.bias[chunk.begin + i];
  }

  void compute(const Product& product, Range chunk, std::int64_t row, const Input& input) const {
    const Range place{row * product.outputs + chunk.begin, row * product.outputs + chunk.end};
    std::array<float, kLongChunk> sums, other;
    multiply(product, chunk, input, sums.data());
    if (gated_) {
      multiply(products_[1], chunk, input, other.data());
      swiglu(sums.data(), other.data(), chunk.size(), sums.data());
    }
    if (gelu_) gelu(sums.data(), chunk.size(), sums.data());
    if (add_) {
      add_.load(place, other.data());
      for (std::int64_t i = 0; i < chunk.size(); ++i) sums[i] += other[i];
    }
    product.out.store(place, sums.data());
  }

  Reals x_, add_;
  const float *gain_, *norm_bias_;
  float epsilon_;
  std::int64_t rows_, width_;
  bool gated_, gelu_;
  bool quantizes_ = false;
  std::int64_t outputs_ = 0;
  std::vector<Product> products_;
};

}  // namespace

Step lower(const Context& context, const MatVec& op) { return {MatVecStep(context, op)}; }

}  // namespace gpubench::cpu
