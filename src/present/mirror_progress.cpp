#include "present/mirror_progress.hpp"

#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace trainsitter {

std::string MirrorProgress::next(const std::optional<MirrorStatus>& status, Time now) {
  if (!status) return std::exchange(drawn_, std::nullopt) && on_terminal_ ? "\r\x1b[K" : "";
  if (drawn_ && now - *drawn_ < Seconds{on_terminal_ ? 0.2 : 15}) return "";
  drawn_ = now;
  std::string line = "trainsitter: waiting for the mirror";
  if (status->failing_since) {
    line += fmt::format(", which has failed for {}; Ctrl-C gives up", format_duration(now - *status->failing_since));
  } else if (!status->sending.empty()) {
    constexpr std::uint64_t width = 20;
    const std::uint64_t total = std::max<std::uint64_t>({1, status->total_bytes, status->sent_bytes});
    line = fmt::format("trainsitter: sending {} [{:<{}}] {} of {}",
                       printable(Path{status->sending}.filename().native(), 20),
                       std::string(width * status->sent_bytes / total, '='), width, format_bytes(status->sent_bytes),
                       format_bytes(total));
  }
  return on_terminal_ ? "\r" + line + "\x1b[K" : line + "\n";
}

}  // namespace trainsitter
