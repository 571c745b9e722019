// A language model's linear layers. Each thread takes a share of the weights, and finishes its outputs a tile at a
// time.
#include <vector>

#include "backend/cpu/library_linear.hpp"
#include "backend/cpu/linear_epilogue.hpp"
#include "backend/cpu/linear_norm.hpp"
#include "backend/cpu/lowering.hpp"
#include "backend/cpu/quantized_product.hpp"
#include "backend/cpu/real_product.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {
namespace {

// So many rows of x stay in the second-level cache while the weights pass by.
constexpr std::int64_t kRowsInCache = 128;
// Up to here each thread prepares its own copy of x, which is quicker than fetching one from another core.
constexpr std::int64_t kPrivateRows = 4;

// A thread's own memory, aligned for any vector.
class Buffer {
 public:
  std::byte* at_least(std::int64_t bytes) {
    lines_.resize(std::max<std::size_t>(lines_.size(), divide_up(bytes, sizeof(Line))));
    return reinterpret_cast<std::byte*>(lines_.data());
  }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  std::vector<Line> lines_;
};

class LinearStep {
 public:
  LinearStep(const Context& context, const Linear& op)
      : size_(graph::size_of(context.graph, op)),
        norm_(context, op),
        gated_(op.glu != Glu::none),
        epilogue_(context, op) {
    for (const TensorId id : op.weights) {
      const DType type = context[id].dtype;
      weights_.push_back({Matrix{context.data<std::byte>(id), type, size_.k}, context[id].rows()});
      if (is_quantized(type)) int8_block_ = std::max(int8_block_, int8_block_for(type));
      keeps_floats_ = keeps_floats_ || !is_quantized(type);
    }
  }

  Step step() const {
    return {.run = *this,
            .plan = std::string(int8_block_ > 0 ? quantized_product_instructions() : real_product_instructions()),
            .scratch_bytes = size_.m > kPrivateRows ? input_bytes() : 0,
            .numerics = {.int8_block = int8_block_}};
  }

  void operator()(std::byte* scratch) const {
    const bool shared = size_.m > kPrivateRows;
    if (shared) split_over_threads(size_.m, 1, [&](int, Range rows) { prepare(rows, input_at(scratch)); });
    split_over_threads(gated_ ? size_.n / 2 : size_.n, epilogue_.grain(), [&](int, Range share) {
      thread_local Buffer own;
      const Input input = input_at(shared ? scratch : own.at_least(input_bytes()));
      if (!shared) prepare({0, size_.m}, input);
      const std::int64_t rows_at_once = divide_up(size_.m, divide_up(size_.m, kRowsInCache));
      for_each_tile({0, size_.m}, rows_at_once, [&](Range rows) { compute(input, rows, share); });
    });
  }

 private:
  struct Weights {
    Matrix matrix;
    std::int64_t rows;
  };
  // norm(x) in the forms that the weights need, and the epilogue's table.
  struct Input {
    Matrix floats;
    Int8Rows quantized;
    float* rotations;
  };

  // One line more keeps the rows of a power of two out of each other's cache sets.
  std::int64_t float_stride() const { return (Sums::padded(size_.k) + Sums::kPadding) * size_of(DType::f32); }
  std::int64_t float_bytes() const { return keeps_floats_ ? size_.m * float_stride() : 0; }
  std::int64_t quantized_bytes() const { return int8_block_ > 0 ? Int8Rows::bytes(size_.m, size_.k) : 0; }
  std::int64_t input_bytes() const { return float_bytes() + quantized_bytes() + epilogue_.rotation_bytes(); }

  Input input_at(std::byte* memory) const {
    return {Matrix{memory, DType::f32, size_.k, float_stride()},
            Int8Rows{reinterpret_cast<Int8Rows::Tile*>(memory + float_bytes()), size_.m},
            reinterpret_cast<float*>(memory + float_bytes() + quantized_bytes())};
  }

  void prepare(Range rows, const Input& input) const {
    thread_local Buffer one_row;
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      auto* values = reinterpret_cast<float*>(keeps_floats_ ? const_cast<std::byte*>(input.floats.row(row))
                                                            : one_row.at_least(float_stride()));
      norm_.load(row, values);
      if (int8_block_ > 0) input.quantized.quantize(row, values, size_.k, int8_block_);
    }
    epilogue_.tabulate_rotations(rows, input.rotations);
  }

  // `columns` count through the rows of all the matrices.
  void sum(const Input& input, Range rows, Range columns, Sums sums) const {
    for (const Weights& each : weights_) {
      const Range own{std::max<std::int64_t>(columns.begin, 0), std::min(columns.end, each.rows)};
      if (own.size() > 0) {
        const Sums part = sums.from(0, own.begin - columns.begin);
        is_quantized(each.matrix.type) ? multiply(input.quantized, rows, each.matrix, own, part)
                                       : multiply(input.floats, rows, each.matrix, own, part);
      }
      columns = {columns.begin - each.rows, columns.end - each.rows};
    }
  }

  void compute(const Input& input, Range rows, Range share) const {
    // With few rows, long stretches of weights keep memory streaming. With many, the sums have to stay in the cache.
    const std::int64_t width = divide_up(rows.size() > 8 ? 64 : 1024, epilogue_.grain()) * epilogue_.grain();
    const std::int64_t half = Sums::padded(width) + Sums::kPadding, stride = gated_ ? 2 * half + Sums::kPadding : half;
    thread_local Buffer memory;
    const Sums sums{reinterpret_cast<float*>(memory.at_least(rows.size() * stride * size_of(DType::f32))), stride};
    for_each_tile(share, width, [&](Range columns) {
      sum(input, rows, columns, sums);
      if (gated_) sum(input, rows, {columns.begin + size_.n / 2, columns.end + size_.n / 2}, sums.from(0, half));
      epilogue_.run(rows, columns, sums, sums.from(0, half), input.rotations);
    });
  }

  graph::MatmulSize size_;
  LinearNorm norm_;
  bool gated_;
  LinearEpilogue epilogue_;
  std::vector<Weights> weights_;
  int int8_block_ = 0;
  bool keeps_floats_ = false;
};

}  // namespace

Step lower(const Context& context, const Linear& op) {
  if (op.glu > Glu::swiglu) graph::refuse(op);
  if (const std::optional<Step> step = library_linear(context, op)) return *step;
  return LinearStep(context, op).step();
}

}  // namespace gpubench::cpu
