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
// constants; quantized types go through quantize_block.hpp. With `row_pitch`, out is some columns of a matrix whose
// rows are that long: out[r, c] = values(r * row_pitch + c). With `rows`, only that many rows of a matrix or elements
// of a vector are filled, in place, and r counts from `first_row`.
struct Fill {
  TensorId out;
  Seeded values;
  std::int64_t row_pitch = 0;
  std::int64_t first_row = 0, rows = 0;
};

// From a real or quantized type to a real one, in the same shape and layout.
struct Convert {
  TensorId from, to;
};

// Copies bytes, a multiple of 4: by our own kernel on the device, by DMA if one side is host or peer storage.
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

// ---- Collectives. Every rank of the team (team.hpp) has the same ones, in the same order. ----

// For each part, out = the sum or the mean of all the ranks' x, which is real. Every rank gets the same bits.
// Partial sums may be rounded to x's type. `overlapped` is as for Copy.
struct AllReduce {
  struct Part {
    TensorId x, out;
  };
  std::vector<Part> parts;
  bool mean = false;
  bool overlapped = false;
};

// The bytes of x on rank `from` arrive in `out` on rank `to`, or on all the others. Only the sender has an x, and only
// a receiver an `out`; for any other rank the op does nothing.
struct Transfer {
  static constexpr int kAllOthers = -1;
  TensorId x, out;
  int from = 0, to = kAllOthers;
};

// ---- Matrix products ----

// gelu(x) = x * (1 + erf(x / sqrt(2))) / 2, never its approximation by tanh.
enum class Activation : std::uint8_t { none, relu, relu6, gelu };

// out[m, n] = activation(sum over k of a[m, k] * b[n, k], + bias[n] + add[m, n]). A transposed operand is stored as
// [k, m] or [k, n]. a and b share a type; out has it too, or f32 for 16-bit inputs, bf16 for f8, i32 for i8.
// bias is f32 and add has out's type; both go with real types only. An activation is relu or gelu, needs a bias, and
// may be applied after the sum was rounded to out's type.
struct Matmul {
  TensorId a, b, out, bias, add;
  bool a_transposed = false;
  bool b_transposed = false;
  Math math = Math::full;
  bool may_widen = false;  // A CPU without 16-bit arithmetic may compute in fp32 rather than refuse.
  Activation activation = Activation::none;
};

// out[n] = sum over m of x[m, n]. x is real, out f32.
struct ColumnSum {
  TensorId x, out;
};

// ---- Convolutional networks. The images and filters of one op share a real type and a layout. ----

enum class ConvPass : std::uint8_t { forward, data, filter };

// Cross-correlation. `forward` writes y. `data` writes x's gradient to x, and `filter` writes w's to w; both
// read y's gradient from y. The group count is x's channels over w's.
// Only `forward` has an epilogue: y = activation(sums + add + bias), never gelu. bias is [K], of the images' type, and
// `add` is like y and needs a bias, as an activation does. The sum may be rounded to y's type before each addition.
struct Conv {
  TensorId x, w, y;
  ConvPass pass = ConvPass::forward;
  int stride = 1;
  int pad = 0;
  Math math = Math::full;
  TensorId bias, add;
  Activation activation = Activation::none;
};

// For training: y = activation(gain * (x - mean) / sqrt(variance + kEpsilon) + bias + add), never gelu, with the
// batch's mean and biased variance. Per-channel tensors are f32. saved [2, C] gets the means, then
// 1 / sqrt(variance + kEpsilon). `running` [2, C] holds means, then variances, and moves in place by kMomentum toward
// the mean and the unbiased variance.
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

// ---- Encoders. Activations are [sequences * T, width] in one real type, and vectors are f32. ----

// Lays out the windows of a convolution as rows, so that a Matmul with its filters completes it:
// out[n, y, x][c, r, s] = x[n, c, y * stride + r, x * stride + s - pad], or 0 outside. x is images in either layout.
// A 3-D x is sequences [N, W, C], which count as images of height 1.
struct Unfold {
  TensorId x, out;
  int height = 1, width = 1;  // Of the window.
  int stride = 1;
  int pad = 0;  // Left and right only.
};

