#include "observe/run_observer.hpp"

#include <ranges>

#include "checkpoint/open_files.hpp"
#include "host/environment.hpp"
#include "host/launchers.hpp"
#include "host/machine.hpp"
#include "store/node_files.hpp"
#include "store/run_requests.hpp"
#include "store/system_series.hpp"

namespace trainsitter {
namespace {

constexpr Seconds first_sample_after{0.25};
constexpr Seconds sample_interval{1};

// File times are on the system's clock, which may have been set since we started.
Time on_steady_clock(Time file_time) { return file_time + (steady_now() - wall_now()); }

}  // namespace

RunObserver::RunObserver(const ObserverOptions& options, Time now)
    : options_{options},
      run_started_{now},
      next_sample_{now + first_sample_after},
      next_{.attempt_began = now},
      gpus_{options.sees_start},
      sources_{options.sources, options.folder,
               options.sees_start ? LineListener{[this](std::string_view line, std::optional<Time> time) {
                 load_.silences().take_line(line, time);
               }}
                                  : nullptr},
      nodes_{options.folder},
      inspector_{options.folder, gpus_},
      oom_{now} {
  if (options.sees_start) load_.silences().note_start(now);
}

void RunObserver::continue_from(const RunRecord& record) {
  if (record.energy) gpus_.continue_from(*record.energy);
  load_.continue_from(SystemSeries{options_.folder, record.started}.poll().moments(), record.timing);
}

void RunObserver::go_live(SeriesWriter& writer, Time run_started, int attempt, Time attempt_began) {
  writer_ = &writer;
  run_started_ = run_started;
  next_.attempt_began = attempt_began;
  sources_.go_live(writer, attempt, steady_now());
  nodes_.begin_attempt(attempt, run_started);
  flight_.begin_attempt(attempt);
  options_.owner.run_folder = options_.folder;
  if (options_.checkpoints.folder || options_.checkpoints.finds_folder)
    verifier_.emplace(options_.checkpoints, options_.owner);
  if (verifier_ && options_.sees_start) verifier_->note_job({run_started, 0}, {}, std::nullopt);
  next_.disk = disk_ = disk_space(options_.disk);
  next_.requests = read_owner_requests(options_.folder, wall_now());
}

void RunObserver::begin_attempt(int attempt, std::optional<ProcessId> job, Time now) {
  if (job) tree_->adopt(*job);
  sources_.begin_attempt(attempt, now);
  gpus_.begin_attempt();
  nodes_.begin_attempt(attempt, run_started_);
  flight_.begin_attempt(attempt);
  if (verifier_) verifier_->begin_attempt();
  usage_.reset();
  stop_signals_ = {};
  oom_ = OomCounter{now};
  next_.attempt_began = now;
  next_sample_ = now + first_sample_after;
}

RunObserver::UrgentNews RunObserver::urgent_news() const {
  const SourceJudge& judge = sources_.judge();
  const ProbeFacts probe = sources_.probe_facts();
  return {&judge,
          judge.book().revision(),
          judge.last_live_reading().has_value(),
          judge.loss_stays_broken(),
          judge.rise_lasts(),
          judge.loop_end(),
          {probe.loop_began.has_value(), probe.can_save, probe.has_sigterm, probe.starts_over_at.empty(),
           probe.order.id, probe.order.highest_promise.has_value(), probe.order.is_answered}};
}

bool RunObserver::tick(Time now) {
  sources_.tick(now);
  if (verifier_ && sources_.probe() != nullptr) verifier_->note_saves(sources_.probe()->saves());
  if (now < next_sample_) return urgent_news() != told_;
  sample(now);
  return true;
}

void RunObserver::sample(Time now) {
  // We were suspended ourselves, most likely along with the job.
  const bool overslept = now - next_sample_ > Seconds{5};
  next_sample_ = now + sample_interval;
  sources_.listen_to_python(now);
  if (tree_) sample_processes(now);
  if (tree_ && now >= next_look_for_metrics_ && sources_.lacks_metrics()) look_for_metrics(now);
  next_.is_suspended = overslept || (tree_ && tree_->is_suspended()) || nodes_.roster().is_suspended();
  if (next_.is_suspended) excuse_silence(now);
  sources_.judge().judge_silence(now);
  const TrainingStatus training = sources_.status(now);

  if (overslept) nodes_.roster().excuse_silence(now);
  nodes_.tick(training, load_.step_time(), now);
  if (!nodes_.roster().empty()) gpus_.stand_down();
  gpus_.tick(training, tree(), now);
  gpus_.record(*writer_, now, now - run_started_);
  if (tree_ && !has_ended()) inspect_processes(training, now);
  if (!has_ended()) next_.flight_records = flight_.tick(training, now);
  next_sample_ = std::max(next_sample_, steady_now());

  next_.disk = disk_ = disk_space(options_.disk);
  next_.requests = read_owner_requests(options_.folder, wall_now());
  tell_verifier(true);
  take_checkpoint_look();
  oom_.note_progress(sources_.judge().last_progress(), now);
  writer_->flush();
}

void RunObserver::sample_processes(Time now) {
  const TreeUsage usage = tree_->refresh(now);
  if (usage_) tree_load_ = load_between(*usage_, usage);
  usage_ = usage;
  has_hidden_processes_ |= hides_processes(*tree_);
  if (has_hidden_processes_) gpus_.note_hidden_processes();

  // Only a framework's save is timed whole. A plain loop may gather or upload around the call that we see.
  if (const ProbeFacts probe = sources_.probe_facts(); probe.last_save_ended)
    sources_.judge().pauses()->note_longest_save(probe.longest_save);
  const Moment* const moment = load_.tick(sources_.judge(), {*tree_, usage, sources_.output_bytes(), disk_});
  if (moment == nullptr) return;
  write_moment(*writer_, *moment, run_started_);
  if (!moment->is_training()) return;
  // From 15 s after the first step, and every 10 s or moment.
  if (next_diagnosis_ == Time{}) next_diagnosis_ = now + Seconds{15};
  if (now < next_diagnosis_) return;
  next_diagnosis_ = now + Seconds{10};
  next_.load = observations(now - next_.attempt_began < Seconds{900});
}

void RunObserver::inspect_processes(const TrainingStatus& training, Time now) {
  const ProcessRoles roles = load_.roles();
  const bool overdue = is_overdue(training, now);
  stacks_.tick({*tree_, roles, training, load_.latest()}, now);
  stop_signals_.note_trainers(*tree_, roles, training.last_progress);
  next_.processes = inspector_.tick(*tree_, roles, training.has_stepped,
                                    overdue ? std::optional{training.last_progress} : std::nullopt, now);
  if (!next_.processes) return;
  const NodeRoster& roster = nodes_.roster();
  const bool is_covered = roster.covers_job() && roster.running_steps() >= steps_launched_by(*tree_);
  has_ranks_elsewhere_ |= has_ranks_elsewhere(next_.processes->processes);
  next_.processes->is_partial |= !is_covered && (has_hidden_processes_ || has_ranks_elsewhere_);
  next_.processes->output_bytes += sources_.output_bytes();
}

// Only a file that the job holds open is surely its own. Several are tried in turn, until one has a loss.
void RunObserver::look_for_metrics(Time now) {
  next_look_for_metrics_ = now + std::clamp((now - next_.attempt_began) / 4, Seconds{2}, Seconds{60});
  std::set<std::string> files;
  for (const pid_t pid : tree_->members() | std::views::keys | std::views::take(16)) {
    for (std::string& file : files_written_by(pid)) {
      const bool is_metrics = file.contains(".tfevents.") || file.ends_with(".csv") || file.ends_with(".jsonl");
      if (is_metrics && !is_within(file, real_path(options_.folder))) files.insert(std::move(file));
    }
  }
  if (files.empty()) return;
  const auto turn = static_cast<std::ptrdiff_t>(looks_for_metrics_++ % files.size());
  sources_.take_metrics_file(*std::next(files.begin(), turn), run_started_, now);
}

void RunObserver::glance(Time now) {
  tree_->refresh(now);
  load_.glance(*tree_);
}

void RunObserver::tell_verifier(bool sees_writes) {
  if (!verifier_) return;
  if (sources_.probe() != nullptr) verifier_->note_saves(sources_.probe()->saves());
  const Seconds to_file_clock = wall_now() - steady_now();
  const SourceJudge& judge = sources_.judge();
  WriterSample sample{wall_now(), std::nullopt, judge.has_stepped() ? judge.position() : std::nullopt};
  // What a job wrote in its last second is lost with its processes.
  if (sees_writes && usage_ && usage_->processes > 0 && usage_->written_bytes && !has_hidden_processes_ &&
      !has_ranks_elsewhere_) {
    sample.time = usage_->time + to_file_clock;
    sample.written_bytes = static_cast<double>(*usage_->written_bytes) - static_cast<double>(sources_.console_bytes());
  }
  std::set<int> pids;
  if (tree_) std::ranges::copy(tree_->members() | std::views::keys, std::inserter(pids, pids.end()));
  verifier_->note_job(sample, std::move(pids), judge.last_live_reading().transform([&](const LoggedStep& step) {
    return step.time + to_file_clock;
  }));
}

void RunObserver::take_checkpoint_look() {
  auto look = verifier_ ? verifier_->take_look() : std::nullopt;
  if (!look) return;
  notes_.insert(notes_.end(), look->notes.begin(), look->notes.end());
  if (std::exchange(checkpoint_trouble_, look->trouble) != look->trouble && look->trouble)
    notes_.push_back({"trouble", *look->trouble});
  if (const CheckpointReport* const newest = look->sample.survey.newest_good())
    look->sample.logged_at_newest = sources_.logged_before(on_steady_clock(newest->written));
  next_.checkpoints = std::move(look->sample);
  next_.checkpoints_are_new = true;
}

void RunObserver::look_at_checkpoints_again(const std::function<void()>& while_waiting) {
  if (verifier_) verifier_->finish(while_waiting);
  take_checkpoint_look();
}

void RunObserver::finish(Time now, const std::function<void()>& while_waiting) {
  sources_.finish(now, while_waiting);
  while_waiting();
  gpus_.finish(sources_.status(now), tree());
  nodes_.finish(now);
  stacks_.finish(now);
  tell_verifier(false);
  look_at_checkpoints_again(while_waiting);
  next_.disk = disk_ = disk_space(options_.disk);
  next_.requests = read_owner_requests(options_.folder, wall_now());
}

RunSnapshot RunObserver::take_snapshot(Time now) {
  const SourceJudge& judge = sources_.judge();
  told_ = urgent_news();
  RunSnapshot snapshot = std::exchange(next_, {.attempt_began = next_.attempt_began,
                                               .requests = next_.requests,
                                               .checkpoints = next_.checkpoints,
                                               .is_suspended = next_.is_suspended});
  snapshot.time = now;
  snapshot.training = sources_.status(now);
  snapshot.of_logs = {reinterpret_cast<std::intptr_t>(&judge), judge.book().all()};
  snapshot.of_nodes.findings = nodes_.roster().book().all();
  snapshot.has_ended = has_ended();
  snapshot.probe = sources_.probe_facts();
  if (sources_.probe() != nullptr) snapshot.tensors = sources_.probe()->take_looks();
  snapshot.quiet_of_nodes = nodes_.quiet(now);
  snapshot.gpus = gpus_.take_samples();
  if (const std::vector<Gpu> held = gpus_.undrained(); !held.empty()) snapshot.gpus_still_held = gpus_label(held);
  return snapshot;
}

std::vector<Note> RunObserver::take_notes() {
  for (std::string& news : sources_.take_profile_news()) notes_.push_back({"profile", std::move(news)});
  if (sources_.probe() != nullptr) std::ranges::move(sources_.probe()->take_notes(), std::back_inserter(notes_));
  return std::exchange(notes_, {});
}

std::optional<TreeSnapshot> RunObserver::take_evidence() {
  if (!tree_) return std::nullopt;
  TreeSnapshot snapshot = inspector_.evidence(*tree_);
  nodes_.add_evidence(snapshot);
  // The wait for the nodes is no sign that we were suspended.
  next_sample_ = std::max(next_sample_, steady_now());
  return snapshot;
}

std::optional<CheckpointIndex> RunObserver::verified_checkpoints() const {
  return verifier_ ? std::optional{verifier_->index()} : std::nullopt;
}

bool RunObserver::pass_on_warning(int signal, bool job_has_it) {
  tree_->rescan(steady_now());
  const bool through_nodes = nodes_.roster().covers_job();
  if (through_nodes) nodes_.pass_on(signal);
  return job_has_it || signal_listeners(*tree_, signal, !through_nodes) > 0 || through_nodes;
}

std::optional<Energy> RunObserver::energy() const {
  return nodes_.roster().empty() ? gpus_.energy() : energy_of(nodes(steady_now()));
}

Surroundings RunObserver::surroundings() const {
  Surroundings surroundings = load_.surroundings();
  surroundings.is_partial = has_hidden_processes_ && !nodes_.have_covered_job();
  return surroundings;
}

Observations RunObserver::observations(bool with_nodes) const {
  Observations run = load_.observations(sources_.judge());
  run.surroundings = surroundings();
  run.stacks = stacks_.samples();
  // Only early on, while their series are short.
  if (with_nodes && !nodes_.roster().empty() && steady_now() - run_started_ < Seconds{1800})
    run.nodes = NodeSeries{options_.folder, run_started_}.poll();
  return run;
}

void RunObserver::measure(RunRecord& record) const {
  record.energy = energy();
  record.nodes = nodes(steady_now());
  if (!record.nodes.empty()) record.gpus.clear();
  if (!gpus_.gpus().empty()) record.gpus = gpus_.gpus();
  record.parameters = sources_.parameters();
  record.trials = sources_.judge().trials();
  record.checkpoints = next_.checkpoints ? std::optional{next_.checkpoints->survey} : std::nullopt;
  record.timing = load_.timing(sources_.judge());
  record.surroundings = surroundings();
  record.reads_metrics |= sources_.follows_files();
}

Verdict RunObserver::verdict() const {
  Verdict verdict = sources_.verdict();
  if (const auto remark = gpus_.remark()) verdict.remarks.push_back(*remark);
  verdict.gpus = gpus_.gpus();
  verdict.energy = energy();
  verdict.nodes = nodes(steady_now());
  verdict.load = tree_load_;
  verdict.disk = disk_;
  if (next_.checkpoints) verdict.checkpoints = next_.checkpoints->survey;
  return verdict;
}

std::optional<Failure> RunObserver::failure(std::optional<JobExit> exit,
                                            const std::optional<std::string>& gpu_fault) const {
  if (exit) {
    exit->ran_elsewhere = has_hidden_processes_ && own_variable("SLURM_JOB_ID");
    exit->oom_killed = has_hidden_processes_ ? nodes_.roster().oom_killed() : oom_.killed();
  }
  auto failure = sources_.failure(exit, gpu_fault);
  if (failure) flight_.explain(*failure, sources_.status(steady_now()), next_.attempt_began);
  if (failure) nodes_.roster().explain(*failure);
  return failure;
}

std::optional<int> RunObserver::caught_stop_signal(pid_t main_process) const {
  // A job that trains on for this long has taken the signal in its stride, as a debugger does with Ctrl-C.
  constexpr Seconds longest_winding_down{120};
  const Time since = std::max(next_.attempt_began, sources_.status(steady_now()).last_progress - longest_winding_down);
  return stop_signals_.find(options_.folder, main_process, since + (wall_now() - steady_now()));
}

}  // namespace trainsitter
