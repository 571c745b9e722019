#include "backend/cpu/elementwise.hpp"

namespace gpubench::cpu {

Elementwise::Elementwise(const Context& context, const std::vector<TensorId>& inputs,
                         const std::vector<TensorId>& outputs)
    : count_(context[outputs.front()].elements()) {
  for (const TensorId id : inputs) inputs_.push_back(context.reals(id));
  for (const TensorId id : outputs) outputs_.push_back(context.reals(id));
}

void Elementwise::run(const std::function<void(const Stretch&)>& body) const {
  split_over_threads(count_, grain_for(1), [&](int, Range range) {
    std::vector<Reader> readers(inputs_.begin(), inputs_.end());
    std::vector<Writer> writers(outputs_.begin(), outputs_.end());
    Stretch stretch{std::vector<const float*>(readers.size()), std::vector<float*>(writers.size())};
    for_each_tile(range, kTile, [&](Range tile) {
      for (std::size_t i = 0; i < readers.size(); ++i) stretch.in[i] = readers[i].read(tile);
      for (std::size_t i = 0; i < writers.size(); ++i) stretch.out[i] = writers[i].open(tile);
      stretch.size = tile.size();
      stretch.number = tile.begin / kTile;
      body(stretch);
      for (Writer& writer : writers) writer.commit();
    });
  });
}

Step Elementwise::step(void (*body)(const Stretch&)) const {
  return {[*this, body](std::byte*) { run(body); }};
}

}  // namespace gpubench::cpu
