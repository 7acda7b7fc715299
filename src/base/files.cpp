#include "base/files.hpp"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <memory>

namespace trainsitter {
namespace {

std::unexpected<Error> bare_system_error() {
  const int number = errno;
  return std::unexpected(Error{std::generic_category().message(number), number});
}

}  // namespace

Result<Fd> open_file(const Path& path, int flags) {
  Fd fd{::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, 0666)};
  if (!fd) return fail_system("open", path.native());
  return fd;
}

Result<std::string_view> read_some(int fd, std::span<char> buffer) {
  const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
  if (count < 0) return bare_system_error();
  return std::string_view{buffer.data(), static_cast<std::size_t>(count)};
}

Result<std::string_view> read_at(int fd, std::span<char> buffer, std::uint64_t offset) {
  const ssize_t count = TEMP_FAILURE_RETRY(::pread(fd, buffer.data(), buffer.size(), static_cast<off_t>(offset)));
  if (count < 0) return bare_system_error();
  return std::string_view{buffer.data(), static_cast<std::size_t>(count)};
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else {
      return bare_system_error();
    }
  }
  return {};
}

void write_or_drop(int fd, std::string_view bytes) { [[maybe_unused]] const auto written = write_all(fd, bytes); }

Result<> read_in_pieces(const Path& path, const std::function<void(std::string_view)>& on_piece, std::uint64_t from) {
  const auto fd = open_file(path, O_RDONLY | O_NONBLOCK);
  if (!fd) return std::unexpected(fd.error());
  if (from > 0) ::lseek(fd->get(), static_cast<off_t>(from), SEEK_SET);
  // Not cleared, since most calls only find that a file has not grown.
  const auto buffer = std::make_unique_for_overwrite<std::array<char, std::size_t{1} << 16>>();
  while (true) {
    const auto piece = read_some(fd->get(), *buffer);
    if (!piece) return fail_system("read", path.native(), piece.error().number);
    if (piece->empty()) return {};
    on_piece(*piece);
  }
}

Result<std::string> read_file(const Path& path, std::size_t limit) {
  // Non-blocking, so that a named pipe in a file's place cannot hold us.
  const auto fd = open_file(path, O_RDONLY | O_NONBLOCK);
  if (!fd) return std::unexpected(fd.error());
  std::string content;
  std::array<char, 16384> buffer;
  while (content.size() <= limit) {
    const auto chunk = read_some(fd->get(), buffer);
    if (!chunk) return fail_system("read", path.native(), chunk.error().number);
    if (chunk->empty()) return content;
    content += *chunk;
  }
  return fail("{} is larger than the limit of {} bytes", path.native(), limit);
}

Result<> replace_file(const Path& path, std::string_view content) {
  return replace_file_through(path, [&](int fd) { return write_all(fd, content); });
}

Result<> replace_file_through(const Path& path, const std::function<Result<>(int)>& write) {
  const Path draft = path.parent_path() / fmt::format(".{}.{}", path.filename().native(), ::getpid());
  const auto fd = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (!fd) return fail_system("write", path.native(), fd.error().number);
  const auto written = write(fd->get());
  if (written && ::rename(draft.c_str(), path.c_str()) == 0) return {};
  const int number = written ? errno : written.error().number;
  ::unlink(draft.c_str());
  return fail_system("write", path.native(), number);
}

Result<struct stat> file_status(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return fail_system("open", path.native());
  return status;
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

bool is_present(const Path& path) { return ::access(path.c_str(), F_OK) == 0; }

Path real_path(const Path& path) {
  std::error_code error;
  const Path absolute = std::filesystem::absolute(path, error);
  Path real = std::filesystem::weakly_canonical(absolute, error);
  if (error) real = absolute.lexically_normal();
  return real.has_filename() ? real : real.parent_path();
}

bool is_within(const Path& path, const Path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

Path link_target(const Path& link) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored);
}

Time modified_time(const struct stat& status) {
  return time_at(static_cast<double>(status.st_mtim.tv_sec) + static_cast<double>(status.st_mtim.tv_nsec) / 1e9);
}

Result<std::vector<std::filesystem::directory_entry>> list_folder(const Path& folder) {
  std::vector<std::filesystem::directory_entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator at{folder, error}, end; !error && at != end; at.increment(error)) {
    entries.push_back(*at);
  }
  if (error) return fail_system("list", folder.native(), error.value());
  std::ranges::sort(entries, {}, [](const auto& entry) -> const std::string& { return entry.path().native(); });
  return entries;
}

std::vector<std::filesystem::directory_entry> list_folder_or_nothing(const Path& folder) {
  return list_folder(folder).value_or(std::vector<std::filesystem::directory_entry>{});
}

}  // namespace trainsitter
