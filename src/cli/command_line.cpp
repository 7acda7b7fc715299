#include "cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <deque>

#include "base/units.hpp"
#include "cli/options.hpp"
#include "model/version.hpp"

namespace trainsitter {
namespace {

constexpr std::string_view rest_of_line = "COMMAND...";

struct Parser {
  const Command* command = nullptr;
  CLI::App* app = nullptr;
  std::vector<std::pair<const Option*, CLI::Option*>> options;
  std::vector<CLI::Option*> positionals;
  CLI::Option* config = nullptr;
};

void add_option(Parser& parser, const Option& option) {
  const std::string flags =
      fmt::format("{}--{}", option.letter != '\0' ? fmt::format("-{},", option.letter) : "", option.name);
  const std::string help{option.help};
  CLI::Option* const added = option.is_switch()
                                 ? parser.app->add_flag(flags, help)
                                 : parser.app->add_option(flags, help)->type_name(std::string{option.value_name});
  added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->allow_extra_args(false);
  added->group(heading_of(*parser.command, option));
  parser.options.emplace_back(&option, added);
}

void add_positionals(Parser& parser) {
  if (parser.command->arguments == rest_of_line) return;
  for (const std::string_view argument : split_at_spaces(parser.command->arguments)) {
    std::string name{argument};
    std::erase_if(name, [](char c) { return !is_letter(c); });
    CLI::Option* const added = parser.app->add_option(name)->required(!argument.starts_with('['));
    if (argument.contains("..."))
      added->expected(1, -1)->allow_extra_args()->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    parser.positionals.push_back(added);
  }
}

class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(std::string usage) : usage_{std::move(usage)} { column_width(34); }
  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return "Usage: " + usage_ + "\n";
  }
  std::string make_positionals(const CLI::App* /*app*/) const override { return ""; }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_name().empty() ? "" : " " + option->get_type_name();
  }

 private:
  std::string usage_;
};

CLI::App* group_for(CLI::App& root, const std::string& name) {
  const auto known = root.get_subcommands([&](const CLI::App* app) { return app->get_name() == name; });
  if (!known.empty()) return known.front();
  std::vector<std::string> members;
  for (const Command& command : all_commands()) {
    if (command.name.starts_with(name + " ")) members.emplace_back(command.name.substr(name.size() + 1));
  }
  CLI::App* const group = root.add_subcommand(name, fmt::format("{}: {}", group_summary(name), join(members, ", ")));
  return group->require_subcommand(1)->footer("")->formatter(
      std::make_shared<HelpFormatter>("trainsitter " + name + " COMMAND [OPTIONS]"));
}

Parser add_command(CLI::App& root, const Command& command) {
  const auto words = split(command.name, ' ');
  CLI::App* const parent = words.size() > 1 ? group_for(root, std::string{words[0]}) : &root;
  Parser parser{&command, parent->add_subcommand(std::string{words.back()}, std::string{command.summary})};
  const char* const dashes = command.arguments == rest_of_line ? "-- " : "";
  parser.app->formatter(std::make_shared<HelpFormatter>(
      fmt::format("trainsitter {} [OPTIONS] {}{}", command.name, dashes, command.arguments)));
  // Groups are shown in the order of their first options.
  const bool has_groups = command.options.starts_with('[');
  if (has_groups) parser.app->set_help_flag();
  parser.app->footer(fmt::format("Example:\n  {}", command.example));
  for (const Option* option : options_of(command)) add_option(parser, *option);
  parser.config =
      parser.app->add_option("--config", "The settings file (default: trainsitter.toml)")->type_name("FILE");
  if (has_groups) {
    parser.config->group("Other options");
    parser.app->set_help_flag("-h,--help", "Print this help message and exit")->group("Other options");
  }
  add_positionals(parser);
  return parser;
}

// --wait and --burn may stand alone. A bare number after --wait is a count of GPUs for `pick`.
bool has_optional_value(const std::vector<std::string>& words, std::vector<std::string>::iterator word) {
  return is_one_of(*word, {"--wait", "--burn"}) && word + 1 != words.end() && parse_duration(word[1]) &&
         (words[0] != "pick" || is_letter(word[1].back()));
}

