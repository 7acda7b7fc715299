#include "logs/file_follower.hpp"

#include <fcntl.h>
#include <poll.h>

#include <array>

namespace trainsitter {
namespace {

constexpr std::size_t remembered_bytes = 256;
constexpr std::size_t chunk_bytes = std::size_t{1} << 17;

}  // namespace

Result<> FileFollower::open() {
  auto fd = path_ == "-" ? Fd{::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)} : open_file(path_, O_RDONLY | O_NONBLOCK);
  if (!fd) return std::unexpected(fd.error());
  struct stat status{};
  if (::fstat(fd->get(), &status) != 0) return fail_system("read", path_.native());
  fd_ = std::move(*fd);
  identity_ = {status.st_dev, status.st_ino};
  is_stream_ = !S_ISREG(status.st_mode);
  if (!is_stream_) modified_ = modified_time(status);
  start_over();
  return {};
}

void FileFollower::start_over() {
  const bool whole_file_format = format() == LogFormat::json_document || format() == LogFormat::table;
  if (decoder_ && !whole_file_format) decoder_->finish();
  if (whole_file_format) interpreter_.expect_repeats();
  decoder_ = std::make_unique<FileDecoder>(interpreter_, run_);
  is_ignored_ = false;
  offset_ = 0;
  last_bytes_.clear();
}

void FileFollower::ignore_content_before(Time time) {
  // File times come from a clock that lags by up to a tick.
  constexpr Seconds tick{0.01};
  const auto status = file_status(path_);
  if (!status || !S_ISREG(status->st_mode) || modified_time(*status) > time - tick || !open()) return;
  // The start is read all the same, for the format and for a table's header.
  std::array<char, 16384> buffer;
  const std::string_view start = read_at(fd_.get(), buffer, 0).value_or("");
  // W&B never adds to an old file, so whatever else comes to this one is another job's.
  is_ignored_ = start.starts_with(WandbRecords::magic);
  if (is_ignored_) return;
  const std::string_view first_line = start.substr(0, start.find('\n') + 1);
  const bool is_events = is_event_header(start);
  const std::string_view opening =
      is_events
          ? start.substr(0, event_header_bytes + std::min<std::uint64_t>(event_payload_length(start), buffer.size()) +
                                event_footer_bytes)
          : first_line;
  if (is_events || std::ranges::none_of(first_line, [](char c) { return c == '{' || c == ':' || c == '.'; })) {
    decoder_->feed(opening);
    decoder_->settle();
  }
  offset_ = static_cast<std::uint64_t>(std::max<off_t>(0, ::lseek(fd_.get(), 0, SEEK_END)));
  const std::size_t kept = std::min<std::uint64_t>(offset_, remembered_bytes);
  last_bytes_ = read_at(fd_.get(), std::span{buffer}.first(kept), offset_ - kept).value_or("");
}

Result<bool> FileFollower::poll(const ReadObserver& observer) {
  if (format() == LogFormat::binary && is_stream_) return false;
  if (!fd_) {
    if (const auto opened = open(); !opened) return std::unexpected(opened.error());
  }
  if (is_stream_ || path_ == "-") return read_on(observer);

  // Opening it anew is what makes NFS show another machine's writes.
  const auto current = open_file(path_, O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (!current || ::fstat(current->get(), &status) != 0) return read_on(observer);
  if (std::pair{status.st_dev, status.st_ino} != identity_) {
    // What was still written to the old file comes first.
    const auto old_had_more = read_on([](std::size_t) { return true; });
    if (!open()) return old_had_more;
  } else if (was_rewritten(status)) {
    start_over();
  }
  modified_ = modified_time(status);
  return read_on(observer);
}

bool FileFollower::was_rewritten(const struct stat& status) {
  if (std::cmp_less(status.st_size, offset_)) return true;
  std::array<char, remembered_bytes> buffer;
  const auto found = read_at(fd_.get(), std::span{buffer}.first(last_bytes_.size()), offset_ - last_bytes_.size());
  return found && *found != last_bytes_;
}

Result<bool> FileFollower::read_on(const ReadObserver& observer) {
  if (is_ignored_) return false;
  std::array<char, chunk_bytes> buffer;
  for (bool any = false;; any = true) {
    pollfd ready{fd_.get(), POLLIN, 0};
    if (is_stream_ && ::poll(&ready, 1, waits_ ? -1 : 0) == 0) return any;
    const auto bytes = is_stream_ ? read_some(fd_.get(), buffer) : read_at(fd_.get(), buffer, offset_);
    if (!bytes) return fail_system("read", path_.native(), bytes.error().number);
    stream_has_ended_ = is_stream_ && bytes->empty();
    if (bytes->empty()) return any;
    remember(*bytes);
    decoder_->feed(*bytes);
    if (format() == LogFormat::binary) break;
    if (!observer(bytes->size())) return true;
  }
  return true;
}

void FileFollower::remember(std::string_view bytes) {
  offset_ += bytes.size();
  last_bytes_ += bytes.substr(bytes.size() - std::min(bytes.size(), remembered_bytes));
  last_bytes_.erase(0, last_bytes_.size() - std::min(last_bytes_.size(), remembered_bytes));
}

void FileFollower::settle() {
  if (decoder_) decoder_->settle();
}

void FileFollower::finish() {
  if (decoder_) decoder_->finish();
}

}  // namespace trainsitter
