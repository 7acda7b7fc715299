#include "model/json.hpp"

#include <cmath>

#include "base/text.hpp"
#include "model/json_fields.hpp"

namespace trainsitter {

Json json_of(double number) {
  if (std::isnan(number)) return "nan";
  if (std::isinf(number)) return number > 0 ? "inf" : "-inf";
  return number;
}

Json json_of(const Finding& finding) {
  Json json{
      {"kind", name_of(finding.kind)},       {"severity", name_of(finding.severity)}, {"step", json_of(finding.step)},
      {"message", finding.message},          {"evidence", finding.evidence},          {"advice", finding.advice},
      {"cleared", json_of(finding.cleared)}, {"time", json_of(finding.time)},         {"id", finding.id},
      {"node", json_of(finding.node)}};
  if (finding.from_text) json["from_text"] = true;
  if (finding.from_tensors) json["from_tensors"] = true;
  return json;
}

Json json_of(const Failure& failure) {
  return {{"cause", name_of(failure.cause)},
          {"rank", json_of(failure.rank)},
          {"restart_helps", failure.restart_helps},
          {"message", failure.message},
          {"evidence", failure.evidence},
          {"advice", failure.advice},
          {"node", json_of(failure.node)},
          {"ranks", failure.ranks.empty() && failure.rank ? std::vector{*failure.rank} : failure.ranks}};
}

Json json_of(const Goal& goal) {
  const Position at = goal.best_at.value_or(Position{});
  return {{"name", goal.name},
          {"direction", goal.direction ? Json(name_of(*goal.direction)) : Json{}},
          {"first", json_of(goal.first)},
          {"last", json_of(goal.last)},
          {"best", json_of(goal.best)},
          {"best_step", json_of(at.step())},
          {"best_epoch", json_of(at.epoch)}};
}

Json json_of(const GitState& git) { return {{"commit", git.commit}, {"branch", git.branch}, {"dirty", git.is_dirty}}; }

Json json_of(const Hyperparameters& all) {
  Json object = Json::object();
  for (const auto& [name, value] : all) object[name] = value;
  return object;
}

Json setup_json(const RunSetup& setup) {
  return {
      {"git", json_of(setup.git)}, {"versions", setup.versions}, {"hyperparameters", json_of(setup.hyperparameters)}};
}

Hyperparameters hyperparameters_from(const Json& json) {
  Hyperparameters all;
  if (!json.is_object()) return all;
  for (const auto& [name, value] : json.items())
    all.push_back({printable(name), printable(json_as<std::string>(value).value_or(""))});
  return all;
}

RunSetup setup_from(const Json& json) {
  RunSetup setup{.hyperparameters = hyperparameters_from(member(json, "hyperparameters"))};
  for (const auto& [name, version] : hyperparameters_from(member(json, "versions"))) setup.versions[name] = version;
  if (const Json& git = member(json, "git"); git.is_object())
    setup.git = {text_member(git, "commit"), text_member(git, "branch"), member_as<bool>(git, "dirty").value_or(false)};
  return setup;
}

std::optional<Goal> goal_from(const Json& json) {
  const auto last = member_as<double>(json, "last");
  if (!last) return std::nullopt;
  Goal goal{.name = text_member(json, "name"),
            .direction = member_as<Direction>(json, "direction"),
            .first = member_as<double>(json, "first").value_or(*last),
            .last = *last,
            .best = member_as<double>(json, "best")};
  const auto step = member_as<std::int64_t>(json, "best_step");
  const auto epoch = member_as<double>(json, "best_epoch");
  if (step || epoch) goal.best_at = {.index = step.value_or(0), .is_step = step.has_value(), .epoch = epoch};
  return goal;
}

Json json_of(const Progress& progress) {
  const Position position = progress.position.value_or(Position{});
  return {{"step", json_of(position.step())},
          {"total_steps", json_of(position.total_steps)},
          {"epoch", json_of(position.epoch)},
          {"total_epochs", json_of(position.total_epochs)},
          {"percent", json_of(progress.percent())},
          {"goal", progress.goal ? json_of(*progress.goal) : Json{}},
          {"loss", json_of(progress.loss)},
          {"first_loss", json_of(progress.first_loss)},
          {"best_loss", json_of(progress.best_loss)},
          {"loss_points", progress.loss_points},
          {"loss_field", progress.loss_choice.field.empty() ? Json{} : Json(progress.loss_choice.field)},
          {"grad_norm", json_of(progress.grad_norm)},
          {"seconds_per_step", position.is_step ? json_of(progress.step_time) : Json{}},
          {"eta_seconds", json_of(progress.eta)},
          {"finished", progress.finished}};
}

Json json_of(const CheckpointReport& checkpoint) {
  return {{"path", checkpoint.path},      {"step", json_of(checkpoint.step)}, {"state", name_of(checkpoint.state)},
          {"reason", checkpoint.reason},  {"good", checkpoint.good},          {"bytes", checkpoint.bytes},
          {"remarks", checkpoint.remarks}};
}

std::vector<std::string> strings_in(const Json& array) {
  std::vector<std::string> strings;
  for (const Json& element : array) {
    if (element.is_string()) strings.push_back(element);
  }
  return strings;
}

std::map<std::string, std::int64_t> counts_in(const Json& object) {
  std::map<std::string, std::int64_t> counts;
  if (!object.is_object()) return counts;
  for (const auto& [key, value] : object.items()) {
    if (const auto count = json_as<std::int64_t>(value)) counts[key] = *count;
  }
  return counts;
}

std::map<std::string, std::string> string_members_of(const Json& object) {
  std::map<std::string, std::string> members;
  for (const auto& [key, value] : object.items()) {
    if (value.is_string()) members[key] = value;
  }
  return members;
}

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json parse_object(std::string_view text) {
  if (text.empty()) return {};
  // Copying and printing recurse, so deeper values are dropped.
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) { return depth <= 32; };
  Json json = Json::parse(text, shallow, false);
  return json.is_object() ? json : Json{};
}