// out[s, t] = table[t] + x[s, t]. With `first` (optional, one row), each sequence of x is that row and then its T - 1
// own. table has T rows. It and `first` have the activations' type.
struct AddPositions {
  TensorId x, first, table, out;
};
// For an AddPositions that has `first`.
struct AddPositionsBackward {
  TensorId dy, dx, d_first, d_table;
};

// y = gain * (x - mean) / sqrt(variance + epsilon) + bias, over each row and with the biased variance. `saved`
// (optional; f32 [rows, 2]) gets each row's mean and 1 / sqrt(variance + epsilon).
struct LayerNorm {
  TensorId x, gain, bias, y, saved;
  float epsilon = 0;
};
// `add` (optional) is added to dx: the gradient that came along the residual path.
struct LayerNormBackward {
  TensorId x, gain, saved, dy, add, dx, d_gain, d_bias;
};

// y = gelu(x), for training, which has to keep x.
struct Gelu {
  TensorId x, y;
};
// dx = dy * the activation's slope at x. It is gelu or relu; for relu, whose slope is x > 0, x may be the output.
struct ActivationBackward {
  TensorId x, dy, dx;
  Activation activation = Activation::gelu;
};

// Every query attends to all T keys of its sequence, with scores scaled by head_dim^-1/2 and kept in fp32. The rows
// of `qkv` are q, k and v side by side, each as wide as `out`. Probabilities may be rounded to the activations' type.
struct SelfAttention {
  TensorId qkv, out;
  std::int64_t sequences = 1, heads = 1;
  Math math = Math::full;
  TensorId log_sum_exp;  // Optional; f32 [sequences, heads, T]: of each query's scaled scores.
};
// It works out the probabilities again, from the forward op's `out` and `log_sum_exp`. They, their gradients and those
// of the scores may be rounded to the activations' type.
struct SelfAttentionBackward {
  TensorId qkv, d_out, d_qkv;
  Math math = Math::full;
  TensorId out, log_sum_exp;
};

// out[s] = x[s * T]
struct FirstRows {
  TensorId x, out;
};
// dx[s * T] = dy[s], and its other rows are zeros.
struct FirstRowsBackward {
  TensorId dy, dx;
};

// ---- Variational autoencoders. All is [batch, width] in one real type. ----

// z = mean + exp(log_variance / 2) * noise
struct Reparameterize {
  TensorId mean, log_variance, noise, z;
};
// d_mean = dz + add_mean, and d_log_variance = dz * noise * exp(log_variance / 2) / 2 + add_log_variance.
struct ReparameterizeBackward {
  TensorId log_variance, noise, dz, add_mean, add_log_variance, d_mean, d_log_variance;
};

// loss[0] (f32) = (the summed binary cross-entropy of logits and targets + the summed KL divergence from N(0, 1)) /
// batch. The d_ tensors get its gradients times loss_scale[0] (f32).
struct ElboLoss {
  TensorId logits, targets, mean, log_variance, loss_scale, loss, d_logits, d_mean, d_log_variance;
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
// Caches are [sequences, kv_heads, capacity, head_dim] in the activations' type or in q8_0, and start as zeros.

// Part of each row of a real matrix, so that one Linear can feed several ops. The op that reads it knows how wide.
struct Columns {
  TensorId tensor;
  std::int64_t first = 0;
};

// out[s * T + t] = scale * table[tokens[s, p]] + position_table[p], with p = positions[s] + t. The table is real or
// quantized; position_table is optional, and real.
struct Embed {
  TensorId table, tokens, positions, out, position_table;
  float scale = 1;
};

// What becomes of a gate g and its partner u.
enum class Glu : std::uint8_t {
  none,
  swiglu,          // silu(g) * u
  geglu,           // gelu(g) * u, here with gelu's approximation by tanh
  clamped_swiglu,  // g * sigmoid(kGluAlpha * g) * (u + 1), once g is at most kGluLimit and u within it of 0
};
inline constexpr float kGluAlpha = 1.702F, kGluLimit = 7;

// A linear layer for any number of rows, with the norm before it and one of four endings:
//   sums [rows, n] = norm(x) * weights^T + bias
// With `norm_gain` (f32), norm(x) = gain * x / sqrt(mean of x^2 + epsilon); with `norm_bias` too, it is LayerNorm.
// A plan may round or quantize the operands, as its Numerics state.
struct Linear {
  // The sums are q, k and v side by side. Each pair (j, j + head_dim / 2) of every head of q and k is turned by the
  // fp32 angle position * frequencies[j]. q goes to `out`; k and v go, in place, into the caches at their position.
  // Without `frequencies` nothing turns, and without `out` there is no q. For anything more, there is Rope.
  struct Append {
    TensorId k_cache, v_cache, positions, frequencies;
  };
  TensorId x;
  std::vector<TensorId> weights;  // Each [., k], real or quantized: the rows of one matrix, in order.
  TensorId bias;                  // Optional; f32 [n].
  TensorId out;                   // Of x's type or f32.
  TensorId norm_gain, norm_bias;
  float epsilon = 0;

