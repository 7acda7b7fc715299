#pragma once

#include <memory>
#include <optional>

#include "base/files.hpp"

namespace trainsitter {

// It is told the bytes so far, several times a second. Returning false calls the transfer off.
using TransferWatch = std::function<bool(std::uint64_t)>;

// The files at a mirror's place, by their names within it.
class MirrorStore {
 public:
  virtual ~MirrorStore() = default;

  // Nothing if there is no such file.
  virtual Result<std::optional<std::string>> read(const std::string& name) const = 0;
  virtual Result<> write(const std::string& name, std::string_view text) const = 0;
  // It skips those that are there already, by size and time.
  virtual Result<> send(const Path& from, std::span<const std::string> names, const std::string& folder,
                        const TransferWatch& watch) const = 0;
  // A folder that is not there is empty.
  virtual Result<> fetch(const std::string& folder, const Path& to, const TransferWatch& watch) const = 0;
  virtual Result<> remove(std::span<const std::string> names) const = 0;
};

// As rclone tells them apart: a colon comes before any slash.
bool is_remote(std::string_view destination);
// Without the parameters of a connection string, which may be credentials.
std::string shown_destination(std::string_view destination);

std::unique_ptr<MirrorStore> open_store(const std::string& destination);
std::unique_ptr<MirrorStore> open_folder_store(Path root);
std::unique_ptr<MirrorStore> open_rclone_store(std::string destination);

}  // namespace trainsitter
