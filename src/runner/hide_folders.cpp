#include "runner/hide_folders.hpp"

namespace gpubench::runner {

void hide_folders(Result& result, const Case& benchmark) {
  result.reason = without_folders(result.reason, benchmark.path);
  for (Warning& warning : result.warnings) warning.text = without_folders(warning.text, benchmark.path);
  for (DroppedPlan& dropped : result.dropped_plans) dropped.detail = without_folders(dropped.detail, benchmark.path);
  Params& params = result.params;
  if (params.has("pattern")) params.set("pattern", without_folders(params.text("pattern"), benchmark.path));
}

std::string without_folders(std::string text, const std::string& known) {
  const std::string folder = known.substr(0, known.rfind('/') + 1);
  for (std::size_t at = 0; folder.size() > 1 && (at = text.find(folder, at)) != std::string::npos;)
    text.erase(at, folder.size());
  for (std::size_t at = 0; (at = text.find('/', at)) != std::string::npos; ++at) {
    if (at > 0 && std::string_view(" \n'\"(=:,").find(text[at - 1]) == std::string_view::npos) continue;
    if (std::string_view(text).substr(0, at).ends_with("https:")) continue;
    const std::size_t last = text.rfind('/', text.find_first_of(" \n'\"):,", at));
    if (last > at) text.erase(at, last + 1 - at);
  }
  return text;
}

}  // namespace gpubench::runner
