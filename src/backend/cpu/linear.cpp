// A language model's linear layers. Each thread takes a share of the weights, and finishes its outputs a tile at a
// time.
#include "backend/cpu/library_linear.hpp"
#include "backend/cpu/linear_epilogue.hpp"
#include "backend/cpu/linear_product.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {

Step lower(const Context& context, const Linear& op) {
  if (const std::optional<Step> step = library_linear(context, op)) return *step;
  const LinearProduct product(context, op);
  const LinearEpilogue epilogue(context, op);
  const graph::MatmulSize size = graph::size_of(context.graph, op);
  const bool shared = size.m > kPrivateRows;
  const std::int64_t rotations_offset = product.input_bytes(size.m),
                     bytes = rotations_offset + epilogue.rotation_bytes();
  const auto run = [=](std::byte* scratch) {
    const auto rotations_in = [&](std::byte* memory) { return reinterpret_cast<float*>(memory + rotations_offset); };
    const auto prepare = [&](Range rows, std::byte* memory) {
      product.prepare(rows, product.input_at(memory, size.m));
      epilogue.tabulate_rotations(rows, rotations_in(memory));
    };
    if (shared) split_over_threads(size.m, 1, [&](int, Range rows) { prepare(rows, scratch); });
    split_over_threads(size.n - product.partner_offset(), epilogue.grain(), [&](int, Range share) {
      thread_local Buffer own;
      std::byte* memory = shared ? scratch : own.at_least(bytes);
      if (!shared) prepare({0, size.m}, memory);
      for_each_cached_part({0, size.m}, [&](Range rows) {
        product.for_each_sums(product.input_at(memory, size.m), rows, share, epilogue.grain(),
                              [&](Range columns, Sums sums, Sums partners) {
                                epilogue.run(rows, columns, sums, partners, rotations_in(memory));
                              });
      });
    });
  };
  return product.step(run, shared ? bytes : 0);
}

}  // namespace gpubench::cpu
