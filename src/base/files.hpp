#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"

namespace trainsitter {

using Path = std::filesystem::path;

// Always close-on-exec, so that nothing of ours leaks into a job.
Result<Fd> open_file(const Path& path, int flags);

// Returns the bytes read: empty at the end of the file. These three retry after a signal.
Result<std::string_view> read_some(int fd, std::span<char> buffer);
Result<std::string_view> read_at(int fd, std::span<char> buffer, std::uint64_t offset);
// Also waits when the descriptor is non-blocking and full.
Result<> write_all(int fd, std::string_view bytes);

// For output that has nowhere else to go if it fails.
void write_or_drop(int fd, std::string_view bytes);

Result<> read_in_pieces(const Path& path, const std::function<void(std::string_view)>& on_piece,
                        std::uint64_t from = 0);

// Refuses a file larger than `limit`.
Result<std::string> read_file(const Path& path, std::size_t limit = std::size_t{16} << 20);

// Readers see the old content or the new, never a mix.
Result<> replace_file(const Path& path, std::string_view content);
// `write` gets the descriptor of the new file.
Result<> replace_file_through(const Path& path, const std::function<Result<>(int)>& write);

Result<struct stat> file_status(const Path& path);
bool is_folder(const Path& path);
bool is_present(const Path& path);
// Absolute, without links as far as it exists, and with no slash at its end.
Path real_path(const Path& path);
// The path is that folder, or lies in it. Both must be real.
bool is_within(const Path& path, const Path& folder);
// Empty if it cannot be read.
Path link_target(const Path& link);
Time modified_time(const struct stat& status);

// Sorted by name.
Result<std::vector<std::filesystem::directory_entry>> list_folder(const Path& folder);
std::vector<std::filesystem::directory_entry> list_folder_or_nothing(const Path& folder);

}  // namespace trainsitter
