#include "query/stored_run.hpp"

#include "host/machine.hpp"
#include "host/process.hpp"
#include "store/node_files.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {
namespace {

void read_source(SourceAnalysis& source, std::span<const Path> files, const ReadObserver& observer, bool goes_on) {
  source.follow(files);
  if (const auto read = source.poll(observer); !read)
    source.interpreter().remark("Skipped: " + printable(read.error().message));
  goes_on ? source.settle() : source.finish();
}

// What the series are read by.
auto essentials_of(const Result<RunRecord>& record) {
  const Progress progress = record ? record->progress : Progress{};
  return std::tuple{progress.loss_choice.series, progress.position.has_value(),
                    progress.position.value_or(Position{}).total_steps, record ? record->trials.size() : 0};
}

}  // namespace

RunState state_now(const RunRecord& record) {
  if (record.state != RunState::running) return record.state;
  if (static const std::string ours = pid_space(); record.pid_space == ours) {
    const auto lives = [](const RecordedProcess& process) { return is_alive({process.pid, process.start_ticks}); };
    return lives(record.front) || lives(record.watcher) ? RunState::running : RunState::lost;
  }
  // The watcher rewrites the record twice a minute. The rest allows for caches and for clocks that differ.
  constexpr Seconds longest_silence{300};
  return wall_now() - record.updated < longest_silence ? RunState::running : RunState::lost;
}

Result<RunState> state_of_run(const Path& folder) {
  const auto record = read_run_record(folder);
  if (!record) return std::unexpected(record.error());
  return state_now(*record);
}

RunSummary summary_of(const Path& folder, const RunRecord& record) {
  const RunState state = state_now(record);
  const Time until = record.ended.value_or(state == RunState::running ? wall_now() : record.updated);
  return {.folder = printable(folder.native()),
          .state = state,
          .exit_status = record.exit_status,
          .duration = until - record.started,
          .attempts = static_cast<int>(record.attempts.size()),
          .account = record.progress.was_silent_until_the_end() ? std::nullopt : account_for(record.attempts, until)};
}

Verdict verdict_in_record(const Path& folder, const RunRecord& record) {
  return {.progress = record.progress,
          .failure = record.failure,
          .run = summary_of(folder, record),
          .energy = record.energy,
          .setup = record.setup,
          .trials = record.trials};
}

std::unique_ptr<SourceAnalysis> StoredRun::open_source(const AnalysisOptions& options) const {
  auto source = std::make_unique<SourceAnalysis>(folder_, options);
  if (on_source_) on_source_(*source);
  return source;
}

void StoredRun::open_series() {
  AnalysisOptions options = options_;
  const Progress* const recorded = record_ && record_->progress.position ? &record_->progress : nullptr;
  if (recorded != nullptr) {
    const LossChoice& choice = recorded->loss_choice;
    if (!choice.field.empty() && (!options.read.loss || options.read.loss == choice.field))
      options.read.loss = choice.series;
    if (!options.read.total_steps) options.read.total_steps = recorded->position->total_steps;
  }
  if (!options.read.goal && record_ && record_->settings.contains("goal"))
    options.read.goal = record_->settings.at("goal");
  options.read.pattern.reset();
  series_ = open_source(options);
  if (recorded != nullptr) series_->judge().recall(*recorded, record_->trials);
}

Result<> StoredRun::read(const ReadObserver& observer, bool goes_on) {
  const auto before = essentials_of(std::exchange(record_, read_run_record(folder_)));
  if (!record_ && record_.error().number == ENOTSUP) return std::unexpected(record_.error());
  const RunState state_before = std::exchange(state_, record_ ? state_now(*record_) : RunState::lost);
  if (series_ && state_before != RunState::running && state_ == state_before) return {};
  goes_on = goes_on && state_ == RunState::running;
  if (!series_ || before != essentials_of(record_)) open_series();
  read_source(*series_, event_files_in(folder_), observer, goes_on);

  const auto& pattern = options_.read.pattern;
  const bool is_new_pattern =
      pattern && !(record_ && record_->settings.contains("pattern") && record_->settings.at("pattern") == *pattern);
  text_leads_ = is_new_pattern || !series_->judge().has_readings();
  if (text_leads_ || state_ == RunState::lost) {
    if (!text_) text_ = open_source(options_);
    read_source(*text_, std::array{folder_ / output_file}, observer, goes_on);
  }
  if (const auto status = file_status(folder_ / journal_file);
      status && std::exchange(journal_bytes_, status->st_size) != status->st_size)
    journal_ = read_journal(folder_);
  return {};
}

Verdict StoredRun::verdict() const {
  Verdict verdict = lead().verdict();
  std::erase_if(verdict.findings, [](const Finding& finding) { return !follows_from_series(finding); });
  std::vector<Finding> recorded = journal_.findings;
  std::erase_if(recorded, follows_from_series);
  add_findings(verdict, std::move(recorded));
  if (state_ == RunState::lost) verdict.failure = text_->judge().failure(std::nullopt, lead().judge());
  if (state_ != RunState::running) verdict.progress.eta.reset();
  if (!record_) {
    verdict.remarks.push_back(fmt::format("How the run ended is not known: {}.", printable(record_.error().message)));
    return verdict;
  }
  verdict.run = summary_of(folder_, *record_);
  verdict.setup = record_->setup;
  verdict.gpus = record_->gpus;
  verdict.energy = record_->energy;
  verdict.parameters = record_->parameters;
  verdict.checkpoints = record_->checkpoints;
  verdict.nodes = record_->nodes;
  for (Node& node : verdict.nodes) {
    node.gpus = read_node_report(folder_, node.name).value_or(NodeReport{}).gpus;
    if (state_ != RunState::running) node.state = NodeState::ended;
  }
  for (const Attempt& attempt : record_->attempts) {
    if (attempt.last_reading) verdict.last_step_time = attempt.last_reading->time;
  }
  if (state_ == RunState::lost) {
    verdict.remarks.emplace_back("Its supervisor is gone without a word: the machine went down, or both were killed.");
  } else {
    verdict.failure = record_->failure;
    verdict.progress.finished |= record_->progress.finished;
  }
  if (state_ == RunState::running && !verdict.progress.eta) verdict.progress.eta = record_->progress.eta;
  if (state_ == RunState::finished && verdict.progress.finished) verdict.progress.eta = record_->progress.eta;
  return verdict;
}

}  // namespace trainsitter
