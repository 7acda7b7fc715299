#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checkpoint/checkpoint_name.hpp"
#include "checkpoint/conventions.hpp"
#include "checkpoint/inspection.hpp"

namespace trainsitter {

struct CheckpointFile {
  std::string name;  // Within the checkpoint, or within the folder of one that is a file.
  std::uint64_t size = 0;
  Time modified;
  std::uint64_t inode = 0;
  bool is_link = false;

  bool operator==(const CheckpointFile&) const = default;
  std::string_view last_part() const { return std::string_view{name}.substr(name.rfind('/') + 1); }
};

// What one save has left on the disk.
struct Checkpoint {
  std::string path;
  std::vector<std::string> companions;  // Files beside it that belong with it, by their names.
  std::optional<CheckpointName> name;   // Nothing if it has no number.
  bool is_folder = false;
  bool is_link = false;
  std::vector<CheckpointFile> files;
  std::optional<Fault> listing_fault;
  Time changed;  // When any file in it last did.
  Time touched;  // That, or when one was last added or removed.
  Time written;  // When most of its state changed, which notes and exports added later do not move.

  std::string_view filename() const { return std::string_view{path}.substr(path.rfind('/') + 1); }
  Path folder() const;
  Path path_of(const CheckpointFile& file) const { return (is_folder ? Path{path} : folder()) / file.name; }
  // Itself and its companions.
  std::vector<Path> parts() const;
  std::uint64_t bytes() const;
  bool has_file(std::string_view name_within) const;
  std::vector<const Convention*> conventions() const;
};

// Looks at its files anew.
Checkpoint relisted(const Checkpoint& checkpoint);

struct FolderEntry {
  std::string name;
  bool is_folder = false;  // Also a link to one.
  bool is_link = false;
};

// Sorted by name. Several times as quick as the standard library's listing.
Result<std::vector<FolderEntry>> entries_of(const std::string& folder);

}  // namespace trainsitter