  // At most one of these. With the last two, a matrix in `weights` begins only where a half, q, k or v does.
  TensorId add;                              // out = sums + add, which has out's type.
  Activation activation = Activation::none;  // Or gelu: out = gelu(sums).
  Glu glu = Glu::none;                       // The first half of the sums are the gates of the second.
  Append append;
};

// Chooses experts. ids (i32 [rows, chosen]) gets the places of the largest of each row's first `experts` logits (f32),
// the largest first and of equals the earlier. weights (f32, like ids) gets their share of the softmax over those
// chosen or, unless `renormalize`, over all the experts. Whatever the logits hold, a row's ids are distinct and valid.
struct TopK {
  TensorId logits, ids, weights;
  std::int64_t experts = 0;
  bool renormalize = true;
};

// A Linear of which each token needs only some columns, as ggml's mul_mat_id. Of all that `linear` would give, expert e
// owns columns e * n to e * n + n - 1, with n the width of linear.out. So the weights, and the bias, hold one expert
// after another: with a glu, all the gates and then all their partners. There is no norm_bias, activation or append.
// Slot r * chosen + j stands for expert ids[r, j] (i32 [rows, chosen], distinct within a row).
//   Without `weights`, x has a row for each token:  out[slot] = the expert's columns for x[r]. There is no `add`, and a
//   second matrix only for a glu's partners.
//   With them (f32, like ids), x has one for each slot:  out[r] = add[r] + sum over j of weights[r, j] * the expert's
//   columns for x[slot]. There is one matrix, and no norm or glu.
struct ExpertLinear {
  Linear linear;
  TensorId ids, weights;
  std::int64_t experts = 0;
};

// Linear::Append as an op of its own, which can do more. `qkv` is q (as wide as `out`), k and v side by side.
// With the gains (f32 [head_dim]; both or neither), each head of q and k first goes through an RMS norm. Then, with h
// `frequencies` (f32; at most head_dim / 2), each pair (j, j + h) for j < h is turned by the fp32 angle position *
// frequencies[j] and multiplied by `scale`; the rest of a head stays. q goes to `out`; k and v go, in place, to row
// position % capacity of the caches, where T <= capacity. A q8_0 block gets d = the largest magnitude / 127 and the
// integers nearest to x / d.
struct Rope {
  Columns qkv;
  TensorId out, k_cache, v_cache, positions, frequencies;
  TensorId q_gain, k_gain;
  float epsilon = 0;
  float scale = 1;
};

// Query t of sequence s attends to the keys at positions 0 to positions[s] + t.
// Head h reads KV head h / (heads / kv_heads). No position exceeds max_position, which bounds the work.
// Probabilities may be rounded to the activations' type; scores stay in fp32.
// Without `positions`, every query attends to all the rows of the caches: cross-attention.
struct Attention {
  TensorId q, k_cache, v_cache, positions, out;
  std::int64_t max_position = 0;
  float scale = 0;  // Of the scores. 0 stands for head_dim^-1/2.
  // Unless 0, a query sees only this many keys, its own the last. The caches may then be rings, with position p in row
  // p % capacity. A ring has at least window + T - 1 rows, and a multiple of kRingGranule.
  std::int64_t window = 0;
  TensorId sinks;  // Optional; f32 [heads]: one more score in each softmax, not scaled, whose value is zero.

