#include "control/gpus/burn_in.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <thread>

#include "base/units.hpp"
#include "burn_source.hpp"
#include "gpu/gpu_reader.hpp"
#include "gpu/visible_gpus.hpp"
#include "host/environment.hpp"
#include "host/helper_process.hpp"
#include "judge/gpus/gpu_health.hpp"
#include "trace/flops.hpp"

namespace trainsitter {
namespace {

constexpr Seconds patience_for_a_stage{120};
constexpr std::size_t devices_of_a_cpu = 2;

Result<std::string> python_with_torch() {
  const std::string beside_us = link_target("/proc/self/exe").parent_path() / "python";
  for (const std::string& python : {std::string{"python"}, std::string{"python3"}, beside_us}) {
    const auto found = run_helper(
        {.command = {python, "-c", "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))"}}, "",
        Seconds{30});
    if (found && found->status == 0) return python;
  }
  return fail("the burn-in uses your own PyTorch, and the python on the PATH has none; activate your environment");
}

class BurnIn {
 public:
  explicit BurnIn(const BurnProgress& on_progress) : on_progress_{on_progress} {}

  Result<> start(const std::string& python, const GpuSurvey& survey, std::span<const Gpu> gpus) {
    // A process can see one slice only.
    has_slices_ = std::ranges::any_of(gpus, [](const Gpu& gpu) { return gpu.slice.has_value(); });
    const VariableChanges of_all =
        gpus.empty() || has_slices_ ? VariableChanges{} : variables_for(survey, gpus, cuda_order);
    for (std::size_t at = 0; at < (gpus.empty() ? devices_of_a_cpu : gpus.size()); ++at) {
      report_.devices.push_back(gpus.empty() ? BurntDevice{fmt::format("CPU {}", at)}
                                             : BurntDevice{gpus[at].label(), gpus[at]});
      Launch launch{
          .command = {python, "-c", burn_source, gpus.empty() ? "cpu" : "cuda", std::to_string(has_slices_ ? 0 : at)},
          .environment = has_slices_ ? variables_for(survey, gpus.subspan(at, 1)) : of_all};
      if (const auto started = start_worker(std::move(launch)); !started) return started;
    }
    await("starting PyTorch", 3 * patience_for_a_stage);
    if (std::ranges::all_of(report_.devices, [](const BurntDevice& device) { return device.error.has_value(); }))
      return fail("the burn-in cannot start: {}", *report_.devices[0].error);
    return {};
  }

  BurnReport run(Seconds duration) && {
    report_.duration = duration;
    // Such memory is the host's too.
    order_all([](const BurntDevice& device) -> Json {
      return {{"do", "memory"}, {"share", device.gpu && device.gpu->has_unified_memory ? 0.5 : 0.9}};
    });
    await("checking memory", patience_for_a_stage);
    order_all([&](const BurntDevice&) -> Json { return {{"do", "products"}, {"seconds", duration.count()}}; });
    products_began_ = steady_now();
    await("multiplying", duration + patience_for_a_stage);
    time_all_reduce();
    if (!report_.is_on_cpu()) take_readings(reader_.survey());
    report_.findings = book_.all();
    return std::move(report_);
  }

 private:
  struct Worker {
    std::unique_ptr<DriverProcess> process;
    Fd messages;
    bool is_busy = true;
  };

  Result<> start_worker(Launch launch) {
    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return fail_system("create", "a socket");
    Fd ours{ends[0]};
    const Fd theirs{ends[1]};
    Fd messages{::memfd_create("messages", MFD_CLOEXEC)};
    launch.descriptors = {
        {STDIN_FILENO, theirs.get()}, {STDOUT_FILENO, messages.get()}, {STDERR_FILENO, messages.get()}};
    launch.own_session = launch.dies_with_us = true;
    // All ranks are on this machine.
    launch.environment["GLOO_SOCKET_IFNAME"] = launch.environment["NCCL_SOCKET_IFNAME"] = "lo";
    launch.environment["RANK"] = std::to_string(workers_.size());
    const auto process = spawn(launch);
    if (!process) return std::unexpected(process.error());
    workers_.push_back({std::make_unique<DriverProcess>(*process, std::move(ours)), std::move(messages)});
    return {};
  }

  void order_all(const std::function<Json(const BurntDevice&)>& order_for) {
    for (std::size_t at = 0; at < workers_.size(); ++at) {
      if (report_.devices[at].error) continue;
      workers_[at].process->link().send(order_for(report_.devices[at]));
      workers_[at].is_busy = true;
    }
  }

