#include "observe/flight_collector.hpp"

#include <set>

#include "judge/failure/recorded_cause.hpp"
#include "model/json.hpp"
#include "trace/flight_dump.hpp"

namespace trainsitter {
namespace {

constexpr int attempts_with_dumps = 5;
// A rank that has not answered by then is dead, or holds Python's lock.
constexpr Seconds time_to_answer{10};

bool is_step_late(const TrainingStatus& training, Time now) {
  const Seconds usual = std::max(Seconds{2}, 2 * training.usual_interval.value_or(Seconds{0}));
  return now - training.last_progress > (training.has_stepped ? usual : Seconds{10});
}

// We hear of a step a moment after it was taken.
Time file_time_of_step(Time heard) { return heard + (wall_now() - steady_now()) - Seconds{3}; }

}  // namespace

void FlightCollector::begin_attempt(int attempt) {
  attempt_ = attempt;
  silence_.reset();
  std::error_code ignored;
  if (!run_.empty() && attempt > attempts_with_dumps)
    std::filesystem::remove_all(folder_of(attempt - attempts_with_dumps), ignored);
}

std::optional<std::vector<FlightRecord>> FlightCollector::tick(const TrainingStatus& training, Time now) {
  if (silence_ && silence_->began != training.last_progress) silence_.reset();
  if (run_.empty() || !is_step_late(training, now)) return std::nullopt;
  // The probe makes it in a job with several ranks.
  const auto folder = file_status(folder_of(attempt_));
  if (!folder) return std::nullopt;
  if (!silence_) {
    silence_ = Silence{.began = training.last_progress, .first_asked = now};
    remove_dumps_before(file_time_of_step(training.last_progress));
  }
  Silence& silence = *silence_;
  // A network file system may show a folder's time late.
  const bool has_changed = std::exchange(silence.folder_changed, modified_time(*folder)) != modified_time(*folder);
  if (has_changed || now - silence.last_asked < time_to_answer) silence.has_news |= refresh(silence.dumps);
  std::optional<std::vector<FlightRecord>> records;
  if (silence.has_news && silence.request != 0) {
    records =
        records_of(silence.dumps, [&](const Dump& dump) { return dump.record.request >= silence.request_before; });
    const bool is_whole = !records->empty() && std::ssize(*records) >= records->front().world_size;
    silence.has_news = !is_whole && now - silence.first_asked < time_to_answer;
    if (silence.has_news) records.reset();
  }
  if (now >= silence.next_request) ask(now);
  return records;
}

void FlightCollector::ask(Time now) {
  Silence& silence = *silence_;
  // No watcher of the run has used it before.
  const auto request = static_cast<std::int64_t>(unix_seconds(now) * 1e3);
  silence.request_before = silence.request != 0 ? silence.request : request;
  silence.request = request;
  silence.last_asked = now;
  // A long evaluation is asked about less and less often.
  silence.next_request = now + std::clamp((now - silence.began) / 3, Seconds{1.9}, Seconds{120});
  std::ignore = replace_file(folder_of(attempt_) / "request.json", to_text({{"id", request}}));
}

// Or else a job that starts new ranks again and again would pile them up.
void FlightCollector::remove_dumps_before(Time time) const {
  for (const auto& entry : list_folder_or_nothing(folder_of(attempt_))) {
    const auto status = file_status(entry.path());
    if (entry.path().filename().native().contains("-rank_") && status && modified_time(*status) < time)
      ::unlink(entry.path().c_str());
  }
}

bool FlightCollector::refresh(Dumps& dumps) const {
  bool has_changed = false;
  for (const auto& entry : list_folder_or_nothing(folder_of(attempt_))) {
    const auto status = file_status(entry.path());
    const auto known = dumps.find(entry.path());
    if (!status || (known != dumps.end() && known->second.written == modified_time(*status))) continue;
    if (auto record = read_flight_dump(entry.path())) {
      dumps.insert_or_assign(entry.path(), Dump{modified_time(*status), std::move(*record)});
      has_changed = true;
    }
  }
  return has_changed;
}

std::vector<FlightRecord> FlightCollector::records_of(const Dumps& dumps,
                                                      const std::function<bool(const Dump&)>& is_current) {
  std::vector<FlightRecord> records;
  std::set<int> ranks;
  for (const auto& [path, dump] : dumps) {
    if (!is_current(dump)) continue;
    if (!ranks.insert(dump.record.rank).second) return {};
    records.push_back(dump.record);
  }
  return records;
}

void FlightCollector::explain(Failure& failure, const TrainingStatus& training, Time attempt_began) const {
  if (run_.empty() || !may_be_collectives_fault(failure) || !is_folder(folder_of(attempt_))) return;
  // Before the first step, the error's own text counts as progress.
  const Time since = file_time_of_step(training.has_stepped ? training.last_progress : attempt_began);
  Dumps dumps;
  refresh(dumps);
  std::int64_t last_answered = 0;
  for (const auto& [path, dump] : dumps) last_answered = std::max(last_answered, dump.record.request);
  // The probe withdraws a dump that no longer holds. Word that a rank was communicating holds only until the next.
  const auto is_current = [&](const Dump& dump) {
    return dump.written >= since &&
           (dump.record.state != RankState::communicates || dump.record.request == last_answered);
  };
  auto cause = recorded_cause(failure, records_of(dumps, is_current));
  const Json own = parse_object(read_file(folder_of(attempt_) / "own-dumps.json").value_or(""));
  if (const auto prefix = member_as<std::string>(own, "prefix"); prefix && !(cause && cause->rank)) {
    std::vector<FlightRecord> records = read_flight_dumps_with(*prefix);
    std::erase_if(records, [&](const FlightRecord& record) { return record.dumped < since; });
    if (auto theirs = recorded_cause(failure, records); theirs && (theirs->rank || !cause)) cause = std::move(theirs);
  }
  if (cause) failure = std::move(*cause);
}

}  // namespace trainsitter
