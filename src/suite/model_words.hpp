// `gpubench run model.gguf` and `gpubench run folder/`: a model where a suite or a workload is expected.
#pragma once

#include <string>
#include <vector>

namespace gpubench::suite {

// If the first word is the path of a model, the words of the workload that runs it, with the rest. Otherwise none.
std::vector<std::string> model_words(const std::vector<std::string>& words);

}  // namespace gpubench::suite
