#include "mirror/restore.hpp"

#include <cmath>
#include <ranges>

#include "base/text.hpp"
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

// Brings back the checkpoints of one mirror.
class Restorer {
 public:
  Restorer(const MirrorStore& store, const RestoreRequest& request) : store_{store}, request_{request} {}

  // Returns false if the copy is damaged.
  Result<bool> restore(const Manifest& manifest) {
    const Path path = rebased(manifest.path, manifest);
    const Path folder = path.parent_path();
    if (!std::ranges::all_of(manifest.files,
                             [&](const auto& file) { return is_same_file(folder / file.name, file); })) {
      const Path draft = folder / ".trainsitter-restore";
      std::error_code ignored;
      std::filesystem::remove_all(draft, ignored);
      auto restored = bring(manifest, draft);
      std::filesystem::remove_all(draft, ignored);
      if (restored != true) return restored;
      request_.remark(fmt::format("restored {} from the mirror", printable(path.native(), 1000)));
    }
    if (manifest.resumes && !manifest.tracker_file.empty() && claims.empty()) {
      if (const auto pointed = replace_file(folder / manifest.tracker_file, manifest.tracker_text); !pointed)
        return std::unexpected(pointed.error());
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

  Result<bool> bring(const Manifest& manifest, const Path& draft) const {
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
      if (is_same_file(target, file)) continue;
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
    const auto restored = restorer.restore(manifest);
    if (!restored) return std::unexpected(restored.error());
    if (!*restored) continue;
    for (const Manifest* const other : companions_of(manifest, manifests)) {
      if (const auto too = restorer.restore(*other); !too) return std::unexpected(too.error());
    }
    return std::move(restorer.claims);
  }
  if (has_any) return fail("all of its checkpoints are damaged; to train anew, name another mirror");
  return std::vector<Claim>{};
}

}  // namespace trainsitter
