#pragma once

#include <optional>

#include "base/files.hpp"

namespace trainsitter {

inline constexpr std::string_view manifests_folder = "manifests";

struct MirroredFile {
  std::string name;  // Within the folder that its checkpoint lies in.
  std::uint64_t size = 0;
  Time modified;
  std::string crc64;
};

// A file or a link beside a checkpoint that names it, such as "latest".
struct Marker {
  std::string name;
  std::string text;
  bool is_link = false;
};

// One checkpoint's copy in a mirror. It is written twice: before the files as a list of them, and after them whole.
struct Manifest {
  std::string id;  // They sort in the order in which they were sent.
  std::string path;
  std::string series;
  std::string directory;  // The job's working folder.
  Time written;
  bool resumes = false;           // Otherwise it is the best, or an export.
  std::vector<std::string> best;  // The paths of the run's best checkpoints at the time.
  std::vector<Marker> markers;
  std::string loop;  // The probe's record of the training loop that saved it, since a job may have several.
  std::vector<MirroredFile> files;
  bool is_whole = false;

  std::string files_folder() const { return "saves/" + id; }
  std::string name(bool whole) const;
  std::vector<std::string> file_names() const;
  std::uint64_t bytes() const;
  // The same path, and files of the same sizes and times.
  bool is_same_save(const Manifest& other) const;
};

std::string encode(const Manifest& manifest);
// Nothing if it is damaged, or if a name in it leads out of its folder.
std::optional<Manifest> decode_manifest(std::string_view text);
// One for each copy, whole or torn, oldest first.
std::vector<Manifest> read_manifests(const Path& folder);

bool is_plain_name(std::string_view name);
Result<std::string> checksum_of(const Path& file, const std::function<bool()>& goes_on);

// What belongs with the copy that `resumed` names: the best, and the newest of each other series. `all` is oldest
// first.
std::vector<const Manifest*> companions_of(const Manifest& resumed, std::span<const Manifest> all);
// All but the newest three that a job can resume from, and what belongs with those.
std::vector<Manifest> superfluous_in(std::span<const Manifest> all);

}  // namespace trainsitter
