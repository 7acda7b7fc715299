#include "mirror/writer.hpp"

#include <atomic>
#include <future>
#include <ranges>

#include "base/text.hpp"
#include "checkpoint/spare.hpp"
#include "host/machine.hpp"
#include "store/probe_files.hpp"
#include "store/run_record.hpp"

namespace trainsitter {
namespace {

constexpr std::string_view scratch_folder = ".mirror";
constexpr std::string_view staged_link = ".mirror-staged";

bool is_as_listed(const Path& folder, const Manifest& manifest) {
  return std::ranges::all_of(manifest.files, [&](const MirroredFile& file) {
    const auto status = file_status(folder / file.name);
    return status && std::cmp_equal(status->st_size, file.size) && modified_time(*status) == file.modified;
  });
}

// Requests would stop the run again, and the job's own saves go as checkpoints.
bool belongs_to_record(const std::string& name, bool is_a_folder) {
  if (Path{name}.filename().native().starts_with('.')) return false;
  if (name.starts_with("hook/")) return name.starts_with("hook/setup") || name.starts_with("hook/facts");
  return is_a_folder ? name != "checkpoints"
                     : !is_one_of(name, {"stop", "stop-after-checkpoint", "hold", "save", "saved.json", "sample"});
}

// By links, so that a file which is replaced meanwhile is sent as one version.
void snapshot(const Path& run, const Path& within, const Path& to, std::vector<std::string>& names) {
  for (const auto& entry : list_folder_or_nothing(run / within)) {
    const std::string name = within / entry.path().filename();
    std::error_code error;
    const auto type = entry.symlink_status(error).type();
    if (!belongs_to_record(name, type == std::filesystem::file_type::directory)) continue;
    if (type == std::filesystem::file_type::directory) snapshot(run, name, to, names);
    if (type != std::filesystem::file_type::regular) continue;
    std::filesystem::create_directories(to / within, error);
    if (::link(entry.path().c_str(), (to / name).c_str()) == 0 ||
        std::filesystem::copy_file(entry.path(), to / name, error))
      names.push_back(name);
  }
}

}  // namespace

Result<std::vector<Manifest>> fetch_manifests(const MirrorStore& store, const Path& scratch) {
  std::error_code ignored;
  std::filesystem::remove_all(scratch, ignored);
  const auto fetched = store.fetch(std::string{manifests_folder}, scratch, [](std::uint64_t) { return true; });
  std::vector<Manifest> manifests = read_manifests(scratch);
  std::filesystem::remove_all(scratch, ignored);
  if (!fetched) return std::unexpected(fetched.error());
  return manifests;
}

MirrorWriter::MirrorWriter(std::unique_ptr<MirrorStore> store, Path run_folder, MirrorWriterId id)
    : store_{std::move(store)}, run_folder_{std::move(run_folder)}, id_{std::move(id)} {}

Result<> MirrorWriter::write_as_owner(bool stays) {
  const auto present = read_owner(*store_);
  if (!present) return std::unexpected(present.error());
  // Our own last word may have arrived without our hearing of it.
  const bool has_left = !stays && *present && !(*present)->writer && owner_ && (*present)->attempts == owner_->attempts;
  is_lost_ = *present && (*present)->writer != id_ && !has_left;
  if (is_lost_) return fail("another run writes there now");
  // Somebody has emptied it, or a mount has gone.
  if (!*present) manifests_.reset();
  if (*present) owner_ = **present;
  if (!owner_) return fail("it has vanished");
  if (const auto record = read_run_record(run_folder_)) {
    if (owner_->run.empty()) owner_->run = run_folder_.filename();
    owner_->started = record->started;
    owner_->attempts = record->attempts.size();
    owner_->has_stepped |= record->progress.position.has_value();
    owner_->has_finished = !stays && record->state == RunState::finished;
  }
  owner_->writer = stays ? std::optional{id_} : std::nullopt;
  return write_owner(*store_, *owner_);
}

Result<> MirrorWriter::stay_owner() {
  if (const Time now = steady_now(); now - confirmed_ >= between_signs_of_life) {
    if (auto written = write_as_owner(true); !written) return written;
    confirmed_ = now;
  }
  if (manifests_) return {};
  drop_staged_copy();
  auto fetched = fetch_manifests(*store_, run_folder_ / scratch_folder);
  if (!fetched) return std::unexpected(fetched.error());
  manifests_ = std::move(*fetched);
  return {};
}

Result<> MirrorWriter::leave() { return write_as_owner(false); }

bool MirrorWriter::holds(const Manifest& save) const {
  if (!manifests_) return false;
  for (const Manifest& one : *manifests_ | std::views::reverse) {
    // After a rollback an older one must become the newest again.
    if (one.is_whole && (save.resumes ? one.resumes : one.path == save.path)) return one.is_same_save(save);
  }
  return false;
}

std::string MirrorWriter::newest() const {
  std::string path;
  for (const Manifest& one : manifests_ ? std::span{*manifests_} : std::span<const Manifest>{}) {
    if (one.is_whole && one.resumes) path = one.path;
  }
  return path;
}

void MirrorWriter::drop_staged_copy() const {
  remove_spare({link_target(run_folder_ / staged_link), ""});
  ::unlink((run_folder_ / staged_link).c_str());
}

// From a second link or copy, since a job that saves faster than we send would else never have one arrive.
Result<bool> MirrorWriter::send(const WantedSave& save, const TransferWatch& watch) {
  const Path folder = Path{save.manifest.path}.parent_path();
  const bool has_room = disk_space(folder).value_or(DiskSpace{}).room() / 4 > save.manifest.bytes();
  const SpareRequest request{run_folder_, !is_overwritten_in_place_, is_overwritten_in_place_,
                             [&] { return watch(0); }};
  const auto staged = has_room ? make_spare(save.checkpoint, request) : fail("");
  if (staged) std::ignore = ::symlink(staged->folder.c_str(), (run_folder_ / staged_link).c_str());
  const bool is_staged = staged && is_as_listed(staged->folder, save.manifest);
  auto sent = send_from(is_staged ? Path{staged->folder} : folder, save.manifest, watch);
  is_overwritten_in_place_ |= is_staged && sent == false;
  if (staged) remove_spare(*staged);
  drop_staged_copy();
  return sent;
}

// Gives it its id. One that has been tried before goes on where it was.
Result<> MirrorWriter::begin_copy(Manifest& manifest) {
  const auto last = manifests_->empty() ? Manifest{} : manifests_->back();
  manifest.id = last.id;
  if (!last.is_whole && last.is_same_save(manifest)) return {};
  // Torn copies may be what has filled it. Credentials that cannot delete must not keep a newer one out.
  if (!last.is_whole) std::ignore = prune();
  if (auto stays = stay_owner(); !stays) return stays;
  manifest.id = fmt::format("{:07}-{:x}", parse_integer(last.id.substr(0, 7)).value_or(0) + 1,
                            static_cast<std::int64_t>(unix_seconds(wall_now())));
  // So that what a kill leaves behind is known to be ours.
  auto begun = store_->write(manifest.name(false), encode(manifest));
  if (begun) manifests_->push_back(manifest);
  return begun;
}

Result<bool> MirrorWriter::send_from(const Path& folder, Manifest manifest, const TransferWatch& watch) {
  if (const auto stays = stay_owner(); !stays) return std::unexpected(stays.error());
  if (!is_as_listed(folder, manifest)) return false;
  if (const auto begun = begin_copy(manifest); !begun) return std::unexpected(begun.error());

  std::atomic<bool> goes_on = true;
  const std::vector<std::string> names = manifest.file_names();
  auto sums = std::async(std::launch::async, [&] {
    std::vector<std::string> all(names.size());
    for (std::size_t at = 0; at < names.size(); ++at)
      all[at] = checksum_of(folder / names[at], [&] { return goes_on.load(); }).value_or("");
    return all;
  });
  Time looked = steady_now();
  const auto sent = store_->send(folder, names, manifest.files_folder(), [&](std::uint64_t bytes) {
    const bool is_due = steady_now() - looked > Seconds{2};
    if (is_due) looked = steady_now();
    return watch(bytes) && (!is_due || is_as_listed(folder, manifest));
  });
  goes_on = sent.has_value();
  const std::vector<std::string> checksums = sums.get();
  if (!is_as_listed(folder, manifest)) return false;
  if (!sent) return std::unexpected(sent.error());
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (checksums[at].empty()) return fail("cannot read {}", (folder / names[at]).native());
    manifest.files[at].crc64 = checksums[at];
  }
  if (const auto stays = stay_owner(); !stays) return std::unexpected(stays.error());
  if (manifests_->empty() || manifests_->back().id != manifest.id) return fail("it was emptied meanwhile");
  manifest.loop = loop_that_saved(run_folder_, manifest.path);
  manifest.is_whole = true;
  if (const auto ended = store_->write(manifest.name(true), encode(manifest)); !ended)
    return std::unexpected(ended.error());
  manifests_->back() = std::move(manifest);
  return true;
}

