#include "control/setup_recorder.hpp"

#include "base/secrets.hpp"
#include "host/git_state.hpp"
#include "host/machine.hpp"
#include "judge/run_table.hpp"
#include "model/json.hpp"

namespace trainsitter {

SetupRecorder::SetupRecorder(Path folder, bool reads_git, std::vector<Trial> earlier)
    : folder_{std::move(folder)}, earlier_{std::move(earlier)} {
  if (reads_git && !folder_.empty()) git_ = std::async(std::launch::async, read_git_state);
}

void SetupRecorder::read_notes() {
  constexpr std::size_t most_notes = 4096;
  const auto take_line = [&](std::string_view line) {
    const Json note = parse_object(line);
    for (const auto& [name, version] : string_members_of(member(note, "versions")))
      versions_[printable(name, 40)] = printable(version, 40);
    Given given{member_as<Time>(note, "time").value_or(Time{}), member_as<int>(note, "attempt").value_or(1)};
    for (const auto& [name, value] : member(note, "values").items()) {
      const std::string masked = mask_secrets(std::vector{"--" + name, json_as<std::string>(value).value_or("")})[1];
      given.values.push_back({printable(name, 100), printable(masked, 200)});
    }
    if (!given.values.empty() && given_.size() < most_notes) given_.push_back(std::move(given));
  };
  for (const auto& entry : list_folder_or_nothing(folder_ / "hook/setup")) {
    std::uint64_t& read = bytes_read_[entry.path().filename()];
    std::string text;
    std::ignore = read_in_pieces(entry.path(), [&](std::string_view piece) { text += piece; }, read);
    text.resize(text.rfind('\n') + 1);
    read += text.size();
    for (const std::string_view line : split(text, '\n')) take_line(line);
  }
  std::ranges::stable_sort(given_, {}, &Given::time);
}

// A new watcher reads the output again, and cannot tell from that where each trial began.
void SetupRecorder::keep_earlier_trials(std::vector<Trial>& trials) const {
  if (earlier_.empty()) return;
  std::erase_if(trials, [&](const Trial& trial) { return trial.ended < began_; });
  const bool goes_on = !trials.empty() && trials[0].began < began_;
  if (goes_on) trials[0].began = earlier_.back().began;
  trials.insert(trials.begin(), earlier_.begin(), earlier_.end() - (goes_on ? 1 : 0));
}

// Once the steps have begun, a value may be a helper's, such as an evaluation script's, and replaces none.
void SetupRecorder::apply(Hyperparameters& values, std::optional<Time> began, std::optional<Time> until) const {
  int attempt = 0;
  for (const Given& given : given_) {
    if (until && given.time > *until) break;
    const bool replaces = !began || given.time < *began || given.attempt > attempt;
    if (given.time < began) attempt = given.attempt;
    for (const Hyperparameter& one : given.values) {
      const std::string* const known = value_of(values, one.name);
      if (known == nullptr || (replaces && *known != "***")) set_hyperparameter(values, one);
    }
  }
}

void SetupRecorder::fill(RunRecord& record) {
  if (folder_.empty()) return;
  if (git_.valid() && git_.wait_for(Seconds{0}) == std::future_status::ready) record.setup.git = git_.get();
  read_notes();
  record.setup.versions = versions_;
  const Hyperparameters typed = record.setup.hyperparameters = hyperparameters_in(record.command);
  const auto& first = record.attempts.front().first_reading;
  keep_earlier_trials(record.trials);
  if (record.trials.empty()) apply(record.setup.hyperparameters, first ? std::optional{first->time} : std::nullopt, {});
  for (Trial& trial : record.trials) {
    const Hyperparameters of_heading = std::exchange(trial.hyperparameters, typed);
    apply(trial.hyperparameters, trial.began, trial.ended);
    for (const Hyperparameter& one : of_heading) set_hyperparameter(trial.hyperparameters, one);
  }
}

void SetupRecorder::tell_tensorboard(const RunRecord& record, SeriesWriter& writer, Time now) {
  const auto& first = record.attempts.back().first_reading;
  const bool is_due = record.ended || (first && now - first->time > Seconds{2});
  if (!is_due || std::exchange(has_told_tensorboard_, true) || record.setup.hyperparameters.empty()) return;
  writer.write_hyperparameters(now, record.setup.hyperparameters);
}

void SetupRecorder::close(RunRecord& record, SeriesWriter& writer, Time now) {
  if (git_.valid()) record.setup.git = git_.get();
  tell_tensorboard(record, writer, now);
  writer.flush();
  for (std::size_t at = 0; at < record.trials.size() && !folder_.empty(); ++at) {
    const Trial& trial = record.trials[at];
    const Path folder = folder_ / fmt::format("trial-{}", at);
    ::mkdir(folder.c_str(), 0777);
    SeriesWriter own{folder, host_name(), now};
    own.write_hyperparameters(now, trial.hyperparameters);
    if (const auto goal = goal_or_loss(trial.progress); goal && trial.progress.position) {
      const std::pair<std::string, double> results[] = {{goal->name, goal->last},
                                                        {"best/" + goal->name, goal->best.value_or(goal->last)}};
      own.write_named(trial.ended.value_or(now), trial.progress.position->index, results);
    }
    own.flush();
  }
}

}  // namespace trainsitter
