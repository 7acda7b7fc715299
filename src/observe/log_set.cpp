#include "observe/log_set.hpp"

#include <set>

#include "base/contains.hpp"
#include "base/text.hpp"

namespace trainsitter {
namespace {

// Sources written further apart than this are taken to be of different runs.
constexpr Seconds same_run_within{600};

Time modified_or_now(const SourceAnalysis& source) { return source.modified().value_or(wall_now()); }

// As Lightning's "version_0" and "version_1" are, or logs with a date in their names.
bool differ_only_in_numbers(const Path& one, const Path& other) {
  const auto blanked = [](const Path& path) {
    std::string name;
    for (const char c : path.native()) {
      if (!is_digit(c) || !name.ends_with('0')) name += is_digit(c) ? '0' : c;
    }
    return name;
  };
  return one != other && blanked(one) == blanked(other);
}

// The job's output may say what its table of readings cannot.
void add_text_findings(Verdict& verdict, const SourceAnalysis& source) {
  std::vector<Finding> findings = source.judge().book().all();
  std::erase_if(findings, [&](const Finding& finding) {
    return !finding.from_text || !source.judge().has_readings() ||
           contains(verdict.findings, finding.kind, &Finding::kind);
  });
  add_findings(verdict, std::move(findings));
}

bool is_sequel(const SourceAnalysis& later, const SourceAnalysis& earlier) {
  const auto reached = [](const SourceAnalysis& source) {
    return source.judge().position().value_or(Position{}).index;
  };
  return later.tracker_run() == nullptr && modified_or_now(later) > modified_or_now(earlier) + Seconds{2} &&
         reached(later) > reached(earlier) && differ_only_in_numbers(later.name(), earlier.name());
}

}  // namespace

LogSet::LogSet(Path path, AnalysisOptions options, SourceListener on_source)
    : path_{std::move(path)},
      options_{std::move(options)},
      on_source_{std::move(on_source)},
      stand_in_{std::make_unique<SourceAnalysis>(path_, options_)} {
  discover();
}

void LogSet::discover() {
  const FoundSources found = find_sources(path_);
  discovery_trouble_ = found.trouble;
  too_many_ = found.too_many;
  for (const Source& source : found.sources) {
    if (contains(former_names_, source.name) || contains(former_runs_, source.run_id)) continue;
    // The state in each new checkpoint carries on the one before.
    const bool is_state = source.name.filename() == "trainer_state.json";
    auto known = std::ranges::find_if(sources_, [&](const auto& other) {
      if (!source.run_id.empty()) return other->run_id() == source.run_id;
      return other->name() == source.name || (is_state && other->name().filename() == source.name.filename());
    });
    if (known == sources_.end() && continues_lead(source)) {
      awaits_sequel_ = false;
      former_names_.push_back(lead_->name());
      if (!lead_->run_id().empty()) former_runs_.push_back(lead_->run_id());
      lead_->continue_in(source);
      continue;
    }
    if (known == sources_.end()) {
      if (sources_.size() >= 2 * max_sources) continue;
      add_source(source.name);
      known = std::prev(sources_.end());
      files_.insert(files_.end(), source.files.begin(), source.files.end());
    }
    if (is_state) {
      (*known)->move_to(source.name);
    } else {
      (*known)->follow(source);
    }
  }
}

SourceAnalysis& LogSet::add_source(const Path& name) {
  SourceAnalysis& source = *sources_.emplace_back(std::make_unique<SourceAnalysis>(name, options_));
  if (live_since_) source.go_live(*live_since_);
  if (expects_exit_) source.expect_exit();
  if (on_source_) on_source_(source);
  return source;
}

// A job may give W&B only its scores, and print its loss. A pipe cannot be read a second time.
void LogSet::add_console_of(const SourceAnalysis& source) {
  const auto status = source.holds_wandb() && source.judge().loss_points() == 0 ? file_status(source.name()) : fail("");
  if (!status || !S_ISREG(status->st_mode)) return;
  SourceAnalysis*& console = consoles_[&source];
  if (console == nullptr) console = &add_source(source.name().native() + " (console)");
  console->follow_console_of(source);
}

bool LogSet::continues_lead(const Source& source) const {
  if (!awaits_sequel_ || lead_ == nullptr || lead_->judge().has_stepped()) return false;
  if (source.run_id.empty() && lead_->run_id().empty()) return differ_only_in_numbers(source.name, lead_->name());
  return !source.run_id.empty() && !lead_->run_id().empty() && lead_->holds_wandb() == !source.open_mlflow;
}

std::uint64_t LogSet::present_bytes() const {
  std::uint64_t bytes = 0;
  for (const Path& file : files_) {
    if (const auto status = file_status(file)) bytes += static_cast<std::uint64_t>(status->st_size);
  }
  return bytes;
}

void LogSet::ignore_content_before(Time time) {
  expects_exit_ = true;
  for (const auto& source : sources_) {
    source->ignore_content_before(time);
    source->expect_exit();
  }
}

Result<> LogSet::read_all(const ReadObserver& observer) { return read(observer, true); }

Result<> LogSet::read_present(const ReadObserver& observer) {
  for (const auto& source : sources_) source->never_wait();
  return read(observer, false);
}

void LogSet::read_to_end(Time now) {
  discover();
  for (const auto& source : sources_) {
    source->set_arrival(now);
    source->never_wait();
  }
  if (const auto done = read([](std::size_t) { return true; }, true); !done) trouble_ = printable(done.error().message);
}

Result<> LogSet::read(const ReadObserver& observer, bool complete) {
  const bool in_folder = is_folder(path_);
  if (sources_.empty() && discovery_trouble_ && complete) return std::unexpected(*discovery_trouble_);
  if (const auto status = file_status(path_); sources_.empty() && !status) return std::unexpected(status.error());
  // Reading one may add another.
  for (std::size_t at = 0; at < sources_.size(); ++at) {  // NOLINT(modernize-loop-convert)
    SourceAnalysis* const source = sources_[at].get();
    const auto polled = source->poll(observer);
    complete ? source->finish() : source->settle();
    if (const auto trouble = polled ? source->binary_trouble() : polled.error(); trouble && !in_folder)
      return std::unexpected(*trouble);
    if (!polled && source->tracker_run() != nullptr)
      source->interpreter().remark("Skipped: " + printable(polled.error().message));
    add_console_of(*source);
  }
  elect();
  return {};
}

void LogSet::go_live(Time now) {
  live_since_ = now;
  stand_in_->go_live(now);
  for (const auto& source : sources_) source->go_live(now);
}

void LogSet::begin_attempt(Time now) {
  live_since_ = now;
  awaits_sequel_ = true;
  stand_in_->judge().begin_attempt(now);
  for (const auto& source : sources_) source->judge().begin_attempt(now);
}

bool LogSet::poll(Time now) {
  if (now >= next_discovery_) {
    discover();
    // A large folder is walked less often, so that it never costs more than a thousandth of the time.
    next_discovery_ =
        now + std::clamp(1000 * (steady_now() - now), Seconds{lead().judge().has_readings() ? 2 : 0}, Seconds{30});
  }
  constexpr Seconds longest_read{0.2};
  const SourceAnalysis* grown = nullptr;
  trouble_.reset();
  for (std::size_t at = 0; at < sources_.size(); ++at) {  // NOLINT(modernize-loop-convert)
    SourceAnalysis* const source = sources_[at].get();
    if (!is_due(*source, now)) continue;
    source->set_arrival(now);
    source->never_wait();
    const Time deadline = steady_now() + longest_read;
    bool caught_up = true;
    const auto read = source->poll([&](std::size_t bytes) {
      bytes_read_live_ += bytes;
      return caught_up = steady_now() < deadline;
    });
    if (!read && sources_.size() == 1) trouble_ = printable(read.error().message);
    if (caught_up) source->settle();
    if (const auto binary = source->binary_trouble(); binary && sources_.size() == 1)
      trouble_ = printable(binary->message);
    if (read.value_or(false) && (grown == nullptr || source == lead_)) grown = source;
    if (read.value_or(false)) add_console_of(*source);
  }
  if (grown != nullptr || lead_ == nullptr) elect();
  return grown != nullptr && grown == lead_;
}

// A folder may hold dozens of old runs, and one look at a run of MLflow's costs a call for each metric.
bool LogSet::is_due(const SourceAnalysis& source, Time now) {
  if (source.tracker_run() == nullptr || &source == lead_) return true;
  Time& next = next_polls_[&source];
  if (now < next) return false;
  next = now + std::min((wall_now() - modified_or_now(source)) / 20, Seconds{10});
  return true;
}

// Trackers say where one run ends and the next begins, so the latest counts however little it has logged.
bool LogSet::is_superseded(const SourceAnalysis& source) const {
  for (const auto& [history, console] : consoles_) {
    if (console == &source && history->judge().loss_points() > 0) return true;
  }
  const TrackerRun* const run = source.tracker_run();
  if (run == nullptr) return false;
  const bool may_go_on = live_since_ && &source == lead_ && source.judge().has_readings() && !run->end &&
                         wall_now() - modified_or_now(source) < source.judge().patience();
  return !may_go_on && std::ranges::any_of(sources_, [&](const auto& other) {
    const TrackerRun* const later = other->tracker_run();
    // One that ended well without a loss was an evaluation or an upload.
    return later != nullptr && later->started > run->last_active &&
           (other->judge().loss_points() > 0 || !later->ended_well());
  });
}

bool LogSet::is_another_run(const SourceAnalysis& source) const {
  return &source != lead_ && source.tracker_run() != nullptr &&
         (lead().tracker_run() != nullptr || is_superseded(source));
}

void LogSet::elect() {
  if (sources_.empty()) return;
  std::set<const SourceAnalysis*> superseded;
  for (const auto& source : sources_) {
    if (is_superseded(*source)) superseded.insert(source.get());
  }
  const auto standing = [&](const SourceAnalysis& source) {
    return std::tuple{!superseded.contains(&source), source.judge().loss_points() > 0, source.judge().has_readings()};
  };
  std::tuple best_standing{false, false, false};
  for (const auto& source : sources_) best_standing = std::max(best_standing, standing(*source));
  Time newest;
  for (const auto& source : sources_) {
    if (standing(*source) == best_standing) newest = std::max(newest, modified_or_now(*source));
  }
  const auto is_current = [&](const SourceAnalysis& source) {
    return standing(source) == best_standing && modified_or_now(source) > newest - same_run_within;
  };
  const auto has_sequel = [&](const SourceAnalysis& source) {
    return std::ranges::any_of(sources_,
                               [&](const auto& other) { return is_current(*other) && is_sequel(*other, source); });
  };
  // A live lead stays while it can, so that the findings told so far stay true.
  if (live_since_ && lead_ != nullptr && is_current(*lead_)) return;
  lead_ = std::ranges::max_element(sources_, {}, [&](const auto& source) {
            return std::tuple{is_current(*source),
                              !has_sequel(*source),
                              source->judge().loss_points(),
                              source->holds_text(),
                              consoles_.contains(source.get()),
                              modified_or_now(*source)};
          })->get();
}

std::optional<Failure> LogSet::failure(const std::optional<JobExit>& exit,
                                       const std::optional<std::string>& gpu_fault) const {
  // Each rank may have a log of its own, and most of them only echo the one that failed.
  const auto is_echo = [](const Failure& failure) {
    return failure.cause == Cause::network || failure.cause == Cause::collective_timeout ||
           failure.cause == Cause::unknown;
  };
  std::optional<Failure> best = lead().failure(exit, lead(), gpu_fault);
  for (const auto& source : sources_) {
    const bool of_this_run =
        modified_or_now(*source) > modified_or_now(lead()) - std::max(Seconds{60}, lead().write_delay());
    const bool may_tell = source->holds_text() || (source->tracker_run() != nullptr && !is_another_run(*source));
    if (source.get() == lead_ || !may_tell || !of_this_run || (best && !is_echo(*best))) continue;
    if (const auto other = source->failure(exit, lead(), gpu_fault); other && (!best || !is_echo(*other))) best = other;
  }
  return best;
}

Verdict LogSet::verdict_at(Time now) const {
  const auto cause = failure();
  if (!cause) lead().judge_age(now);
  Verdict whole = verdict();
  whole.failure = cause;
  if (whole.progress.position) whole.last_step_time = now - lead().age(now).since_progress;
  if (cause) whole.progress.eta.reset();
  return whole;
}

Verdict LogSet::verdict() const {
  Verdict verdict = lead().verdict();
  std::set<std::string_view> runs;
  for (const auto& source : sources_) {
    if (!source->run_id().empty()) runs.insert(source->run_id());
    if (source.get() != lead_ && !is_another_run(*source) && (source->judge().has_readings() || source->holds_text())) {
      verdict.sources.push_back(printable(source->name().native()));
    }
    if (source.get() != lead_ && !is_another_run(*source) &&
        modified_or_now(*source) > modified_or_now(lead()) - same_run_within)
      add_text_findings(verdict, *source);
    const auto binary = source->binary_trouble();
    if (binary && is_folder(path_) && !lead().judge().has_readings())
      verdict.remarks.push_back("Skipped: " + printable(binary->message));
  }
  if (runs.size() > 1 && lead().tracker_run() != nullptr && !live_since_)
    verdict.remarks.push_back(fmt::format("This is one of {} runs there. To see another, give its path.", runs.size()));
  if (sources_.empty()) {
    verdict.sources.clear();
    verdict.remarks = {is_folder(path_) ? "The folder holds no log, table or event file."
                                        : printable(path_.native()) + " is not there yet."};
  }
  if (sources_.empty() && discovery_trouble_) verdict.remarks.clear();
  if (discovery_trouble_) verdict.remarks.push_back(printable(discovery_trouble_->message));
  if (trouble_) verdict.remarks.push_back(*trouble_);
  if (too_many_)
    verdict.remarks.push_back(fmt::format("The folder is large; only its {} newest sources were read.", max_sources));
  return verdict;
}

}  // namespace trainsitter
