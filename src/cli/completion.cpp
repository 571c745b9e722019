// `gpubench completion SHELL`, and `gpubench complete`, which the scripts that it prints call.
#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/suggestions.hpp"
#include "gpubench/configs.hpp"
#include "io/files.hpp"

namespace gpubench::cli {
namespace {

constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20;

int print_script(const Arguments& arguments, const Platform& /*platform*/) {
  for (const ConfigFile& file : config_files()) {
    if (file.folder == "completion" && file.name == arguments.text("SHELL")) io::print(file.text);
  }
  return kExitSuccess;
}

// Reads the line up to the cursor. Prints each word with a tab and its help, then ":files" if a path would do.
int print_suggestions(const Arguments& /*arguments*/, const Platform& /*platform*/) {
  const Suggestions found = suggest(io::read_text_file("-", kMaxLineBytes), commands());
  std::string text;
  for (const auto& [word, help] : found.words) text += fmt::format("{}{}{}\n", word, help.empty() ? "" : "\t", help);
  io::print(found.files ? text + ":files\n" : text);
  return kExitSuccess;
}

}  // namespace

Command completion_command() {
  return {.name = "completion",
          .summary = "Print the script that lets a shell complete gpubench's commands",
          .examples = {"gpubench completion bash > ~/.local/share/bash-completion/completions/gpubench",
                       "gpubench completion fish > ~/.config/fish/completions/gpubench.fish"},
          .options = {{.names = "SHELL", .help = "The shell", .choices = {"bash", "zsh", "fish"}}},
          .action = print_script};
}

Command complete_command() { return {.name = "complete", .action = print_suggestions}; }

}  // namespace gpubench::cli
