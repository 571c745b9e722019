// `gpubench accept`: a run is marked as the level that later ones are judged by. Nothing is deleted.
#pragma once

#include <string>
#include <vector>

#include "io/filter.hpp"
#include "results/result_file.hpp"

namespace gpubench::gate {

// Also that cards are gone, which no filter of cases can say.
bool accepts_everything(const results::ResultFile& file);

// The cases that a file accepts, whether it has them or not.
class AcceptedCases {
 public:
  explicit AcceptedCases(const results::ResultFile& file);
  bool includes(const std::string& id) const;

 private:
  io::IdFilter was_run_;
  std::vector<io::IdFilter> filters_;
};

struct Acceptance {
  std::string path;  // In the folder.
  results::ResultFile file;
};

// Marks `result`, which is first copied into the folder if that lacks it, or with "" the folder's newest. An empty
// filter accepts everything. Throws BadInput.
Acceptance accept(const std::string& folder, const std::string& result, const std::string& filter);

}  // namespace gpubench::gate
