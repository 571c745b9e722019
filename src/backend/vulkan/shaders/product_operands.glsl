// Which tile of a product a workgroup has, and where the elements of its operands lie.
//
//   mode          m              n             k
//   kConvForward  output pixels  filters       taps x channels
//   kConvData     input pixels   channels      taps x filters
//   kConvFilter   filters        taps x chan.  output pixels
//
// With a stride, kConvData runs once for each `phase`: the pixels with the same remainders, and the taps that reach
// them.

const uint kRows = grid_m * tile_m * matrix_m, kColumns = grid_n * tile_n * matrix_n;
const uint kOutside = ~0u;

uint first_row, first_column, row_count, first_k, end_k;
uint batch_index;  // The expert, or the part of a split sum.
uint first_b_row;

// Tiles go down bands of a few rows, so that those at work together share their operands in the cache.
void find_tile() {
  const uint kBand = 8, down = divide_up(m, kRows), across = divide_up(n, kColumns);
  const uint tile = group_index() % (down * across), band = tile / (kBand * across), within = tile % (kBand * across);
  const uint band_rows = min(kBand, down - band * kBand);
  first_row = (band * kBand + within % band_rows) * kRows;
  first_column = within / band_rows * kColumns;
  batch_index = group_index() / (down * across);
  row_count = mode == kExperts ? load_integer(slots, batch_index * (m + 1)) : m;
  first_b_row = mode == kExperts ? batch_index * n : 0;
  first_k = mode == kExperts ? 0 : batch_index * k_per_split;
  end_k = min(first_k + k_per_split, k);
}

uint slot_of(uint row) { return load_integer(slots, batch_index * (m + 1) + 1 + row); }
uvec2 remainders() { return uvec2(phase / stride, phase % stride); }
uvec2 first_tap() { return mode == kConvData ? (remainders() + pad) % stride : uvec2(0); }

// Row, column and image.
uvec3 pixel_of(uint index) {
  const uint line = index / grid_width;
  return uvec3(line % grid_height, index % grid_width, line / grid_height);
}

// Row, column and channel, counting only the taps of this phase.
uvec3 tap_of(uint index) {
  const uint tap = index / in_channels;
  const uint across = mode == kConvData && stride > 1 ? divide_up(kernel_width - first_tap().y, stride) : kernel_width;
  return uvec3(tap / across, tap % across, index % in_channels);
}

// A place before the first has wrapped around, and so is outside too.
uint in_window(uvec3 pixel, uvec3 tap) {
  const uvec2 at =
      mode == kConvData ? pixel.xy + (remainders() + pad) / stride - tap.xy : pixel.xy * stride + tap.xy - pad;
  if (at.x >= in_height || at.y >= in_width) return kOutside;
  return ((pixel.z * in_height + at.x) * in_width + at.y) * in_channels + tap.z;
}

// What can be known of a row before k is. z is kOutside past the last row.
uvec3 origin_of(bool of_b, uint row) {
  if (row >= (of_b ? n : row_count)) return uvec3(kOutside);
  if (of_b) return mode == kConvFilter ? tap_of(row) : uvec3(first_b_row + row);
  if (mode == kConvForward || mode == kConvData) return pixel_of(row);
  return uvec3(mode == kExperts ? slot_of(row) / chosen : row);
}

uint element_index(bool of_b, uvec3 origin, uint at_k) {
  if (origin.z == kOutside || at_k >= end_k) return kOutside;
  if (!of_b && (mode == kConvForward || mode == kConvData)) return in_window(origin, tap_of(at_k));
  if (of_b && mode == kConvFilter) return in_window(pixel_of(at_k), origin);
  if (of_b && mode == kConvData) {
    const uvec3 tap = tap_of(at_k);
    const uvec2 place = first_tap() + tap.xy * stride;
    return ((tap.z * kernel_height + place.x) * kernel_width + place.y) * n + origin.z;
  }
  return (of_b ? b_transposed : a_transposed) ? at_k * (of_b ? n : m) + origin.z : origin.z * k + at_k;
}

uint output_row(uint row) {
  if (mode == kExperts) return slot_of(row);
  if (mode != kConvData || stride == 1) return batch_index * m + row;
  const uvec3 pixel = pixel_of(row);
  const uvec2 at = pixel.xy * stride + remainders();
  return (pixel.z * out_height + at.x) * out_width + at.y;
}
