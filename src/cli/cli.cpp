#include "cli/cli.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>

#include "cli/command.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/build_info.hpp"
#include "suite/values.hpp"

namespace gpubench::cli {
namespace {

std::string key_of(const Option& option) { return io::split(option.names, ',').back(); }

void declare(CLI::App& parser, const Option& option) {
  if (option.names.starts_with('-') && option.value.empty()) {
    parser.add_flag(option.names)->description(option.help)->disable_flag_override();
    return;
  }
  std::string help = option.help;
  if (!option.choices.empty())
    help += fmt::format(": {} (default {})", io::joined(option.choices), option.choices.front());
  CLI::Option* added = parser.add_option(option.names)->description(help)->type_name(option.value);
  added->required(option.required);
  if (!option.many) return;
  added->take_all();
  if (!option.names.starts_with('-')) added->expected(1, -1)->allow_extra_args();
}

void declare(CLI::App& app, const Command& command) {
  CLI::App* parser = app.add_subcommand(command.name, command.summary)->allow_extras();
  if (command.summary.empty()) parser->group("");
  for (const Option& option : command.options) declare(*parser, option);
  parser->add_flag("-q,--quiet")->description("Log only warnings and errors");
  parser->add_flag("-v,--verbose")->description("Log details too");
}

std::string chosen(const Option& option, const std::string& typed) {
  const auto found = std::ranges::find(option.choices, io::loose_name(typed), io::loose_name);
  if (found != option.choices.end()) return *found;
  for (const std::string& choice : option.choices) {
    if (std::ranges::count(suite::aliases_of(choice), io::loose_name(typed), io::loose_name) > 0) return choice;
  }
  throw BadInput(fmt::format("{} cannot be '{}'; {}", key_of(option), typed, io::suggestion(typed, option.choices)));
}

void refuse_extras(const CLI::App& parser, const Command& command) {
  for (const std::string& extra : parser.remaining()) {
    if (extra == "--") continue;
    if (!extra.starts_with('-')) throw BadInput(fmt::format("'{}' takes no argument '{}'", command.name, extra));
    std::vector<std::string> names;
    for (const Option& option : command.options) {
      if (option.names.starts_with('-')) names.push_back(key_of(option));
    }
    throw BadInput(fmt::format("'{}' has no option '{}'; {}", command.name, extra, io::suggestion(extra, names)));
  }
}

int execute(const CLI::App& parser, const Command& command, const Platform& platform) {
  refuse_extras(parser, command);
  Arguments arguments;
  for (const Option& option : command.options) {
    std::vector<std::string> values = parser.get_option(key_of(option))->results();
    if (!option.choices.empty()) values = {values.empty() ? option.choices.front() : chosen(option, values.back())};
    arguments.values[key_of(option)] = std::move(values);
  }
  if (parser.count("--quiet") > 0) io::set_verbosity(io::Verbosity::quiet);
  if (parser.count("--verbose") > 0) io::set_verbosity(io::Verbosity::verbose);
  return command.action(arguments, platform);
}

// The examples are no footer, since newer CLI11 would break those into lines that cannot be pasted.
void print_help(const CLI::App& app, const std::vector<Command>& all) {
  std::vector<std::string> examples = {"gpubench run quick -o mine.json", "gpubench run --help"};
  for (const Command& command : all) {
    if (app.got_subcommand(command.name)) examples = command.examples;
  }
  const std::string help = app.help();
  io::print(fmt::format("{}\n\nExamples:\n  {}\n", help.substr(0, help.find_last_not_of('\n') + 1),
                        io::joined(examples, "\n  ")));
}

int parse_and_execute(int argc, char** argv, const Platform& platform) {
  const std::vector<Command> all = commands();
  CLI::App app("How fast is this GPU, is that normal, and if not, why?", "gpubench");
  app.set_version_flag("--version", results::version_text());
  app.require_subcommand(0, 1)->allow_extras();
  std::vector<std::string> names;
  for (const Command& command : all) {
    declare(app, command);
    if (!command.summary.empty()) names.push_back(command.name);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    print_help(app, all);
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw BadInput(fmt::format("{}; see --help", error.what()));
  }
  if (const std::vector<std::string> extras = app.remaining(); !extras.empty()) {
    throw BadInput(fmt::format("'{}' is not a command; {}", extras.front(), io::suggestion(extras.front(), names)));
  }
  for (const Command& command : all) {
    if (app.got_subcommand(command.name)) return execute(*app.get_subcommand(command.name), command, platform);
  }
  print_help(app, all);
  return kExitBadInput;
}

}  // namespace

int exit_status_of(const std::function<int()>& action) {
  try {
    return action();
  } catch (const BadInput& error) {
    io::log_error(error.what());
    return kExitBadInput;
  } catch (const UnusableDevice& error) {
    io::log_error(error.what());
    return kExitNoDevice;
  } catch (const io::Interrupted&) {
    return kExitInterrupted;
  } catch (const std::exception& error) {
    io::log_error(error.what());
    return kExitFailure;
  }
}

int run_cli(int argc, char** argv, const Platform& platform) {
  // A closed pipe or a file size limit must fail one write, not end a run with its results unsaved.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return exit_status_of([&] { return parse_and_execute(argc, argv, platform); });
}

}  // namespace gpubench::cli
