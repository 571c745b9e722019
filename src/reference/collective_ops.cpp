// Members look at the same places of their own inputs, and tell each other what is there.
#include "gpubench/team.hpp"
#include "reference/expectations.hpp"

namespace gpubench::reference {
namespace {

// By rank. With no team there is only this member.
std::vector<std::vector<double>> gather(Team* team, const std::vector<double>& mine) {
  if (team == nullptr || team->size() == 1) return {mine};
  std::vector<std::vector<double>> all;
  const std::string sent(reinterpret_cast<const char*>(mine.data()), mine.size() * sizeof(double));
  for (const std::string& bytes : team->gather(sent)) {
    std::vector<double>& values = all.emplace_back(bytes.size() / sizeof(double));
    bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(double));
  }
  return all;
}

void append_samples(std::vector<double>& values, const Expectations& out, TensorId id) {
  DeviceTensor tensor = out.read(id);
  for (const std::int64_t i : out.sample(id)) values.push_back(tensor[i]);
}

}  // namespace

// In any order of summation, each member adds one rounding of a partial sum, and for a mean one of its own term.
void expect(Expectations& out, const AllReduce& op) {
  std::vector<double> mine;
  for (const AllReduce::Part& part : op.parts) append_samples(mine, out, part.x);
  const std::vector<std::vector<double>> all = gather(out.team(), mine);
  const auto members = static_cast<double>(all.size());
  const double weight = op.mean ? 1 / members : 1;
  std::size_t place = 0;
  for (const AllReduce::Part& part : op.parts) {
    const DType type = out[part.x].dtype;
    for (const std::int64_t i : out.sample(part.x)) {
      Estimate sum;
      for (const std::vector<double>& values : all) {
        sum.value += weight * values.at(place);
        sum.scale += weight * std::abs(values.at(place));
      }
      const double roundings = members - 1 + (op.mean ? 2 : 0);  // 1 / members is rounded too.
      sum.error = roundings * (unit_roundoff(type) * sum.scale + smallest_step(type));
      out.add(part.out, i, sum);
      ++place;
    }
  }
}

void expect(Expectations& out, const Transfer& op) {
  std::vector<double> mine;
  if (op.x) append_samples(mine, out, op.x);
  const std::vector<double> sent = gather(out.team(), mine).at(op.from);
  if (!op.out) return;
  std::size_t place = 0;
  for (const std::int64_t i : out.sample(op.out)) out.add_exact(op.out, i, sent.at(place++));
}

}  // namespace gpubench::reference
