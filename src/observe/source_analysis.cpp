#include "observe/source_analysis.hpp"

#include <cmath>
#include <ctime>

#include "base/contains.hpp"

namespace trainsitter {
namespace {

Seconds local_zone_offset(Time time) { return Seconds{static_cast<double>(local_parts(time).tm_gmtoff)}; }

// A file's time is wrong for a copied log, and a stamp is wrong by its unknown zone. The stamp counts when it is
// earlier by more than a zone explains.
Time end_of_log(Time modified, const LogEnd& end) {
  if (!end.last_stamp) return modified;
  const Time local = *end.last_stamp - (end.zone_known ? Seconds{0} : local_zone_offset(*end.last_stamp));
  const Time stamp = abs(modified - local) < abs(modified - *end.last_stamp) ? local : *end.last_stamp;
  const double gap = (modified - stamp).count();
  constexpr double slack = 60;
  const bool is_a_zone = !end.zone_known && gap < 14 * 3600 && std::abs(std::remainder(gap, 3600)) < slack;
  return gap < slack || is_a_zone ? modified : stamp;
}

void round_as_written(Progress& progress) {
  const auto round = [](double& value) { value = as_written(value); };
  for (std::optional<double>* value :
       {&progress.loss, &progress.first_loss, &progress.best_loss, &progress.grad_norm}) {
    if (*value) round(**value);
  }
  if (progress.position && progress.position->epoch) round(*progress.position->epoch);
  if (auto& goal = progress.goal) {
    round(goal->first);
    round(goal->last);
    goal->best = goal->best.transform(as_written);
  }
}

void round_as_written(Verdict& verdict) {
  round_as_written(verdict.progress);
  for (Trial& trial : verdict.trials) round_as_written(trial.progress);
  for (SeriesSummary& series : verdict.series) {
    series.first = as_written(series.first);
    series.last = as_written(series.last);
  }
}

std::string hint_for_no_loss(const ReadOptions& options, const std::vector<SeriesSummary>& series, bool goes_on) {
  if (goes_on && series.empty())
    return "No training loss has been read yet. If the job prints one, name it with --loss or --pattern.";
  if (options.pattern) return "No line with a loss matched --pattern.";
  std::vector<std::string> names;
  constexpr std::size_t most = 12;
  for (const SeriesSummary& one : series) {
    if (names.size() < most && one.points > 0) names.push_back(one.name);
  }
  const std::string fields = names.empty() ? "" : " Fields found: " + join(names, ", ") + ".";
  if (options.loss) return fmt::format("No field is called \"{}\".{}", printable(*options.loss), fields);
  return "No training loss was recognised, so the checks on it are off. Print lines like \"step 10 loss 2.31\", or "
         "name the field with --loss or --pattern." +
         fields;
}

}  // namespace

void SourceAnalysis::follow(std::span<const Path> files) {
  for (const Path& file : files) {
    if (!contains(files_, file, &FileFollower::path)) files_.emplace_back(file, interpreter_, wandb_);
  }
}

void SourceAnalysis::follow(const Source& source) {
  const bool is_new_run = std::exchange(run_id_, source.run_id) != source.run_id;
  if (!run_id_.empty()) name_ = source.name;
  if (source.open_mlflow && is_new_run && mlflow_) mlflow_->continue_in(source.open_mlflow());
  if (source.open_mlflow && !mlflow_) mlflow_.emplace(source.open_mlflow(), interpreter_);
  follow(source.files);
}

void SourceAnalysis::follow_console_of(const SourceAnalysis& history) {
  wandb_.reads_console = true;
  for (const FileFollower& file : history.files_) {
    if (file.format() == LogFormat::wandb) follow({&file.path(), 1});
  }
}

void SourceAnalysis::move_to(const Path& file) {
  name_ = file;
  if (files_.empty()) return follow({&file, 1});
  files_.back().move_to(file);
}

void SourceAnalysis::continue_in(const Source& source) {
  name_ = source.name;
  follow(source);
}

void SourceAnalysis::ignore_content_before(Time time) {
  if (mlflow_) mlflow_->ignore_content_before(time);
  for (FileFollower& file : files_) file.ignore_content_before(time);
}

void SourceAnalysis::never_wait() {
  for (FileFollower& file : files_) file.never_wait();
}

std::optional<Error> SourceAnalysis::binary_trouble() const {
  if (files_.size() != 1 || files_[0].format() != LogFormat::binary) return std::nullopt;
  return Error{fmt::format("{} is not a training log but a binary file ({})", name_.native(), files_[0].binary_kind())};
}

Result<bool> SourceAnalysis::poll(const ReadObserver& observer) {
  if (mlflow_) return mlflow_->poll(observer);
  bool any = false;
  for (FileFollower& file : files_) {
    bool goes_on = true;
    const auto read = file.poll([&](std::size_t bytes) { return goes_on = observer(bytes); });
    if (files_.size() == 1 && !read) return read;

    if (!read) interpreter_.remark("Skipped: " + printable(read.error().message));
    any |= read.value_or(false);
    if (!goes_on) break;
    // Event files follow one another, so the last records of one must not wait for those of the next.
    if (&file != &files_.back()) file.settle();
  }
  return any;
}

// Scripts also close a run as they die, so this says as much as a trainer's closing line, and no more.
void SourceAnalysis::note_clean_end() {
  const bool ended_well = !expects_exit_ && tracker_run() != nullptr && tracker_run()->ended_well();
  if (!std::exchange(has_ended_well_, ended_well) && ended_well) judge_.on_text("Training finished", std::nullopt);
}

void SourceAnalysis::settle() {
  if (mlflow_) mlflow_->settle();
  for (FileFollower& file : files_) file.settle();
  interpreter_.settle();
  note_clean_end();
  judge_.set_write_delay(write_delay());
}

void SourceAnalysis::finish() {
  goes_on_ = false;
  if (mlflow_) mlflow_->settle();
  for (FileFollower& file : files_) file.finish();
  interpreter_.finish();
  note_clean_end();
  judge_.finish();
}

void SourceAnalysis::go_live(Time now) {
  goes_on_ = true;
  judge_.go_live(now - (judge_.has_readings() ? age(wall_now()).since_progress : Seconds{0}));
  set_arrival(now);
}

void SourceAnalysis::set_arrival(Time now) {
  interpreter_.set_arrival(now);
  judge_.set_now(now);
}

// PyTorch writes its event files every two minutes.
Seconds SourceAnalysis::write_delay() const { return holds_events() ? Seconds{150} : wandb_.write_delay; }

const TrackerRun* SourceAnalysis::tracker_run() const {
  if (mlflow_) return &mlflow_->run();
  return holds_wandb() || !run_id_.empty() ? &wandb_ : nullptr;
}

std::optional<Failure> SourceAnalysis::failure(const std::optional<JobExit>& exit, const SourceAnalysis& readings,
                                               const std::optional<std::string>& gpu_fault) const {
  auto by_text = judge_.failure(exit, readings.judge_, gpu_fault);
  const TrackerRun* const run = tracker_run();
  if (exit || run == nullptr || !run->end || run->ended_well()) return by_text;
  auto failure = judge_.failure(run->end->exit, readings.judge_, gpu_fault);
  if (failure && failure->evidence.starts_with("exit status")) failure->evidence = run->end->evidence;
  return failure;
}

std::optional<Time> SourceAnalysis::modified() const {
  if (mlflow_) return mlflow_->run().last_active;
  std::optional<Time> latest;
  for (const FileFollower& file : files_) latest = std::max(latest, file.modified());
  return latest;
}

SourceAnalysis::Age SourceAnalysis::age(Time now) const {
  const LogEnd end = interpreter_.log_end();
  const Seconds since_written = std::max(Seconds{0}, now - end_of_log(modified().value_or(now), end));
  return {since_written + end.since_progress, since_written};
}

void SourceAnalysis::judge_age(Time now) {
  // One look cannot tell a late step from a buffer that is not full yet.
  constexpr Seconds buffering{30};
  judge_.set_write_delay(write_delay() + buffering);
  const auto [since_progress, since_written] = age(now);
  judge_.judge_age(since_progress, since_written);
}

Verdict SourceAnalysis::verdict() const {
  Verdict verdict{.progress = judge_.progress(),
                  .findings = judge_.book().all(),
                  .sources = {printable(name_.native())},
                  .series = interpreter_.series().all(),
                  .remarks = interpreter_.remarks(),
                  .trials = judge_.trials()};
  std::erase_if(verdict.series,
                [&](const SeriesSummary& series) { return series.points == 0 || is_mere_count(series.name); });
  if (holds_events()) round_as_written(verdict);
  if (verdict.progress.loss_points == 0)
    verdict.remarks.push_back(hint_for_no_loss(interpreter_.options(), verdict.series, goes_on_));
  if (const auto& goal = interpreter_.options().goal; goal && !verdict.progress.goal && judge_.has_readings())
    verdict.remarks.push_back(fmt::format("No series fits --goal {}{}.", printable(*goal), goes_on_ ? " yet" : ""));
  if (verdict.progress.was_silent_until_the_end()) {
    verdict.remarks.emplace_back(
        "Only the last step was shown. Some progress bars, such as Lightning's, need a terminal; without one, start "
        "the job with `trainsitter run` and leave its probe on, or use --metrics with the job's log folder.");
  }
  if (mlflow_ && has_ended_well_ && judge_.has_readings() && !verdict.progress.finished) {
    verdict.remarks.emplace_back(
        "MLflow recorded the run as FINISHED, short of its total. It also does so when a script "
        "dies outside `with mlflow.start_run()`.");
  }
  if (judge_.book().dropped_some()) {
    verdict.remarks.push_back(fmt::format("Only {} findings of each kind are listed.", FindingBook::max_per_kind));
  }
  return verdict;
}

}  // namespace trainsitter
