// Grouped convolutions of channels-last images, directly: their sums are too short for tiles. `width` is 4 only for
// depthwise ones. A thread writes that many channels of a few pixels, or one row of each filter for a part of the
// pixels.
#version 460
#include "common.glsl"
#include "functions.glsl"

uint weight_index(uint filter_index, uint r, uint s, uint c) {
  return ((filter_index * kernel_height + r) * kernel_width + s) * group_channels + c;
}

vec4 load_weights(uint filter_index, uint r, uint s, uint c) {
  vec4 values = vec4(0);
  [[unroll]] for (uint i = 0; i < width; ++i) values[i] = load(w, type, weight_index(filter_index + i, r, s, c));
  return values;
}

// Places before the first have wrapped around, and so are outside too.
vec4 load_x(uint image, uint row, uint column, uint c) {
  if (row >= in_height || column >= in_width) return vec4(0);
  return load(x, type, ((image * in_height + row) * in_width + column) * channels + c, width);
}

vec4 load_y(uint image, uint row, uint column, uint c) {
  if (row >= out_height || column >= out_width) return vec4(0);
  return load(y, type, ((image * out_height + row) * out_width + column) * filters + c, width);
}

void write_images() {
  const bool forward = mode == kConvForward;
  const uint depth = forward ? filters : channels, height = forward ? out_height : in_height;
  const uint row_length = forward ? out_width : in_width, runs = divide_up(row_length, pixels_per_thread);
  const uint own = global_index() % (depth / width) * width, run = global_index() / (depth / width);
  const uint first = run % runs * pixels_per_thread, row = run / runs % height, image = run / runs / height;
  if (image >= batch) return;

  vec4 sums[pixels_per_thread];
  [[unroll]] for (uint p = 0; p < pixels_per_thread; ++p) sums[p] = vec4(0);
  for (uint i = 0; i < (forward ? group_channels : group_filters); ++i) {
    const uint other = forward ? own / group_filters * group_channels + i : own / group_channels * group_filters + i;
    for (uint r = 0; r < kernel_height; ++r) {
      if (!forward && (row + pad < r || (row + pad - r) % stride != 0)) continue;
      [[unroll]] for (uint s = 0; s < kernel_width; ++s) {
        const vec4 weight = forward ? load_weights(own, r, s, i) : load_weights(other, r, s, own % group_channels);
        [[unroll]] for (uint p = 0; p < pixels_per_thread; ++p) {
          const uint reach = first + p + pad;
          if (forward) {
            sums[p] += weight * load_x(image, row * stride + r - pad, (first + p) * stride + s - pad, other);
          } else if (reach >= s && (reach - s) % stride == 0) {
            sums[p] += weight * load_y(image, (row + pad - r) / stride, (reach - s) / stride, other);
          }
        }
      }
    }
  }
  [[unroll]] for (uint p = 0; p < pixels_per_thread; ++p) {
    if (first + p >= row_length) break;
    const uint index = ((image * height + row) * row_length + first + p) * depth + own;
    if (add != 0) sums[p] += load(add, type, index, width);
    if (bias != 0) sums[p] += load(bias, type, own, width);
    store(forward ? y : x, type, index, width, activated(activation, sums[p]));
  }
}

void write_filters() {
  const uint own = global_index() % (filters / width) * width, rest = global_index() / (filters / width);
  const uint c = rest % group_channels, r = rest / group_channels % kernel_height;
  const uint part = rest / group_channels / kernel_height;
  if (part >= parts) return;

  vec4 sums[kernel_width];
  [[unroll]] for (uint s = 0; s < kernel_width; ++s) sums[s] = vec4(0);
  const uint channel = own / group_filters * group_channels + c;
  for (uint line = part; line < batch * out_height; line += parts) {
    const uint image = line / out_height, row = line % out_height;
    for (uint column = 0; column < out_width; ++column) {
      const vec4 gradient = load_y(image, row, column, own);
      [[unroll]] for (uint s = 0; s < kernel_width; ++s) sums[s] +=
          gradient * load_x(image, row * stride + r - pad, column * stride + s - pad, channel);
    }
  }
  [[unroll]] for (uint s = 0; s < kernel_width; ++s) {
    [[unroll]] for (uint i = 0; i < width; ++i)
        store(w, kF32, weight_index(part * filters + own + i, r, s, c), sums[s][i]);
  }
}

void main() {
  if (mode == kConvFilter) {
    write_filters();
  } else {
    write_images();
  }
}
