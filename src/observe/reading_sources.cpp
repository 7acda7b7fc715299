#include "observe/reading_sources.hpp"

#include <cmath>
#include <thread>

namespace trainsitter {
namespace {

constexpr Seconds poll_interval{0.25};
constexpr Seconds merge_delay{1.5};
constexpr Seconds settle_after{0.2};

}  // namespace

ReadingSources::ReadingSources(const SourceOptions& options, Path run_folder, LineListener on_console_line)
    : analysis_{options.analysis.read, options.analysis.limits, true},
      run_folder_{std::move(run_folder)},
      has_console_{options.has_console},
      console_{std::make_unique<SourceAnalysis>("the job's output", analysis_)},
      streams_{TextReader{console_->interpreter()}, TextReader{console_->interpreter()}},
      logged_{std::make_unique<SourceAnalysis>("the probe", AnalysisOptions{{.loss = analysis_.read.loss,
                                                                             .total_steps = analysis_.read.total_steps,
                                                                             .goal = analysis_.read.goal},
                                                                            analysis_.limits,
                                                                            true})},
      counted_{std::make_unique<SourceAnalysis>(
          "the probe",
          AnalysisOptions{{.total_steps = analysis_.read.total_steps, .loss_wanders = true}, analysis_.limits, true})},
      owner_names_source_{options.logs || analysis_.read.pattern} {
  options.logs ? follow_logs(*options.logs) : record_series_of(*console_);
  record_series_of(*logged_);
  record_series_of(*counted_);
  if (!run_folder_.empty()) profile_.emplace(run_folder_, options.profile, options.profile_schedule);
  if (has_probe(run_folder_))
    probe_.emplace(run_folder_, [this](const ProbeRecord& record) { take_from_probe(record); });
  if (on_console_line) console_->interpreter().set_line_listener(std::move(on_console_line));
}

void ReadingSources::follow_logs(const Path& path) {
  logs_.emplace(path, analysis_, [this](SourceAnalysis& source) { record_series_of(source); });
}

void ReadingSources::record_series_of(SourceAnalysis& source) {
  source.interpreter().set_series_listener(
      [this, &source](std::int64_t index, std::optional<Time> time, std::span<const SeriesValue> values) {
        const SourceAnalysis* const leader = &lead();
        const bool is_merged = &source != leader && (&source == logged_.get() || leader == logged_.get());
        // Two sources would write the same names over one another.
        const bool is_left_out = &source != leader && !is_merged &&
                                 (&source == counted_.get() || (leader->judge().loss_points() > 0 &&
                                                                leader != console_.get() && leader != counted_.get()));
        if (writer_ == nullptr || is_left_out) return;
        scalars_.clear();
        for (const SeriesValue& point : values)
          scalars_.push_back({source.interpreter().series().name(point.series), point.value});
        const Time when = time.value_or(steady_now());
        if (probe_ && !is_merged) merger_.claim(source, scalars_);
        // The probe may be about to say that a framework has printed them.
        first_printed_ = std::min(first_printed_, when);
        const bool has_step = source.judge().position().value_or(Position{.is_step = true}).is_step;
        const bool is_early =
            probe_ && &source == console_.get() && (!marks_rewind_ || !has_step) && when < first_printed_ + merge_delay;
        // An epoch or a count of lines is no place among the leader's steps.
        if (const auto step = leader->judge().position(); is_merged && !has_step && step) index = step->index;
        if (is_merged || is_early) return merger_.delay(source, when, index, scalars_);
        if (merger_.has_waiting(source)) merger_.write_until(*writer_, Time::max());
        if (marks_rewind_ && !scalars_.empty() && scalars_[0].tag == source.judge().loss_series()) {
          marks_rewind_ = false;
          writer_->note_restart();
        }
        writer_->write_scalars(when, index, scalars_);
      });
}

SourceAnalysis& ReadingSources::lead() const {
  // A file that we found before the job had printed a loss stays the lead only if it has far more.
  const std::int64_t printed = console_->judge().loss_points();
  const bool was_hasty = found_metrics_ && printed > 0 && logs_->lead().judge().loss_points() <= 3 * printed;
  const bool files_lead = logs_ && !was_hasty && (logs_->lead().judge().has_readings() || !has_console_);
  SourceAnalysis& own = files_lead ? logs_->lead() : *console_;
  if (framework_leads(own)) return *logged_;
  for (SourceAnalysis* const source : {&own, logged_.get(), counted_.get()}) {
    if (source->judge().loss_points() > 0) return *source;
  }
  return !own.judge().has_readings() && counted_->judge().has_readings() ? *counted_ : own;
}

bool ReadingSources::framework_leads(const SourceAnalysis& other) const {
  if (!probe_ || !probe_->framework_leads() || owner_names_source_) return false;
  if (analysis_.read.loss && other.judge().loss_points() > 0 && logged_->judge().loss_points() == 0) return false;
  // The job may go on to train in another way.
  const auto& later = other.judge().last_live_reading();
  return !later || !probe_->loop_ended() || later->time < *probe_->loop_ended() + Seconds{2};
}

void ReadingSources::take_from_probe(const ProbeRecord& record) {
  const bool is_logged = record.is_logged && !owner_names_source_;
  if (is_logged != record.is_logged && !record.values.empty()) return;
  SourceAnalysis& source = is_logged ? *logged_ : *counted_;
  TextReader& reader = is_logged ? logged_reader_ : counted_reader_;
  if (record.time) {
    remember_reading(*record.time);
    source.set_arrival(*record.time);
  }
  if (!record.values.empty()) {
    reader.feed(record.values);
    return source.settle();
  }
  if (!analysis_.read.total_steps) source.judge().state_total(record.total);
  if (source.judge().loss_points() == 0) {
    reader.feed(fmt::format("step {}\n", *record.step));
  } else {
    source.judge().state_step(*record.step);
  }
  if (record.time && &source != &lead() && judge().has_readings()) {
    judge().set_now(steady_now());
    judge().on_work(Work::other);
  }
}

void ReadingSources::poll_probe(std::optional<Time> now) {
  if (!probe_) return;
  probe_->poll(now);
  for (SourceAnalysis* const source : {logged_.get(), counted_.get()})
    source->judge().state_loop_end(probe_->loop_end());
}

bool ReadingSources::lacks_metrics() const {
  const bool is_lacking = found_metrics_ ? !has_found_metrics_ || judge().loss_points() == 0
                                         : !logs_ && (judge().loss_points() == 0 || &lead() == counted_.get());
  return is_lacking && has_console_ && !owner_names_source_ && !logged_->judge().has_readings();
}

void ReadingSources::take_metrics_file(const Path& file, Time run_started, Time now) {
  has_found_metrics_ = true;
  if (std::exchange(found_metrics_, file) == file) return;
  follow_logs(file);
  logs_->ignore_content_before(run_started);
  logs_->go_live(now);
}

Result<> ReadingSources::read_past(const ReadObserver& observer) {
  poll_probe(std::nullopt);
  return logs_ ? logs_->read_present(observer) : Result<>{};
}

void ReadingSources::ignore_past(Time run_started) {
  if (logs_) logs_->ignore_content_before(run_started);
}

void ReadingSources::go_live(SeriesWriter& writer, int attempt, Time now) {
  writer_ = &writer;
  for (SourceAnalysis* const source : {console_.get(), logged_.get(), counted_.get()}) source->go_live(now);
  if (probe_) probe_->begin_attempt(attempt);
  if (logs_) logs_->go_live(now);
}

void ReadingSources::begin_attempt(int attempt, Time now) {
  for (SourceAnalysis* const source : {console_.get(), logged_.get(), counted_.get()})
    source->judge().begin_attempt(now);
  if (writer_ != nullptr) merger_.write_until(*writer_, Time::max());
  if (probe_) probe_->begin_attempt(attempt);
  has_found_metrics_ = false;
  if (logs_) logs_->begin_attempt(now);
  readings_.clear();
  marks_rewind_ = true;
}

void ReadingSources::take_console(std::size_t stream, std::string_view bytes, std::optional<Time> arrival) {
  if (arrival) {
    console_bytes_ += bytes.size();
    grew_at_ = arrival;
    remember_reading(*arrival);
    console_->set_arrival(*arrival);
    if (!settle_at_) settle_at_ = *arrival + settle_after;
  }
  if (stream == 1) console_->interpreter().expect_two_streams();
  streams_[stream].feed(bytes);
}

Time ReadingSources::next_tick() const {
  return std::min(settle_at_.value_or(Time::max()), logs_ || (probe_ && probe_->is_heard()) ? next_poll_ : Time::max());
}

void ReadingSources::tick(Time now) {
  if (settle_at_ && now >= *settle_at_) {
    settle_at_.reset();
    for (TextReader& stream : streams_) stream.settle(true);
    if (console_->interpreter().still_awaits_redraws(now)) settle_at_ = now + settle_after;
    console_->settle();
  }
  if (now >= next_poll_) {
    next_poll_ = now + poll_interval;
    poll_probe(now);
    merger_.write_until(*writer_, now - merge_delay);
    if (logs_ && logs_->poll(now)) {
      grew_at_ = now;
      console_->judge().note_progress_elsewhere();
    }
  }
  judge().take_text_findings(console_->judge());
  remember_reading(now);
}

// A large checkpoint is known to be good only minutes after it was written.
void ReadingSources::remember_reading(Time now) {
  constexpr std::size_t most = 2048;
  if (now < next_remembered_) return;
  const std::optional<LoggedStep>& last = judge().last_live_reading();
  if (!last || (!readings_.empty() && readings_.back().time == last->time)) return;
  next_remembered_ = now + Seconds{0.15};
  if (readings_.size() == most) {
    std::size_t at = 0;
    std::erase_if(readings_, [&](const LoggedStep&) {
      ++at;
      return at < most / 2 && at % 2 == 0;
    });
  }
  readings_.push_back(*last);
}

std::optional<LoggedStep> ReadingSources::logged_before(Time time) const {
  const auto after = std::ranges::upper_bound(readings_, time, {}, &LoggedStep::time);
  std::optional<LoggedStep> logged = judge().last_live_reading();
  if (!logged || logged->time > time) logged = after == readings_.begin() ? std::nullopt : std::optional{after[-1]};
  std::vector<double> changes;
  for (auto at = after; at - readings_.begin() >= 2 && changes.size() < 16; --at) {
    if (at[-1].loss && at[-2].loss && std::isfinite(*at[-1].loss - *at[-2].loss))
      changes.push_back(std::abs(*at[-1].loss - *at[-2].loss));
  }
  if (logged && changes.size() >= 4) logged->loss_noise = median(changes);
  return logged;
}

void ReadingSources::listen_to_python(Time now) {
  if (!profile_) return;
  if (!logs_ && is_present(run_folder_ / logged_metrics_file)) {
    follow_logs(run_folder_ / logged_metrics_file);
    logs_->go_live(now);
  }
  profile_->take_parameters(*writer_, now);
  if (const auto position = judge().position(); position && position->epoch) profile_->note_epoch(*position->epoch);
  if (auto news = profile_->tend_traces(*writer_, now)) profile_news_.push_back(std::move(*news));
}

void ReadingSources::finish(Time now, const std::function<void()>& while_waiting) {
  for (TextReader& stream : streams_) stream.finish();
  poll_probe(now);
  console_->finish();
  merger_.write_until(*writer_, Time::max());
  if (const auto& exception = probe_ ? probe_->exception() : std::nullopt) {
    for (const std::string_view line : split(exception->first, '\n'))
      counted_->judge().on_text(line, exception->second);
  }
  listen_to_python(now);
  if (logs_) logs_->read_to_end(now);
  judge().take_text_findings(console_->judge());
  for (const Time deadline = now + Seconds{20}; profile_ && profile_->is_reading() && steady_now() < deadline;
       while_waiting()) {
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
    listen_to_python(now);
  }
}

// A job may print its scores, and give only its loss to the probe.
std::optional<Goal> ReadingSources::goal() const {
  auto own = judge().progress().goal;
  if (own || (&lead() != logged_.get() && &lead() != console_.get())) return own;
  return (&lead() == console_.get() ? logged_ : console_)->judge().progress().goal;
}

TrainingStatus ReadingSources::status(Time now) const {
  TrainingStatus status = judge().status(now);
  status.progress.goal = goal();
  if (status.first && status.last && console_->judge().folds().announce_more(status.first->time, status.last->time))
    status.loop_end = LoopEnd::none;
  status.counted_by_probe = &lead() == counted_.get();
  // Until a step has been read, output is the only sign of progress that there is.
  if (!judge().has_readings() && grew_at_) status.last_progress = std::max(status.last_progress, *grew_at_);
  if (probe_ && status.pause.empty()) status.pause = probe_->facts().pause;
  // The job speaks of its saves in its output, wherever its steps go.
  if (status.pause.empty()) status.pause = console_->judge().pause_named_since(status.last_progress);
  return status;
}

std::optional<Failure> ReadingSources::failure(const std::optional<JobExit>& exit,
                                               const std::optional<std::string>& gpu_fault) const {
  if (!has_console_ && logs_) return logs_->failure(exit, gpu_fault);
  auto failure = console_->judge().failure(exit, judge(), gpu_fault);
  // A launcher may send its ranks' tracebacks elsewhere.
  const bool is_unexplained = failure && failure->cause == Cause::unknown && probe_ && probe_->exception();
  return is_unexplained ? counted_->judge().failure(exit, judge(), gpu_fault) : failure;
}

Verdict ReadingSources::verdict() const {
  const bool logs_lead = logs_ && &lead() == &logs_->lead();
  Verdict verdict = logs_lead ? logs_->verdict() : lead().verdict();
  verdict.parameters = parameters();
  verdict.progress.goal = goal();
  if (logs_ && !logs_lead && !found_metrics_) {
    for (const std::string& remark : logs_->verdict().remarks) verdict.remarks.push_back("--metrics: " + remark);
  }
  if (const auto& last = judge().last_live_reading()) verdict.last_step_time = last->time;
  return verdict;
}

}  // namespace trainsitter
