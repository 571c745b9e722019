// A mixed-effects model of time: a sum of terms, each scaled by a factor for every group that the card belongs to, such
// as its vendor and its architecture. A factor stays near 1 until results pull it away, so a card without results takes
// after its relatives, and the fewer of those it has, the wider its range.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace gpubench::cards {

class MixedModel {
 public:
  // Standard deviations of the logarithms of a group's factors, before any result is seen.
  struct Group {
    std::string name;
    double each_term = 0, all_terms = 0;
  };
  struct Input {
    std::vector<double> terms;  // In seconds, and as many in every input.
    std::vector<Group> groups;
  };
  struct Sample {
    Input input;
    double seconds = 0;
  };
  struct Prediction {
    double seconds = 0;
    double deviation = 0;  // Of its logarithm.
  };

  // `noise` is the deviation of the logarithm of one result from the next. The fit is Gauss-Newton, with Huber's loss.
  MixedModel(const std::vector<Sample>& samples, double noise);

  Prediction predict(const Input& input) const;

 private:
  struct Linearized {
    double seconds = 0;
    std::vector<std::pair<std::size_t, double>> slopes;  // Of its logarithm, by each known effect.
    double variance = 0;                                 // Before any result is seen.
  };
  Linearized linearize(const Input& input) const;
  void step(const std::vector<Sample>& samples);
  void solve_lower(std::vector<double>& values) const;

  double noise_;
  std::map<std::string, std::size_t> first_effect_;  // A group has an effect for each term, then one for all.
  std::vector<double> effects_;                      // In standard deviations.
  std::vector<std::vector<std::pair<std::size_t, double>>> slopes_;  // For each effect, of the samples that it moves.
  std::vector<std::vector<double>> cholesky_;                        // Of the samples' covariance.
};

}  // namespace gpubench::cards
