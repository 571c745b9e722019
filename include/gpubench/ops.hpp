// Every op, as a plain struct. Sizes and types come from the tensors it names; an empty TensorId leaves an
// optional operand out. Outputs never share memory with inputs unless the comment says "in place".
// "Real" means f32, f16 or bf16, computed in fp32 and rounded once to the output's type.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "gpubench/seeded.hpp"
#include "gpubench/stress.hpp"
#include "gpubench/tensor.hpp"

namespace gpubench {

// ---- Making and moving data ----

// out[i] = values(i), with i the row-major index whatever the layout. Any type but i64, which takes only
// constants; quantized types go through quantize_block.hpp.
struct Fill {
  TensorId out;
  Seeded values;
};

// From a real or quantized type to a real one, in the same shape and layout.
struct Convert {
  TensorId from, to;
};

// Copies bytes, a multiple of 4: by our own kernel on the device, by DMA if one side is host storage.
// An overlapped copy starts after the ops before it, but the ops after it wait only at the next Join.
struct Copy {
  TensorId from, to;
  bool overlapped = false;
};
struct Join {};

// Does nothing, at the cost of one launch.
struct EmptyLaunch {};

// The host waits until the ops before it have ended. Not for a routine that is replayed.
struct Wait {};

// sums[c] = the wrapping sum of the 32-bit words in chunk c of x. The last chunk may be short. i32.
struct Checksum {
  static constexpr std::int64_t kChunkWords = 16384;
  TensorId x, sums;
};

// out[i] = key + i * kStep, wrapping: cheap to compute, and no GPU compresses it. i32.
struct WriteRamp {
  static constexpr std::uint32_t kStep = 0x9E3779B1;
  TensorId out;
  std::uint32_t key = 0;
};

// out = a + factor * b, real. With f32 it is the triad of STREAM.
struct Add {
  TensorId a, b, out;
  float factor = 1;
};

// ---- Matrix products ----

// out[m, n] = sum over k of a[m, k] * b[n, k], + bias[n] + add[m, n]. A transposed operand is stored as
// [k, m] or [k, n]. a and b share a type; out has it too, or f32 for 16-bit inputs, bf16 for f8, i32 for i8.
// bias is f32 and add has out's type; both go with real types only.
struct Matmul {
  TensorId a, b, out, bias, add;
  bool a_transposed = false;
  bool b_transposed = false;
  Math math = Math::full;
  bool may_widen = false;  // A CPU without 16-bit arithmetic may compute in fp32 rather than refuse.
};

// out[n] = sum over m of x[m, n]. x is real, out f32.
struct ColumnSum {
  TensorId x, out;
};

// ---- Convolutional networks. The images and filters of one op share a real type and a layout. ----

enum class ConvPass : std::uint8_t { forward, data, filter };

// Cross-correlation. `forward` writes y. `data` writes x's gradient to x, and `filter` writes w's to w; both
// read y's gradient from y. The group count is x's channels over w's.
struct Conv {
  TensorId x, w, y;
  ConvPass pass = ConvPass::forward;
  int stride = 1;
  int pad = 0;
  Math math = Math::full;
};

enum class Activation : std::uint8_t { none, relu, relu6 };

// y = activation(gain * (x - mean) / sqrt(variance + kEpsilon) + bias + add). Per-channel tensors are f32.
// `running` [2, C] holds means, then variances. Without `saved` (inference) those are used. With it, the
// batch's mean and biased variance are: saved [2, C] gets the means, then 1 / sqrt(variance + kEpsilon),
// and `running` moves, in place, by kMomentum toward the mean and the unbiased variance.
struct BatchNorm {
  static constexpr float kEpsilon = 1e-5F;
  static constexpr float kMomentum = 0.1F;
  TensorId x, gain, bias, running, add, y, saved;
  Activation activation = Activation::none;
};

// g = (dy + dy_other) where the stored y lies strictly inside the activation's linear range, else 0.
// d_add = g, d_bias = sum g, d_gain = sum g * normalized x, and dx follows from them. d_add is given when the
// forward op had `add`; without it y may be recomputed from x. g may be rounded to the images' type.
struct BatchNormBackward {
  TensorId x, y, gain, bias, saved, dy, dy_other, dx, d_add, d_gain, d_bias;
  Activation activation = Activation::none;
};

// `choice` (optional; i8, like y) gets r * kWindow + s of the first largest value in each window.
struct MaxPool {
  static constexpr int kWindow = 3, kStride = 2, kPad = 1;
  TensorId x, y, choice;
};
struct MaxPoolBackward {
  TensorId dy, choice, dx;
};

// y[n, c] = the mean of x[n, c] over the image.
struct AveragePool {
  TensorId x, y;
};
struct AveragePoolBackward {
  TensorId dy, dx;
};

// ---- Training ----

// loss[0] (f32) = the mean over rows of the cross-entropy of logits [batch, classes] and labels (i32).
// d_logits = its gradient times loss_scale[0] (f32).
struct CrossEntropy {
  TensorId logits, labels, loss_scale, loss, d_logits;
};

// In place, for every parameter in one launch, with g = gradient / loss_scale[0]:
//   velocity = momentum * velocity + g + weight_decay * weight;  weight -= rate * velocity;  copy = weight.
// No update is ever skipped: a g that is not finite sets overflow[0] (i32) to 1, which voids the sample.
struct Sgd {
  struct Parameter {
    TensorId weight, velocity;  // f32
    TensorId gradient;          // real
    TensorId copy;              // optional; 16-bit, of the gradient's type
  };
  std::vector<Parameter> parameters;
  TensorId loss_scale, overflow;
  float rate = 1e-3F;
  float momentum = 0.9F;
  float weight_decay = 1e-4F;
};

// ---- Language models ----
// Activations are [sequences * T, width] in one real type: T new tokens for each sequence, of which the first
// stands at positions[s] (i32 [sequences]). `tokens` (i32 [sequences, length]) holds prompts and what follows.
// Caches are [sequences, kv_heads, capacity, head_dim] in the activations' type, and start as zeros.

// out[s * T + t] = table[tokens[s, positions[s] + t]]. The table is real or quantized.
struct Embed {
  TensorId table, tokens, positions, out;
};

// y = gain * x / sqrt(mean of x^2 over the row + epsilon). gain is f32.
struct RmsNorm {
  TensorId x, gain, y;
  float epsilon = 0;
};

// Products of a few rows with matrices that are each read once, in one launch where their types allow.
// With `norm_gain`, x first passes through RmsNorm, in fp32 and not rounded.
// For a quantized matrix, x is then quantized in blocks of 32: d = largest magnitude / 127, kept in fp32, and
// q = the integer nearest to x / d. Only q and d enter the product.
struct MatVec {
  static constexpr std::int64_t kMaxRows = 8;
  struct Product {
    TensorId weight;  // [n, k], real or quantized
    TensorId bias;    // optional; f32 [n]
    TensorId out;     // [rows, n], of x's type or f32
  };
  TensorId x, norm_gain;
  float epsilon = 0;
  std::vector<Product> products;  // One to three.
  bool gated = false;             // Two products; only the first has an `out`, = silu(first) * second.
  TensorId add;                   // Optional, with one product: added to its `out`.
};

// out = silu(gate) * up
struct SwiGlu {
  TensorId gate, up, out;
};

// Turns each pair (j, j + head_dim / 2) of every head of q and k by the fp32 angle position * frequencies[j].
// q goes to q_out; k and v go, in place, into the caches at their position.
struct RopeAppend {
  TensorId q, k, v, frequencies, positions, q_out, k_cache, v_cache;
};

// Query t of sequence s attends to cache rows 0 to positions[s] + t, with scores scaled by head_dim^-1/2.
// Head h reads KV head h / (heads / kv_heads). No position exceeds max_position, which bounds the work.
// Probabilities may be rounded to the activations' type; scores stay in fp32.
struct Attention {
  TensorId q, k_cache, v_cache, positions, out;
  std::int64_t max_position = 0;
};

// out[s] = x[s * T + T - 1]
struct LastRows {
  TensorId x, out;
};

// In place: positions[s] += advance, then tokens[s, positions[s]] = the first largest of logits[s] (f32).
struct PickToken {
  TensorId logits, tokens, positions;
  std::int32_t advance = 1;
};

// ---- Probes of the host, which only the CPU runs. All their tensors are i32. ----

// out = x with each row in ascending order. A row is one thread's work.
struct SortRows {
  TensorId x, out;
};

// end[0] = where `hops` steps of i = next[i] lead from start[0]. Each load has to wait for the one before.
struct Chase {
  TensorId next, start, end;
  std::int64_t hops = 0;
};

// Reads block blocks[i] of an open file, one after another and past the page cache. sums[i] = the wrapping sum of
// the first 32-bit word of each of its sectors.
struct ReadFile {
  static constexpr std::int64_t kSectorBytes = 4096;
  TensorId blocks, sums;
  int descriptor = -1;
  std::int64_t block_bytes = 0;  // A multiple of kSectorBytes.
};

// ---- Stressing a device ----

// out[t, m, n] = t % kStarts + repeats * sum over k of a[m, k] * b[n, k], one product at a time and all in registers.
// a and b are i8 [kTile, unit.depth()] and out is i32. The unit's types must hold every value and partial sum exactly.
struct ProductLoop {
  TensorId a, b, out;
  LoopUnit unit;
  int repeats = 1;
};

// In place, over `words` (i32, a multiple of 4). Each pair is a little-endian cell, numbered from the even
// `first_cell`, that is checked against `expected` and then overwritten with `next`. Either may be none. key is i32
// [2], one cell. Cells are visited roughly in order of address, or its reverse. Words count from 2 * first_cell in the
// tally.
struct TestMemory {
  TensorId words, key, tally;
  MemoryPattern expected, next;
  std::int64_t first_cell = 0;
  bool descending = false;
};

// In place: adds to the tally the 32-bit words in which x and `expected` differ. Their bytes are a multiple of 16.
struct CompareBits {
  TensorId x, expected, tally;
};

using Op = std::variant<Fill, Convert, Copy, Join, EmptyLaunch, Checksum, WriteRamp, Add, Matmul, ColumnSum, Conv,
                        BatchNorm, BatchNormBackward, MaxPool, MaxPoolBackward, AveragePool, AveragePoolBackward,
                        CrossEntropy, Sgd, Embed, RmsNorm, MatVec, SwiGlu, RopeAppend, Attention, LastRows, PickToken,
                        SortRows, Chase, ReadFile, Wait, ProductLoop, TestMemory, CompareBits>;

}  // namespace gpubench
