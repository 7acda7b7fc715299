#include "cli/mirror_start.hpp"

#include <thread>

#include "base/secrets.hpp"
#include "base/units.hpp"
#include "cli/console.hpp"
#include "cli/progress_meter.hpp"
#include "cli/run_launch.hpp"
#include "control/job_sources.hpp"
#include "control/supervisor.hpp"
#include "host/environment.hpp"
#include "host/machine.hpp"
#include "mirror/restore.hpp"
#include "mirror/writer.hpp"
#include "query/stored_run.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {
namespace {

TransferWatch download_meter(std::uint64_t total) {
  return [meter = std::make_shared<ProgressMeter>("fetching", total), done = std::uint64_t{0}](auto bytes) mutable {
    if (bytes > done) meter->add(bytes - std::exchange(done, bytes));
    return true;
  };
}

// A copy there would go with the job's own disk, and be taken for one of its checkpoints.
Result<> require_apart(const Settings& settings) {
  if (is_remote(*settings.mirror)) return {};
  const Path mirror = real_path(*settings.mirror);
  Path there = mirror;
  while (!is_present(there)) there = there.parent_path();
  const Path own = real_path(settings.checkpoints.folder.value_or("."));
  const auto device_of = [](const Path& path) {
    const auto status = file_status(path);
    return status ? status->st_dev : 0;
  };
  if (is_within(mirror, own) && (settings.checkpoints.folder || device_of(there) == device_of(own)))
    return fail("it lies in {}, where the job saves; name a folder on another disk", own.native());
  return {};
}

// Takes up one mirror.
class MirrorClaim {
 public:
  MirrorClaim(const Settings& settings, const CommandIdentity& command, const std::string& name,
              const std::optional<EarlierRun>& own)
      : settings_{settings}, command_{command}, name_{name}, own_{own} {}

  Result<MirrorStart> run() {
    if (const auto apart = require_apart(settings_); !apart) return std::unexpected(apart.error());
    const auto found = await_last_writer();
    if (!found) return std::unexpected(found.error());
    const auto manifests = *found ? fetch_manifests(*store_, scratch_) : std::vector<Manifest>{};
    if (!manifests) return std::unexpected(manifests.error());
    const bool is_of_own = *found && own_ && is_its_run(**found, own_->record);
    // A start that has come to nothing, as with a mistyped command, leaves the mirror free.
    const bool is_free = !*found || (!(*found)->has_stepped && !(*found)->has_finished && manifests->empty());
    MirrorOwner owner = is_free ? MirrorOwner{.run = found->value_or(MirrorOwner{}).run} : **found;
    if (const auto fits = is_free || is_of_own ? Result<>{} : require_same_job(owner); !fits)
      return std::unexpected(fits.error());
    if (!is_of_own && owner.has_finished) return MirrorStart{.has_finished = true};

    // Words that `resume` adds do not make it another command's.
    if (is_free) owner.command = command_.words;
    owner.array_task = command_.array_task;
    owner.has_finished = false;
    owner.writer = writer_id_of(process_status(::getpid()).value().id);
    if (const auto claimed = write_owner(*store_, owner); !claimed) return std::unexpected(claimed.error());
    if (is_free) return MirrorStart{};
    const auto run = restore(owner, *manifests);
    if (!run) return std::unexpected(run.error());
    return MirrorStart{*run};
  }

 private:
  // Unless it has gone further elsewhere.
  static bool is_its_run(const MirrorOwner& owner, const RunRecord& record) {
    return abs(record.started - owner.started) < Seconds{0.001} && record.attempts.size() >= owner.attempts;
  }

  Result<> require_same_job(const MirrorOwner& owner) const {
    if (!is_same_command(owner.command, command_.words) || owner.array_task != command_.array_task)
      return fail("it holds the run of another command: {}", printable(shell_command(owner.command), 1000));
    if (settings_.recovery.is_resumed) return fail("it holds another run, or this one has gone on elsewhere since");
    if (settings_.fresh) return fail("it holds a run already; to train anew, name another mirror");
    return {};
  }

  // A machine that has vanished cannot be told from a live one but by waiting for its next sign.
  Result<std::optional<MirrorOwner>> await_last_writer() const {
    auto first = read_owner(*store_);
    if (!first || !*first || !(*first)->writer) return first;
    const MirrorWriterId writer = *(*first)->writer;
    const auto refusal = [&] { return fail("a live run on {} is writing it", writer.host); };
    if (writer.pid_space == pid_space()) return is_alive({writer.pid, writer.start_ticks}) ? refusal() : first;
    const Seconds wait = writers_longest_silence - std::max(Seconds{0}, wall_now() - (*first)->updated);
    if (wait > Seconds{0})
      print_remark(
          fmt::format("waiting {} to see whether the run on {} still lives", format_duration(wait), writer.host));
    for (const Time until = steady_now() + wait; steady_now() < until;) {
      std::this_thread::sleep_for(std::min(Seconds{3}, until - steady_now()));
      auto now = read_owner(*store_);
      if (!now || !*now || !(*now)->writer) return now;
      if ((*now)->updated != (*first)->updated) return refusal();
    }
    return first;
  }