// The job's words are cut off before parsing, so that none can be taken for ours.
std::vector<std::string> take_job_words(std::vector<std::string>& words) {
  const auto commands = all_commands();
  const auto command = words.empty() ? commands.end() : std::ranges::find(commands, words[0], &Command::name);
  const bool adds_words = command != commands.end() && command->name == "resume";
  if (command == commands.end() || (command->arguments != rest_of_line && !adds_words)) return {};
  auto at = adds_words ? std::ranges::find(words, "--") : words.begin() + 1;
  while (at != words.end() && at->starts_with('-') && *at != "--") {
    const Option* const option = at->starts_with("--") ? find_option(at->substr(2)) : nullptr;
    const bool takes_value =
        *at == "--config" || has_optional_value(words, at) || (option != nullptr && !option->is_switch());
    at += takes_value && at + 1 != words.end() ? 2 : 1;
  }
  std::vector<std::string> job(at != words.end() && *at == "--" ? at + 1 : at, words.end());
  words.erase(at, words.end());
  return job;
}

// The value of --resume-args begins with dashes, and would be taken for an option.
void attach_values(std::vector<std::string>& words) {
  for (auto word = words.begin(); word != words.end() && word + 1 != words.end(); ++word) {
    if (*word != "--resume-args" && !has_optional_value(words, word)) continue;
    *word += "=" + word[1];
    word = words.erase(word + 1) - 1;
  }
}

std::string explain_unexpected(const CLI::App& root, const std::deque<Parser>& parsers) {
  const auto parser = std::ranges::find_if(parsers, [](const Parser& p) { return p.app->parsed(); });
  std::vector<std::string> known;
  if (parser == parsers.end()) {
    for (const Command& command : all_commands())
      known.emplace_back(split(command.name, ' ')[root.get_subcommands().empty() ? 0 : command.name.contains(' ')]);
  } else {
    for (const auto& [option, added] : parser->options) known.push_back(fmt::format("--{}", option->name));
  }
  const std::string word = root.remaining(true).front();
  const char* const kind =
      word.starts_with('-') ? "unknown option" : (parser == parsers.end() ? "unknown command" : "unexpected argument");
  const auto nearest = nearest_spelling(word.substr(0, word.find('=')), known);
  return fmt::format("{} '{}'{}", kind, printable(word.substr(0, word.find('='))),
                     nearest ? fmt::format("; did you mean '{}'?", *nearest) : " (see --help)");
}

ParsedCommand collect(const Parser& parser) {
  ParsedCommand parsed{.command = parser.command};
  for (const auto& [option, added] : parser.options) {
    if (added->count() > 0)
      parsed.flags[std::string{option->name}] =
          option->repeats ? join(added->results(), "\n") : added->results().back();
  }
  for (const CLI::Option* positional : parser.positionals) {
    parsed.arguments.insert(parsed.arguments.end(), positional->results().begin(), positional->results().end());
  }
  if (parser.config->count() > 0) parsed.config = parser.config->results().back();
  return parsed;
}

}  // namespace

Result<std::variant<ParsedCommand, Answer>> parse_command_line(std::vector<std::string> words) {
  CLI::App root{"Looks after a training run, with no change to its code.", "trainsitter"};
  root.set_version_flag("--version", fmt::format("trainsitter {}", program_version));
  root.formatter(std::make_shared<HelpFormatter>("trainsitter COMMAND [OPTIONS]"));
  root.require_subcommand(0, 1)->group("Commands");
  root.footer(fmt::format("Exit status: {}", exit_status_help));
  std::deque<Parser> parsers;
  for (const Command& command : all_commands()) parsers.push_back(add_command(root, command));

  std::vector<std::string> job = take_job_words(words);
  attach_values(words);
  std::ranges::reverse(words);
  try {
    root.parse(words);
  } catch (const CLI::CallForHelp&) {
    return Answer{root.help()};
  } catch (const CLI::CallForVersion& version) {
    return Answer{std::string{version.what()} + "\n"};
  } catch (const CLI::ParseError& error) {
    if (!root.remaining(true).empty()) return fail("{}", explain_unexpected(root, parsers));
    return fail("{} (see --help)", printable(error.what()));
  }

  const auto parser = std::ranges::find_if(parsers, [](const Parser& p) { return p.app->parsed(); });
  if (parser == parsers.end()) return fail("no command was given (see --help)");
  ParsedCommand parsed = collect(*parser);
  if (parsed.command->arguments == rest_of_line) {
    if (job.empty()) return fail("there is no job to run; try: {}", parsed.command->example);
    parsed.arguments = std::move(job);
  } else {
    parsed.added = std::move(job);
  }
  return parsed;
}

}  // namespace trainsitter
