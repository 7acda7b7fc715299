#include "judge/failure/signature_file.hpp"

#include <fmt/ranges.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include "base/text.hpp"
#include "signatures_text.hpp"

namespace trainsitter {
namespace {

// Reads the fields of one table, and keeps the first thing that is wrong with them.
class Fields {
 public:
  Fields(const toml::table& table, std::optional<Error>& error) : table_{table}, error_{error} {}

  void reject(std::string_view key, std::string_view why) {
    const toml::node* const node = table_.get(key);
    const auto line = (node != nullptr ? node->source() : table_.source()).begin.line;
    if (!error_) error_ = Error{fmt::format("line {}: '{}': {}", line, printable(key), why)};
  }

  void allow_only(std::initializer_list<std::string_view> keys) {
    for (const auto& [key, node] : table_) {
      if (is_one_of(key.str(), keys)) continue;
      reject(key.str(), fmt::format("it is not one of {} (settings stand above the first signature)",
                                    fmt::join(keys.begin(), keys.end(), ", ")));
    }
  }

  template <typename Value>
  std::optional<Value> value(std::string_view key, std::string_view kind) {
    const auto found = table_[key].value_exact<Value>();
    if (!found && table_.contains(key)) reject(key, fmt::format("it must be {}", kind));
    return found;
  }
  std::optional<bool> flag(std::string_view key) { return value<bool>(key, "true or false"); }
  std::string text(std::string_view key) { return printable(value<std::string>(key, "a string").value_or(""), 1000); }

  std::vector<std::string> texts(std::string_view key) {
    std::vector<std::string> all;
    if (const auto* list = table_[key].as_array(); list != nullptr && list->is_homogeneous<std::string>()) {
      for (const toml::node& one : *list) all.push_back(one.as_string()->get());
    } else if (const auto one = value<std::string>(key, "a string, or a list of them")) {
      all.push_back(*one);
    }
    return all;
  }

  template <typename Enum>
  std::optional<Enum> choice(std::string_view key) {
    const auto name = value<std::string>(key, "a string");
    return name ? named<Enum>(key, *name) : std::nullopt;
  }

  Contexts contexts(std::string_view key) {
    Contexts all;
    for (const std::string& name : texts(key)) {
      if (const auto context = named<Context>(key, name)) all.add(*context);
    }
    return all;
  }

  // A list of patterns stands for any of them.
  std::string pattern() {
    const std::vector<std::string> all = texts("pattern");
    if (all.empty()) reject("pattern", "a signature needs one");
    return all.size() == 1 ? all[0] : "(?:" + join(all, ")|(?:") + ")";
  }

  std::vector<Fields> tables(std::string_view key) {
    std::vector<Fields> all;
    if (table_[key].is_array_of_tables()) {
      for (const toml::node& one : *table_[key].as_array()) all.emplace_back(*one.as_table(), error_);
    } else if (table_.contains(key)) {
      reject(key, "each one is a table whose heading has two pairs of brackets");
    }
    return all;
  }

 private:
  template <typename Enum>
  std::optional<Enum> named(std::string_view key, const std::string& name) {
    const auto found = from_name<Enum>(name);
    if (!found)
      reject(key, fmt::format("'{}' is not one of {}", printable(name), fmt::join(EnumNames<Enum>::names, ", ")));
    return found;
  }

