#include "query/run_waiter.hpp"

#include "host/machine.hpp"
#include "host/process.hpp"
#include "query/stored_run.hpp"
#include "store/run_folder.hpp"
#include "store/run_requests.hpp"

namespace trainsitter {

RunWaiter::RunWaiter(Path folder, WaitEvent until, Time now) : folder_{std::move(folder)}, until_{until} {
  run_.verdict.run = {.folder = printable(folder_.native()), .state = RunState::lost};
  if (const auto record = read_run_record(folder_); record && !record->attempts.empty()) {
    const CheckpointReport* const known = record->checkpoints ? record->checkpoints->newest_good() : nullptr;
    checkpoints_after_ = std::max(record->attempts.back().started, known != nullptr ? known->written : Time{});
  }
  read_record(now);
  read_findings(true);
}

void RunWaiter::read_record(Time now) {
  // On NFS a file that is being replaced may not open.
  const auto record = read_run_record(folder_);
  if (!record) {
    is_over_ = now - *(ended_ = ended_.value_or(now)) > Seconds{10};
    return;
  }
  run_.verdict = verdict_in_record(folder_, *record);
  const CheckpointReport* const newest = record->checkpoints ? record->checkpoints->newest_good() : nullptr;
  if (newest != nullptr && newest->written > checkpoints_after_ + Seconds{0.001}) run_.saved = *newest;
  const RunState state = run_.verdict.run->state;
  if (state == RunState::running || (state == RunState::requeued && !stop_is_requested(folder_))) return ended_.reset();
  ended_ = ended_.value_or(now);
  // It writes its report and gives up its GPUs after its record.
  const bool is_leaving = record->pid_space == pid_space() && is_alive({record->front.pid, record->front.start_ticks});
  is_over_ = !is_leaving || now - *ended_ > Seconds{0.7};
}

void RunWaiter::read_findings(bool is_first) {
  const auto status = file_status(folder_ / journal_file);
  if (!status || std::exchange(journal_bytes_, status->st_size) == status->st_size) return;
  run_.finding.reset();
  for (const Finding& finding : read_journal(folder_).findings) {
    if (is_first) last_id_at_first_ = std::max(last_id_at_first_, finding.id);
    const bool counts = finding.severity > Severity::info && (!finding.cleared || finding.id > last_id_at_first_);
    if (counts && (!run_.finding || finding.severity >= run_.finding->severity)) run_.finding = finding;
  }
}

std::optional<WaitEvent> RunWaiter::poll(Time now) {
  if (!is_over_) read_record(now);
  read_findings(false);
  const Severity worst = run_.finding ? run_.finding->severity : Severity::info;
  if (until_ == WaitEvent::checkpoint && run_.saved) return until_;
  if (worst == Severity::critical && (until_ == WaitEvent::warning || until_ == WaitEvent::critical))
    return WaitEvent::critical;
  if (worst == Severity::warning && until_ == WaitEvent::warning) return until_;
  return is_over_ ? std::optional{WaitEvent::end} : std::nullopt;
}

}  // namespace trainsitter