  static constexpr std::int64_t kRingGranule = 64;
};

// out = gain * x / sqrt(mean of x^2 + epsilon) * silu(gate) + add, over each run of columns as long as gain (f32): a
// row, or a head. `gate` and `add` are optional, and as wide as x.
struct RmsNorm {
  TensorId x, gain, out;
  float epsilon = 0;
  Columns gate;
  TensorId add;
};

// out = x * sigmoid(gate). The gate is as wide as x or, with `per_row`, one column.
struct SigmoidGate {
  TensorId x;
  Columns gate;
  TensorId out;
  bool per_row = false;
};

// The next two carry a state (f32) from pass to pass, in place. A sequence whose position is 0 starts from zeros,
// whatever its state holds.

// A depthwise convolution along each sequence: out[t, c] = silu(sum over i of weight[c, i] * x[t - taps + 1 + i, c]).
// weight is f32 [channels, taps], with 2 to kMostTaps taps. state [sequences, taps - 1, channels] holds the rows of x
// before these T, the oldest first.
struct CausalConv {
  static constexpr int kMostTaps = 8;
  Columns x;
  TensorId weight, state, positions, out;
};

// The gated delta rule. A row of `qkv` is q and k, each [key_heads, key_dim], and then v, which like a row of `out` is
// [heads, value_dim]. state is [sequences, heads, value_dim, key_dim]. For each head's matrix S and each token in turn:
//   q, k = q / sqrt(sum of q^2 + kEpsilon) / sqrt(key_dim), k / sqrt(sum of k^2 + kEpsilon)
//   S *= exp(rate * softplus(a + dt_bias));  S += sigmoid(b) * (v - S k) k^T;  out = S q
// a and b have a column for each head. rate, which is -exp(A_log), and dt_bias are f32 [heads].
// Head h reads key head h % key_heads, as in GGUF files.
struct GatedDeltaNet {
  static constexpr float kEpsilon = 1e-6F;
  TensorId qkv;
  Columns a, b;
  TensorId rate, dt_bias, state, positions, out;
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

// Where a plan departs from plain fp32 arithmetic. Verification allows for what the plan states, and for no more.
// What holds for a Linear also does for an ExpertLinear.
struct Numerics {
  // Linear, for its quantized matrices: norm(x) is quantized in blocks of this many values, with d = the largest
  // magnitude / 127, kept in fp32, and q = the integer nearest to x / d. Only q and d enter the product.
  int int8_block = 0;
  // Linear: norm(x), the weights and the sums are rounded to x's type, as for a Matmul.
  // Attention: what a q8_0 cache holds is rounded to q's type.
  bool rounded_operands = false;
  bool fp16_sums = false;                    // The products are added up in fp16.
  bool reduced_precision_reduction = false;  // Partial sums are added up in the output's type.
  int winograd_tile = 0;                     // Conv: the side of a Winograd transform's tile.
  bool fft = false;                          // Conv: by Fourier transforms.
};

using Op = std::variant<Fill, Convert, Copy, Join, EmptyLaunch, Checksum, WriteRamp, Add, Matmul, ColumnSum, Conv,
                        BatchNorm, BatchNormBackward, MaxPool, MaxPoolBackward, AveragePool, AveragePoolBackward,
                        CrossEntropy, Sgd, Embed, Linear, Attention, LastRows, PickToken, SortRows, Chase, ReadFile,
                        Wait, ProductLoop, TestMemory, CompareBits, AllReduce, Transfer, Unfold, AddPositions,
                        AddPositionsBackward, LayerNorm, LayerNormBackward, Gelu, ActivationBackward, SelfAttention,
                        SelfAttentionBackward, FirstRows, FirstRowsBackward, Reparameterize, ReparameterizeBackward,
                        ElboLoss, TopK, ExpertLinear, Rope, RmsNorm, SigmoidGate, CausalConv, GatedDeltaNet>;

}  // namespace gpubench