const Json& member(const Json& object, std::string_view key) {
  static const Json missing;
  const auto found = object.find(std::string{key});
  return found == object.end() ? missing : *found;
}

std::string text_member(const Json& object, std::string_view key) {
  return printable(member_as<std::string>(object, key).value_or(""), 4096);
}

std::optional<Finding> finding_from(const Json& json) {
  const auto kind = member_as<FindingKind>(json, "kind");
  const auto severity = member_as<Severity>(json, "severity");
  if (!kind || !severity) return std::nullopt;

  return Finding{.kind = *kind,
                 .severity = *severity,
                 .step = member_as<std::int64_t>(json, "step"),
                 .message = text_member(json, "message"),
                 .evidence = text_member(json, "evidence"),
                 .advice = text_member(json, "advice"),
                 .cleared = fields_from<std::optional<std::string>>(member(json, "cleared")),
                 .time = member_as<Time>(json, "time"),
                 .id = member_as<std::int64_t>(json, "id").value_or(0),
                 .node = fields_from<std::optional<std::string>>(member(json, "node")),
                 .from_text = member_as<bool>(json, "from_text").value_or(false),
                 .from_tensors = member_as<bool>(json, "from_tensors").value_or(false)};
}

std::optional<Failure> failure_from(const Json& json) {
  if (!json.is_object()) return std::nullopt;
  return Failure{.cause = member_as<Cause>(json, "cause").value_or(Cause::unknown),
                 .rank = member_as<int>(json, "rank"),
                 .restart_helps = member_as<bool>(json, "restart_helps").value_or(false),
                 .message = text_member(json, "message"),
                 .evidence = text_member(json, "evidence"),
                 .advice = text_member(json, "advice"),
                 .node = fields_from<std::optional<std::string>>(member(json, "node")),
                 .ranks = fields_from<std::vector<int>>(member(json, "ranks"))};
}

}  // namespace trainsitter
