#include "host/process.hpp"

#include <dirent.h>
#include <pwd.h>
#include <sys/syscall.h>

#include <csignal>
#include <memory>

#include "base/text.hpp"
#include "host/kernel_files.hpp"

namespace trainsitter {

Path proc_path(pid_t pid, std::string_view file) { return fmt::format("/proc/{}/{}", pid, file); }

std::optional<ProcessStatus> parse_process_status(std::string_view stat_line) {
  // The name may hold spaces and brackets of its own.
  const std::size_t open = stat_line.find('(');
  const std::size_t close = stat_line.rfind(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return std::nullopt;
  const auto fields = split_at_spaces(stat_line.substr(close + 1));
  constexpr std::size_t first_field = 3;  // As proc(5) numbers them.
  if (fields.size() + first_field <= 24) return std::nullopt;
  const auto number = [&](std::size_t field) { return parse_integer(fields[field - first_field]).value_or(0); };

  constexpr std::int64_t forked_without_exec = 0x40;
  static const auto ticks_per_second = static_cast<double>(::sysconf(_SC_CLK_TCK));
  static const auto page_bytes = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  return ProcessStatus{
      .id = {parse_integer<pid_t>(trim(stat_line.substr(0, open))).value_or(0), static_cast<std::uint64_t>(number(22))},
      .name = std::string{stat_line.substr(open + 1, close - open - 1)},
      .state = fields[0][0],
      .parent = static_cast<pid_t>(number(4)),
      .threads = static_cast<int>(number(20)),
      .own_cpu_time = Seconds{static_cast<double>(number(14) + number(15)) / ticks_per_second},
      .reaped_cpu_time = Seconds{static_cast<double>(number(16) + number(17)) / ticks_per_second},
      .resident_bytes = static_cast<std::uint64_t>(number(24)) * page_bytes,
      .page_faults = static_cast<std::uint64_t>(number(10) + number(12)),
      .major_faults = static_cast<std::uint64_t>(number(12)),
      .is_bare_fork = (number(9) & forked_without_exec) != 0,
      .is_thread = fields.size() + first_field > 38 && number(38) < 0,
      .wait_status = fields.size() + first_field > 52 ? static_cast<int>(number(52)) : 0};
}

std::optional<ProcessStatus> process_status(pid_t pid) {
  return parse_process_status(read_file(proc_path(pid, "stat")).value_or(""));
}

bool is_alive(const ProcessId& id) {
  const auto status = process_status(id.pid);
  return status && status->id == id && !status->has_ended();
}

Seconds age_of(const ProcessId& id) {
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  const double started = static_cast<double>(id.start_ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK));
  return Seconds{static_cast<double>(uptime.tv_sec) + static_cast<double>(uptime.tv_nsec) / 1e9 - started};
}

bool send_signal(const ProcessId& id, int signal) {
  // The same on every architecture, and newer than the headers of many clusters.
  constexpr long pidfd_send_signal = 424;
  constexpr long pidfd_open = 434;
  if (id.pid <= 0) return false;
  const Fd handle{static_cast<int>(::syscall(pidfd_open, id.pid, 0))};
  if (!is_alive(id)) return false;
  if (handle && ::syscall(pidfd_send_signal, handle.get(), signal, nullptr, 0) == 0) return true;
  return (!handle || errno != ESRCH) && ::kill(id.pid, signal) == 0;
}

bool handles_signal(pid_t pid, int signal) {
  constexpr std::string_view key = "\nSigCgt:\t";
  const std::string status = read_file(proc_path(pid, "status")).value_or("");
  const std::size_t at = status.find(key);
  std::uint64_t caught = 0;
  if (at != std::string::npos) std::from_chars(&status[at + key.size()], &status.back(), caught, 16);
  return signal >= 1 && signal <= 64 && (caught >> (signal - 1) & 1) != 0;
}

std::vector<ProcessId> present_children() {
  std::vector<ProcessId> children;
  const auto listed = own_children();
  for (const pid_t pid : listed ? *listed : all_pids()) {
    if (const auto status = process_status(pid); status && status->parent == ::getpid()) children.push_back(status->id);
  }
  return children;
}

std::vector<pid_t> numbered_entries(const Path& folder) {
  std::vector<pid_t> pids;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing{::opendir(folder.c_str()), ::closedir};
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    if (const auto pid = parse_integer<pid_t>(entry->d_name)) pids.push_back(*pid);
  }
  std::ranges::sort(pids);
  return pids;
}

std::optional<std::vector<pid_t>> own_children() {
  const auto threads = list_folder("/proc/self/task");
  if (!threads) return std::nullopt;
  std::vector<pid_t> children;
  for (const auto& thread : *threads) {
    const auto listed = read_file(thread.path() / "children");
    if (!listed) return std::nullopt;
    for (const std::string_view word : split_at_spaces(*listed))
      children.push_back(parse_integer<pid_t>(word).value_or(0));
  }
  return children;
}

std::optional<bool> has_gpu_open(pid_t pid) {
  // A tool that only lists GPUs does not open these.
  const std::initializer_list<std::string_view> devices{"/dev/nvidia-uvm", "/dev/kfd", "/dev/dxg"};
  if (std::ranges::none_of(devices, [](std::string_view device) { return is_present(device); })) return std::nullopt;
  std::vector<int> descriptors = numbered_entries(proc_path(pid, "fd"));
  if (descriptors.empty()) return std::nullopt;
  constexpr std::size_t most = 1024;
  descriptors.resize(std::min(descriptors.size(), most));
  return std::ranges::any_of(descriptors, [&](int fd) {
    return is_one_of(link_target(proc_path(pid, fmt::format("fd/{}", fd))).native(), devices);
  });
}

std::optional<uid_t> owner_of(pid_t pid) {
  return keyed_number(read_file(proc_path(pid, "status")).value_or(""), "Uid");
}

std::string user_name(uid_t user) {
  const passwd* const entry = ::getpwuid(user);
  return entry != nullptr ? printable(entry->pw_name) : std::to_string(user);
}

}  // namespace trainsitter