  void time_all_reduce() {
    const auto ranks = std::ranges::count_if(report_.devices, [](const BurntDevice& device) { return !device.error; });
    std::string folder = std::filesystem::temp_directory_path() / "trainsitter-burn-XXXXXX";
    if (ranks > 1 && has_slices_) report_.remarks.emplace_back("There is no all-reduce, since some are MIG slices");
    if (ranks < 2 || has_slices_ || ::mkdtemp(folder.data()) == nullptr) return;
    int rank = 0;
    order_all([&](const BurntDevice&) -> Json {
      return {{"do", "all_reduce"}, {"rank", rank++}, {"ranks", ranks}, {"store", folder + "/store"}};
    });
    is_reducing_ = true;
    await("timing an all-reduce", patience_for_a_stage);
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  void await(std::string_view stage, Seconds patience) {
    const Time deadline = steady_now() + patience;
    while (std::ranges::any_of(workers_, &Worker::is_busy)) {
      const Time now = steady_now();
      on_progress_(stage, products_began_ ? std::min(1.0, (now - *products_began_) / report_.duration) : 0);
      watch_gpus(now);
      std::this_thread::sleep_for(std::chrono::milliseconds{50});
      for (std::size_t at = 0; at < workers_.size(); ++at) {
        Worker& worker = workers_[at];
        while (const auto answer = worker.is_busy ? worker.process->link().receive(now) : std::nullopt)
          take(*answer, at);
        if (worker.is_busy && worker.process->link().is_closed()) give_up(at, "its process died" + last_words(worker));
        if (worker.is_busy && now > deadline)
          give_up(at, fmt::format("it was still {} after {}", stage, format_duration(patience)));
      }
    }
  }

  static std::string last_words(const Worker& worker) {
    const std::string text = read_file(fmt::format("/proc/self/fd/{}", worker.messages.get())).value_or("");
    const std::string_view said = trim(text);
    return said.empty() ? "" : ": " + printable(said.substr(said.rfind('\n') + 1));
  }

  // Whose fault a failed collective is cannot be told.
  void give_up(std::size_t at, const std::string& why) {
    std::optional<std::string>& error = is_reducing_ ? report_.all_reduce_error : report_.devices[at].error;
    if (!error) error = why;
    workers_[at].is_busy = false;
  }

  void take(const Json& answer, std::size_t at) {
    BurntDevice& device = report_.devices[at];
    const auto count = [&](const char* name) { return member_as<std::int64_t>(answer, name).value_or(0); };
    if (answer.contains("error")) return give_up(at, text_member(answer, "error"));
    if (answer.contains("done")) workers_[at].is_busy = false;
    device.has_computed |= answer.contains("torch");
    if (answer.contains("torch")) report_.torch_version = text_member(answer, "torch");
    if (answer.contains("checksum")) {
      device.checksum = count("checksum");
      device.precision = text_member(answer, "precision");
      if (device.gpu && !device.gpu->slice) device.peak_flops = peak_flops(device.gpu->name, device.precision);
    }
    if (const auto flops = member_as<double>(answer, "flops")) device.flops.push_back(*flops);
    device.products += count("products");
    device.wrong_products += count("wrong_products");
    device.checked_bytes += static_cast<std::uint64_t>(count("bytes"));
    device.wrong_words += count("wrong_words");
    if (const auto rate = member_as<double>(answer, "bus_rate"))
      report_.bus_bytes_per_second = std::min(*rate, report_.bus_bytes_per_second.value_or(*rate));
    if (member_as<bool>(answer, "is_right") == false) report_.all_reduce_error = "the sum was wrong on " + device.label;
  }

  void watch_gpus(Time now) {
    if (report_.is_on_cpu()) return;
    if (const auto survey = reader_.take(now)) take_readings(*survey);
    if (now < next_reading_) return;
    next_reading_ = now + Seconds{1};
    reader_.ask(ReadingDepth::health);
  }

  void take_readings(const GpuSurvey& survey) {
    health_.judge_driver(survey.trouble);
    for (BurntDevice& device : report_.devices) {
      const Gpu* const gpu = survey.find(device.gpu->uuid);
      if (gpu == nullptr) continue;
      health_.judge({gpu, 1}, survey.time, std::nullopt);
      device.hottest_celsius = std::max(device.hottest_celsius, gpu->temperature_celsius);
      if (gpu->remapped_rows && device.gpu->remapped_rows)
        device.new_bad_rows = static_cast<std::int64_t>(*gpu->remapped_rows - *device.gpu->remapped_rows);
      if (is_reducing_) continue;
      device.was_shared |= std::ranges::count_if(gpu->listed_processes(), &GpuProcess::is_tenant) > 1;
      if (device.flops.empty() || gpu->utilization_percent.value_or(100) < 50) continue;
      ++device.busy_readings;
      device.slowed_readings += gpu->slowdown() ? 1 : 0;
      if (gpu->clock_mhz)
        device.slowest_clock_mhz = std::min(*gpu->clock_mhz, device.slowest_clock_mhz.value_or(*gpu->clock_mhz));
    }
  }

  const BurnProgress& on_progress_;
  BurnReport report_;
  std::vector<Worker> workers_;  // As the report's devices.
  GpuReader reader_;
  FindingBook book_;
  GpuHealthDetector health_{book_};
  Time next_reading_;
  std::optional<Time> products_began_;
  bool has_slices_ = false;
  bool is_reducing_ = false;
};

}  // namespace

Result<BurnReport> burn_in(const GpuSurvey& survey, std::span<const Gpu> gpus, Seconds duration,
                           const BurnProgress& on_progress) {
  const auto python = python_with_torch();
  if (!python) return std::unexpected(python.error());
  BurnIn burn{on_progress};
  if (const auto started = burn.start(*python, survey, gpus); !started) return std::unexpected(started.error());
  return std::move(burn).run(duration);
}

}  // namespace trainsitter