  const toml::table& table_;
  std::optional<Error>& error_;
};

SignatureCase case_from(Fields& fields) {
  SignatureCase one{fields.contexts("when"), fields.choice<Cause>("cause"), fields.flag("restart_helps"),
                    fields.text("message"), fields.text("advice")};
  if (one.cause == Cause::not_resuming || one.cause == Cause::finding)
    fields.reject("cause", "that one is only for a job that trainsitter has stopped");
  return one;
}

void read_finding(Fields& fields, Signature& signature) {
  using enum FindingKind;
  fields.allow_only({"pattern", "example", "finding", "message", "advice", "times", "every_step", "when", "unless"});
  if (!contains(std::array{cpu_fallback, stall, not_learning}, *signature.finding))
    fields.reject("finding", "a line can show only cpu_fallback, stall or not_learning");
  signature.times = fields.value<std::int64_t>("times", "a whole number").value_or(1);
  if (signature.times < 1) fields.reject("times", "it must be at least 1");
  signature.every_step = fields.flag("every_step").value_or(false);
  signature.unless = fields.contexts("unless");
}

void read_failure(Fields& fields, Signature& signature) {
  fields.allow_only(
      {"pattern", "example", "cause", "proof", "message", "advice", "restart_helps", "is_report", "case"});
  signature.proof = fields.choice<Proof>("proof").value_or(Proof::cause);
  signature.is_report = fields.flag("is_report").value_or(false);
  if (tells_of_failure(signature.proof) != signature.usual.cause.has_value()) {
    fields.reject("cause", signature.usual.cause ? "a line with that proof tells of no failure"
                                                 : "a signature needs one, or a finding, or a proof such as harmless");
  }
  for (Fields& of_case : fields.tables("case")) {
    of_case.allow_only({"when", "cause", "message", "advice", "restart_helps"});
    signature.cases.push_back(case_from(of_case));
    if (signature.cases.back().when.empty()) of_case.reject("when", "a case needs one");
  }
}

Signature signature_from(Fields& fields) {
  Signature signature{.examples = fields.texts("example"),
                      .usual = case_from(fields),
                      .finding = fields.choice<FindingKind>("finding")};
  signature.finding ? read_finding(fields, signature) : read_failure(fields, signature);
  signature.pattern = fields.pattern();
  return signature;
}

RE2::Options quiet_options() {
  RE2::Options options{RE2::Latin1};
  options.set_log_errors(false);
  return options;
}

// Too slow to do at each start for the built-in ones, which a test checks.
void check_pattern(Fields& fields, const Signature& signature) {
  for (const std::string& part : fields.texts("pattern")) {
    const RE2 pattern{part, quiet_options()};
    if (!pattern.ok()) return fields.reject("pattern", printable(pattern.error()));
    if (RE2::PartialMatch("", pattern)) return fields.reject("pattern", "it matches an empty line");
  }
  const RE2 pattern{signature.pattern, quiet_options()};
  constexpr int largest_program = 5000;
  if (!pattern.ok() || pattern.ProgramSize() > largest_program) return fields.reject("pattern", "it is too large");
  for (const std::string& example : signature.examples) {
    if (!RE2::PartialMatch(example, pattern)) fields.reject("example", "the pattern does not match it");
  }
}

}  // namespace

Result<std::vector<Signature>> parse_signatures(std::string_view document) {
  toml::table table;
  try {
    table = toml::parse(document);
  } catch (const toml::parse_error& error) {
    return fail("line {}: {}", error.source().begin.line, printable(error.description()));
  }
  std::optional<Error> error;
  std::vector<Signature> signatures;
  for (Fields& fields : Fields{table, error}.tables("signature")) {
    signatures.push_back(signature_from(fields));
    check_pattern(fields, signatures.back());
    if (constexpr std::size_t most = 200; signatures.size() > most)
      fields.reject("signature", fmt::format("there may be at most {}", most));
    if (error) break;
  }
  if (error) return std::unexpected(*error);
  return signatures;
}

const SignatureFile& built_in_signatures() {
  static const SignatureFile file = [] {
    const toml::table table = toml::parse(signatures_text);
    std::optional<Error> error;
    Fields top{table, error};
    SignatureFile parsed;
    for (Fields& fields : top.tables("signature")) parsed.signatures.push_back(signature_from(fields));
    for (Fields& fields : top.tables("context")) {
      parsed.clues.push_back({fields.choice<Context>("name").value(),
                              fields.choice<ContextClue::Scope>("scope").value(), fields.pattern(),
                              fields.texts("example")});
    }
    if (error) throw std::logic_error{"signatures.toml, " + error->message};
    return parsed;
  }();
  return file;
}

}  // namespace trainsitter