  std::optional<EarlierRun> run_here(const MirrorOwner& owner) const {
    if (own_ && is_its_run(owner, own_->record)) return own_;
    for (const Path& folder : run_folders_in(settings_.runs_folder())) {
      if (const auto record = read_run_record(folder); record && is_its_run(owner, *record))
        return EarlierRun{folder, *record};
    }
    return std::nullopt;
  }

  Result<EarlierRun> fetch_run(const MirrorOwner& owner) const {
    std::error_code ignored;
    const auto fetched = store_->fetch(owner.run, scratch_, download_meter(0));
    auto record = fetched ? read_run_record(scratch_) : std::unexpected(fetched.error());
    const auto folder = record ? create_run_folder(settings_.runs_folder(), name_) : std::unexpected(record.error());
    const bool is_in_place = folder && ::rename(scratch_.c_str(), folder->c_str()) == 0;
    std::filesystem::remove_all(scratch_, ignored);
    if (!is_in_place) return folder ? fail_system("restore", folder->native()) : std::unexpected(folder.error());
    // Its claims are on files that are gone, and perhaps in another place.
    CheckpointRecord claims{command_, real_path(settings_.checkpoints.folder.value_or(".")), record->started};
    claims.sources = sum_sources(command_.words);
    if (const auto begun = begin_checkpoint_record(*folder, claims, user_state_folder()); !begun)
      return std::unexpected(begun.error());
    record->checkpoints.reset();
    record->directory = command_.directory;
    if (const auto written = write_run_record(*folder, *record); !written) return std::unexpected(written.error());
    return EarlierRun{*folder, *record};
  }

  Result<EarlierRun> restore(const MirrorOwner& owner, std::span<const Manifest> manifests) const {
    const auto here = run_here(owner);
    if (here && !own_ && here->record.pid_space == pid_space() && state_now(here->record) == RunState::running)
      return fail("its run is still live here, as {}", here->folder.native());
    auto run = here ? *here : fetch_run(owner);
    if (!run) return run;
    const auto& survey = run->record.checkpoints;
    const CheckpointReport* const newest = survey ? survey->newest_good() : nullptr;
    if (newest != nullptr && is_present(newest->path)) return run;
    const auto claims = restore_saves(
        *store_, manifests,
        {run->folder, command_.directory, [](std::string_view text) { print_remark(text); }, download_meter});
    if (!claims) return std::unexpected(claims.error());
    if (const auto noted = append_claims(run->folder, *claims); !noted) return std::unexpected(noted.error());
    PolicyState policy = read_policy_state(run->folder);
    reopen_run(*run, policy);
    return run;
  }

  const Settings& settings_;
  const CommandIdentity& command_;
  const std::string& name_;
  const std::optional<EarlierRun>& own_;
  std::unique_ptr<MirrorStore> store_ = open_store(*settings_.mirror);
  Path scratch_ = settings_.runs_folder() / fmt::format(".mirror-{}", ::getpid());
};

}  // namespace

Result<MirrorStart> take_up_mirror(const Settings& settings, const CommandIdentity& command, const std::string& name,
                                   const std::optional<EarlierRun>& own) {
  auto start = MirrorClaim{settings, command, name, own}.run();
  if (!start)
    return fail("the mirror {} cannot be used: {}", shown_destination(*settings.mirror), start.error().message);
  return start;
}

Result<std::string> with_mirror_fetched(const std::string& word) {
  if (!is_remote(word) || is_present(word)) return word;
  const auto store = open_store(word);
  const auto refusal = [&](std::string_view why) { return fail("cannot read {}: {}", shown_destination(word), why); };
  const auto owner = read_owner(*store);
  if (!owner) return refusal("there is no such file, and " + owner.error().message);
  if (!*owner || (*owner)->run.empty()) return refusal("no run is mirrored there");
  if (user_state_folder().empty()) return refusal("there is no home folder to keep its copy in");
  const std::string key = fmt::format("{} {}", shown_destination(word), unix_seconds((*owner)->started));
  const Path copy = user_state_folder() / "mirrors" / fmt::format("{:x}", StringHash{}(key));
  const auto fetched = store->fetch((*owner)->run, copy / (*owner)->run, download_meter(0));
  if (!fetched) return refusal(fetched.error().message);
  return copy.native();
}

}  // namespace trainsitter
