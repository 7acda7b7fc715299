#include "mirror/restore.hpp"

#include <cmath>
#include <ranges>

#include "base/text.hpp"
#include "checkpoint/choice.hpp"
#include "checkpoint/set_aside.hpp"
#include "store/probe_files.hpp"

namespace trainsitter {
namespace {

bool is_same_file(const Path& path, const MirroredFile& file) {
  const auto status = file_status(path);
  return status && std::cmp_equal(status->st_size, file.size) &&
         abs(modified_time(*status) - file.modified) < Seconds{0.001};
}

// A checkpoint is known by its time, and not every store keeps that.
void set_modified(const Path& path, Time time) {
  const double whole = std::floor(unix_seconds(time));
  const timespec at{static_cast<time_t>(whole), static_cast<long>((unix_seconds(time) - whole) * 1e9)};
  const timespec times[] = {at, at};
  ::utimensat(AT_FDCWD, path.c_str(), times, 0);
}

std::optional<Time> time_of_sound_save(const Path& path) {
  CheckpointIndex index{path, {}};
  index.note_writer_has_ended(true);
  const auto place = index.scan() ? choose_checkpoint(index, {}) : std::nullopt;
  return place.transform([&](CheckpointPlace found) { return index.at(found).written; });
}

Result<> put_marker(const Marker& marker, const Path& path) {
  if (!marker.is_link) return replace_file(path, marker.text);
  if (!link_target(path).empty()) ::unlink(path.c_str());
  return ::symlink(marker.text.c_str(), path.c_str()) == 0 || errno == EEXIST ? Result<>{}
                                                                              : fail_system("create", path.native());
}

// Brings back the checkpoints of one mirror.
class Restorer {
 public:
  Restorer(const MirrorStore& store, const RestoreRequest& request) : store_{store}, request_{request} {}

  // Returns false if the copy is damaged. Only the one that the job resumes from displaces anything.
  Result<bool> restore(const Manifest& manifest, bool is_resumed) {
    const Path path = rebased(manifest.path, manifest);
    const Path folder = path.parent_path();
    // A disk may outlive the run folder, and hold saves that never reached the mirror.
    if (const auto written = is_resumed ? time_of_sound_save(path) : std::nullopt;
        written > manifest.written + Seconds{0.001}) {
      claims.push_back({path, rebased(manifest.series, manifest), *written, Basis::seen});
      return true;
    }
    const auto is_there = [&](const MirroredFile& file) {
      return is_resumed ? is_same_file(folder / file.name, file) : is_present(folder / file.name);
    };
    if (!std::ranges::all_of(manifest.files, is_there)) {
      const Path draft = folder / ".trainsitter-restore";
      std::error_code ignored;
      std::filesystem::remove_all(draft, ignored);
      auto restored = bring(manifest, draft, is_there);
      std::filesystem::remove_all(draft, ignored);
      if (restored != true) return restored;
      request_.remark(fmt::format("restored {} from the mirror", printable(path.native(), 1000)));
    }
    for (const Marker& marker : is_resumed ? std::span{manifest.markers} : std::span<const Marker>{}) {
      if (const auto put = put_marker(marker, folder / marker.name); !put) return std::unexpected(put.error());
    }
    if (const auto noted = note_loop_that_saved(request_.run_folder, path, manifest.written, manifest.loop); !noted)
      return std::unexpected(noted.error());
    claims.push_back({path, rebased(manifest.series, manifest), manifest.written, Basis::seen});
    return true;
  }

  std::vector<Claim> claims;

 private:
  Path rebased(const Path& path, const Manifest& manifest) const {
    if (manifest.directory == request_.directory || !is_within(path, manifest.directory)) return path;
    return request_.directory / path.lexically_relative(manifest.directory);
  }

  Result<bool> bring(const Manifest& manifest, const Path& draft,
                     const std::function<bool(const MirroredFile&)>& is_there) const {
    std::error_code error;
    std::filesystem::create_directories(draft, error);
    if (error) return fail_system("create", draft.parent_path().native(), error.value());
    if (const auto fetched = store_.fetch(manifest.files_folder(), draft, request_.watch(manifest.bytes())); !fetched)
      return std::unexpected(fetched.error());
    for (const MirroredFile& file : manifest.files) {
      if (checksum_of(draft / file.name, [] { return true; }) == file.crc64) continue;
      request_.remark(fmt::format("the mirror's copy of {} is damaged, and is passed over", printable(file.name)));
      return false;
    }
    for (const MirroredFile& file : manifest.files) {
      const Path target = draft.parent_path() / file.name;
      if (is_there(file)) continue;
      if (is_present(target)) {
        const auto moved = set_aside({.path = target}, request_.run_folder);
        if (!moved) return std::unexpected(moved.error());
        request_.remark(printable(fmt::format("moved {} to {}", target.native(), moved->native()), 1000));
      }
      set_modified(draft / file.name, file.modified);
      std::filesystem::create_directories(target.parent_path(), error);
      if (::rename((draft / file.name).c_str(), target.c_str()) != 0) return fail_system("restore", target.native());
    }
    return true;
  }

  const MirrorStore& store_;
  const RestoreRequest& request_;
};

}  // namespace

Result<std::vector<Claim>> restore_saves(const MirrorStore& store, std::span<const Manifest> manifests,
                                         const RestoreRequest& request) {
  Restorer restorer{store, request};
  bool has_any = false;
  for (const Manifest& manifest : manifests | std::views::reverse) {
    if (!manifest.is_whole || !manifest.resumes) continue;
    has_any = true;
    const auto restored = restorer.restore(manifest, true);
    if (!restored) return std::unexpected(restored.error());
    if (!*restored) continue;
    for (const Manifest* const other : companions_of(manifest, manifests)) {
      if (const auto too = restorer.restore(*other, false); !too) return std::unexpected(too.error());
    }
    return std::move(restorer.claims);
  }
  if (has_any) return fail("all of its checkpoints are damaged; to train anew, name another mirror");
  return std::vector<Claim>{};
}

}  // namespace trainsitter