// A copy stops counting before its files go, and the list of those goes last.
Result<> MirrorWriter::prune() {
  if (auto stays = stay_owner(); !stays) return stays;
  std::vector<std::string> rounds[3];
  const std::vector<Manifest> doomed = superfluous_in(*manifests_);
  for (const Manifest& one : doomed) {
    rounds[0].push_back(one.name(true));
    for (const MirroredFile& file : one.files) rounds[1].push_back(one.files_folder() + "/" + file.name);
    rounds[2].push_back(one.name(false));
    std::ranges::find(*manifests_, one.id, &Manifest::id)->is_whole = false;
  }
  for (const std::vector<std::string>& names : rounds) {
    if (auto removed = names.empty() ? Result<>{} : store_->remove(names); !removed) return removed;
  }
  std::erase_if(*manifests_, [](const Manifest& one) { return !one.is_whole; });
  return {};
}

Result<> MirrorWriter::send_run_folder(const TransferWatch& watch) {
  if (owner_->run.empty()) owner_->run = run_folder_.filename();
  const Path scratch = run_folder_ / scratch_folder;
  std::error_code ignored;
  std::filesystem::remove_all(scratch, ignored);
  std::vector<std::string> names;
  snapshot(run_folder_, "", scratch, names);
  auto sent = store_->send(scratch, names, owner_->run, watch);
  std::filesystem::remove_all(scratch, ignored);
  return sent;
}

}  // namespace trainsitter
