#include "cli/setting_sources.hpp"

#include <toml++/toml.h>

#include <sstream>

#include "base/utf8_converter.hpp"
#include "cli/options.hpp"
#include "host/environment.hpp"
#include "judge/failure/signature_file.hpp"

namespace trainsitter {
namespace {

constexpr std::string_view variable_prefix = "TRAINSITTER_";

std::string option_name_of(std::string_view key) {
  std::string name = lowercase(trim(key));
  std::ranges::replace(name, '_', '-');
  return name;
}

// Says what is wrong, if `name` is not a setting that can be kept.
Result<const Option*> lasting_option(const std::string& name) {
  const Option* const option = find_option(name);
  if (option != nullptr && option->scope == Option::Scope::file_only)
    return fail("'{}' can only be given in the settings file", name);
  if (option != nullptr && option->scope != Option::Scope::flag_only) return option;
  if (option != nullptr) return fail("'{}' can only be given as a flag", name);
  std::vector<std::string> names;
  for (const Option& known : all_options()) names.emplace_back(known.name);
  const auto nearest = nearest_spelling(name, names);
  return fail("unknown setting{}", nearest ? fmt::format("; did you mean '{}'?", *nearest) : "");
}

Result<> check_value(const Option& option, std::string_view value) {
  Settings scratch;
  return option.apply(scratch, value);
}

Result<std::string> text_of(const std::string& name, const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  if (const auto* list = node.as_array(); list != nullptr && list->is_homogeneous<std::string>()) {
    std::vector<std::string> words;
    for (const toml::node& word : *list) words.push_back(word.as_string()->get());
    return join(words, find_option(name)->repeats ? "\n" : " ");
  }
  return fail("the value must be a string, a number, true or false");
}

Result<std::string> checked_value(const std::string& name, const toml::node& node) {
  const auto option = lasting_option(name);
  if (!option) return std::unexpected(option.error());
  auto text = text_of(name, node);
  if (!text) return text;
  if (const auto valid = check_value(**option, *text); !valid) return std::unexpected(valid.error());
  return text;
}

// As a document of their own, since the rest of the file may hold secrets and these are kept with a run.
std::string signatures_in(const toml::table& table) {
  std::ostringstream text;
  text << toml::table{{"signature", *table["signature"].as_array()}};
  return text.str();
}

Result<> add_variables(GatheredValues& gathered) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text{*entry};
    const std::string_view variable = text.substr(0, text.find('='));
    const std::string_view value = text.substr(std::min(text.size(), variable.size() + 1));
    if (!variable.starts_with(variable_prefix) || value.empty()) continue;
    const std::string name = option_name_of(variable.substr(variable_prefix.size()));
    // What we tell a job, which may call us in turn.
    if (is_one_of(name, {"config", "run-dir", "node-dir", "checkpoint", "picked", "attempt", "added-words", "tracer"}))
      continue;
    // Only a warning, since one environment serves many versions.
    const auto option = lasting_option(name);
    if (!option) {
      gathered.warnings.push_back(fmt::format("{} is ignored: {}", printable(variable), option.error().message));
      continue;
    }
    if (const auto valid = check_value(**option, value); !valid) return fail("{}: {}", variable, valid.error().message);
    gathered.values[name] = value;
  }
  return {};
}

}  // namespace

Result<SettingValues> parse_settings_file(std::string_view text, const Path& path) {
  auto utf16 = Utf8Converter::for_marked(text);
  const std::string document = utf16 ? utf16->convert(text) : std::string{text};
  toml::table table;
  try {
    table = toml::parse(document);
  } catch (const toml::parse_error& error) {
    return fail("{}, line {}: {}", path.native(), error.source().begin.line, printable(error.description()));
  }
  SettingValues values;
  for (const auto& [key, node] : table) {
    if (key.str() == "signature") {
      if (const auto valid = parse_signatures(document); !valid)
        return fail("{}, {}", path.native(), valid.error().message);
      values["signature"] = signatures_in(table);
      continue;
    }
    const std::string name = option_name_of(key.str());
    const auto value = checked_value(name, node);
    if (!value) {
      const char* const hint = node.is_table() ? " (settings stand at the top of the file, in no section)" : "";
      return fail("{}, line {}: '{}': {}{}", path.native(), key.source().begin.line, printable(key.str()),
                  value.error().message, hint);
    }
    values[name] = *value;
  }
  return values;
}

Result<GatheredValues> gather_values(const SettingValues& flags, const std::optional<Path>& config) {
  const std::string named = own_variable("TRAINSITTER_CONFIG").value_or("");
  const bool is_named = !named.empty();
  const Path path = config.value_or(is_named ? named : "trainsitter.toml");
  GatheredValues gathered;
  if (config || is_named || is_present(path)) {
    constexpr std::size_t largest = 1 << 20;
    const auto text = read_file(path, largest);
    if (!text) return std::unexpected(text.error());
    const auto values = parse_settings_file(*text, path);
    if (!values) return std::unexpected(values.error());
    gathered.values = *values;
  }
  if (const auto added = add_variables(gathered); !added) return std::unexpected(added.error());
  for (const auto& [name, value] : flags) gathered.values[name] = value;
  return gathered;
}

}  // namespace trainsitter
