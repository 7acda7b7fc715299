#include "store/run_requests.hpp"

#include "base/text.hpp"

namespace trainsitter {
namespace {

constexpr const char* stop_file = "stop";
constexpr const char* stop_after_checkpoint_file = "stop-after-checkpoint";
constexpr const char* hold_file = "hold";

}  // namespace

Result<> request_stop(const Path& folder, bool after_checkpoint) {
  const auto made = open_file(folder / (after_checkpoint ? stop_after_checkpoint_file : stop_file), O_WRONLY | O_CREAT);
  if (!made) return std::unexpected(made.error());
  return {};
}

bool stop_is_requested(const Path& folder) { return !folder.empty() && is_present(folder / stop_file); }

Result<> hold_until(const Path& folder, Time until) {
  return replace_file(folder / hold_file, fmt::format("{:.3f}\n", unix_seconds(until)));
}

OwnerRequests read_owner_requests(const Path& folder, Time now) {
  if (folder.empty()) return {};
  const auto after_checkpoint = file_status(folder / stop_after_checkpoint_file);
  return {.holds = parse_real(trim(read_file(folder / hold_file, 64).value_or(""))) > unix_seconds(now),
          .stops = stop_is_requested(folder),
          .stops_after_checkpoint = after_checkpoint ? std::optional{modified_time(*after_checkpoint)} : std::nullopt};
}

}  // namespace trainsitter
