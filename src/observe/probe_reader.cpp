#include "observe/probe_reader.hpp"

#include <cmath>
#include <ranges>

#include "base/text.hpp"
#include "observe/tensor_facts.hpp"
#include "store/probe_files.hpp"

namespace trainsitter {
namespace {

bool is_set(const Json& fact, std::string_view key) { return member_as<bool>(fact, key).value_or(false); }
std::string exact(const Json& fact, std::string_view key) { return member_as<std::string>(fact, key).value_or(""); }

std::optional<std::int64_t> count_in(const Json& fact, std::string_view key) {
  const auto count = member_as<std::int64_t>(fact, key);
  return count >= 0 && count < std::int64_t{1} << 50 ? count : std::nullopt;
}

// As Python would write it, which the readers of logs know.
std::string line_of(const Json& values, std::optional<std::int64_t> step) {
  std::string line = step ? fmt::format(R"("step": {})", *step) : "";
  for (const auto& [name, text] : values.items()) {
    const auto value = json_as<double>(text);
    if (!value || (step && name == "step")) continue;
    const std::string number =
        std::isfinite(*value) ? fmt::to_string(*value) : (std::isnan(*value) ? "NaN" : "Infinity");
    line += fmt::format("{}{}: {}", line.empty() ? "" : ", ", to_text(name), number);
  }
  return "{" + line + "}\n";
}

}  // namespace

ProbeReader::ProbeReader(const Path& run_folder, std::function<void(const ProbeRecord&)> on_record)
    : folder_{probe_facts_in(run_folder)}, on_record_{std::move(on_record)} {}

void ProbeReader::begin_attempt(int attempt) {
  if (attempt <= attempt_) return;
  attempt_ = attempt;
  processes_.clear();
  lead_ = nullptr;
  facts_ = {};
  has_reached_total_ = false;
  loop_end_ = LoopEnd::none;
  loop_ended_.reset();
  exception_.reset();
  looks_ = {};
  saves_awaited_.clear();
  for (auto& [path, save] : saves_) save.is_open = false;
}

void ProbeReader::poll(std::optional<Time> now) {
  std::map<int, std::vector<std::string>> by_attempt;
  for (const auto& entry : list_folder_or_nothing(folder_)) {
    std::string name = entry.path().filename();
    const int attempt = parse_integer<int>(std::string_view{name}.substr(0, name.find('-'))).value_or(-1);
    if (attempt >= attempt_) by_attempt[attempt].push_back(std::move(name));
  }
  for (const auto& [attempt, names] : by_attempt) {
    // The front's word on a new attempt comes first.
    if (now && attempt > attempt_) break;
    begin_attempt(attempt);
    for (const std::string& name : names) processes_.try_emplace(name);
    // The ranks of a large job take turns, except while they are to answer.
    int turns = facts_.order.id != 0 && !facts_.order.is_answered ? std::numeric_limits<int>::max() : 64;
    const std::string after = std::exchange(last_in_turn_, {});
    for (auto& [name, process] : processes_) {
      const bool has_turn = name > after && turns > 0;
      if (has_turn && --turns == 0) last_in_turn_ = name;
      if (has_turn || process.rank <= 0 || !now) read(name, process, now);
    }
  }
}

void ProbeReader::read(const std::string& name, Process& process, std::optional<Time> now) {
  std::string text;
  const auto take_lines = [&](std::string_view piece) {
    text += piece;
    const std::size_t whole = text.rfind('\n') + 1;
    std::vector<Json> facts;
    const auto own_time = [](const Json& fact) { return member_as<Time>(fact, "time").value_or(Time{}); };
    for (const std::string_view line : split(std::string_view{text}.substr(0, whole), '\n')) {
      if (facts.emplace_back(parse_object(line)).is_null()) facts.pop_back();
    }
    // Its clock is another, and no fact can have been read before it was written.
    if (!facts.empty())
      process.clock_offset = std::min(process.clock_offset, now.value_or(steady_now()) - own_time(facts.back()));
    for (const Json& fact : facts) {
      process.rank = member_as<int>(fact, "rank").value_or(0);
      const Time time = own_time(fact) + process.clock_offset;
      const std::string kind = exact(fact, "fact");
      if (add_tensor_fact(looks_, fact, name)) continue;
      kind == "step" || kind == "values" ? take_record(fact, process, now ? std::optional{time} : std::nullopt)
                                         : take(fact, process, time);
    }
    process.bytes_read += whole;
    text.erase(0, whole);
  };
  std::ignore = read_in_pieces(folder_ / name, take_lines, process.bytes_read);
}

void ProbeReader::take_record(const Json& fact, Process& process, std::optional<Time> time) {
  // A sweep's processes, or an evaluator, may each think itself rank 0.
  process.last_heard = steady_now();
  if (process.rank != 0 ||
      (lead_ != nullptr && process.last_heard - lead_->last_heard < Seconds{30} && lead_ != &process))
    return;
  lead_ = &process;
  if (time) time = last_time_ = std::max(last_time_, *time);
  const Json& values = member(fact, "values");
  const ProbeRecord record{values.is_object() ? exact(fact, "source") != "backward" : framework_leads_, time,
                           count_in(fact, "step"), count_in(fact, "total"),
                           values.is_object() ? line_of(values, count_in(fact, "step")) : ""};
  if (!values.is_object()) has_reached_total_ = record.total && record.step >= record.total;
  if (record.step || values.is_object()) on_record_(record);
}

void ProbeReader::take(const Json& fact, Process& process, Time time) {
  const std::string kind = exact(fact, "fact");
  if (kind == "loop") return take_loop(fact, process, time);
  if (kind == "saving" || kind == "saved") return take_save(fact, process, time);
  if (kind == "promise" || kind == "answer") return take_reply(fact, process);
  if (kind == "phase") process.phase = text_member(fact, "phase");
  facts_.has_sigterm |= kind == "sigterm";
  facts_.handles_sigterm |= kind == "handler";
  if (kind == "end") {
    process.takes_orders = false;
    process.phase.clear();
    if (process.rank == 0 && (lead_ == nullptr || lead_ == &process)) {
      lead_ = nullptr;
      loop_ended_ = time;
      if (is_set(fact, "done")) loop_end_ = LoopEnd::announced;
    }
  } else if (kind == "starts_over") {
    facts_.starts_over_at = text_member(fact, "path");
    facts_.resume_args = text_member(fact, "resume_args");
  } else if (kind == "exception" && !exception_) {
    exception_.emplace(exact(fact, "text"), process.rank);
  } else if (kind == "remark" && process.rank == 0 && remarks_.insert(exact(fact, "text")).second) {
    notes_.push_back({"trouble", printable(exact(fact, "text"), 1000)});
  } else if (kind == "aside" && remarks_.insert(text_member(fact, "library")).second) {
    notes_.push_back(
        {"trouble", fmt::format("the probe does not understand this version of {}, and leaves it alone ({})",
                                text_member(fact, "library"), text_member(fact, "why"))});
  }
}

void ProbeReader::take_loop(const Json& fact, Process& process, Time time) {
  process.takes_orders = member(fact, "folder").is_string();
  facts_.handles_sigterm |= is_set(fact, "own_handler");
  facts_.handles_warning |= is_set(fact, "handles_warning");
  if (process.rank != 0) return;
  ranks_ = static_cast<std::size_t>(std::max<std::int64_t>(1, count_in(fact, "ranks").value_or(1)));
  framework_leads_ = fact.contains("folder");
  has_reached_total_ = false;
  loop_end_ = LoopEnd::none;
  loop_ended_.reset();
  facts_.loop_began = time;
  facts_.framework = text_member(fact, "framework");
  facts_.folder = text_member(fact, "folder");
  facts_.is_resuming |= is_set(fact, "is_resuming");
  facts_.is_handed = is_set(fact, "is_handed");
  facts_.resume_args = text_member(fact, "resume_args");
}

void ProbeReader::take_save(const Json& fact, Process& process, Time time) {
  const std::string path = exact(fact, "path");
  // A tuner's scratch files are hidden.
  if (!path.starts_with('/') || Path{path}.filename().native().starts_with('.')) return;
  if (exact(fact, "fact") == "saving") {
    constexpr std::size_t most = 256;
    if (!saves_.contains(path)) save_order_.push_back(path);
    if (save_order_.size() > most) {
      saves_.erase(save_order_.front());
      save_order_.erase(save_order_.begin());
    }
    saves_[path] = {.is_open = true, .is_timed = is_set(fact, "is_timed"), .began = time};
    if (is_set(fact, "is_all")) saves_awaited_.try_emplace(path, ranks_);
    process.save_began = time;
    facts_.last_save = path;
    facts_.resume_args = text_member(fact, "resume_args");
    facts_.is_handed = is_set(fact, "is_handed");
    return;
  }
  const auto save = saves_.find(path);
  if (save == saves_.end()) return;
  save->second.is_open = false;
  if (saves_awaited_.contains(path)) facts_.last_save_ended = time;
  facts_.longest_save = std::max(facts_.longest_save, time - process.save_began);
  if (const auto awaited = saves_awaited_.find(path); awaited != saves_awaited_.end() && --awaited->second == 0) {
    saves_awaited_.erase(awaited);
    if (is_set(fact, "whole")) save->second.complete = time + (wall_now() - steady_now());
  }
}

void ProbeReader::take_reply(const Json& fact, const Process& process) {
  OrderStatus& order = facts_.order;
  const std::int64_t id = count_in(fact, "order").value_or(0);
  if (id < order.id) return;
  if (id > order.id) {
    order = {id};
    promises_.clear();
    answers_.clear();
  }
  if (const auto step = count_in(fact, "step")) {
    promises_[process.rank] = *step;
    if (promises_.size() >= ranks_) order.highest_promise = std::ranges::max(promises_ | std::views::values);
  } else if (!order.is_answered) {
    order.path = exact(fact, "path");
    order.answered = steady_now();
    answers_.insert(process.rank);
    order.is_answered = order.path.empty() || answers_.size() >= ranks_;
  }
}

ProbeFacts ProbeReader::facts() const {
  ProbeFacts facts = facts_;
  facts.sees_saves = !saves_.empty();
  std::size_t ready = 0;
  for (const auto& [name, process] : processes_) {
    ready += process.takes_orders ? 1 : 0;
    if (is_one_of(process.phase, {"saving", "evaluating", "compiling"})) facts.pause = process.phase;
  }
  // With more, there are several jobs in one, which share no step.
  facts.can_save = ready == ranks_;
  return facts;
}

}  // namespace trainsitter
