#include <map>

#include "base/text.hpp"
#include "gpu/backend.hpp"
#include "host/kernel_files.hpp"
#include "host/process.hpp"

namespace trainsitter {
namespace {

std::string text_in(const Path& file) { return printable(trim(read_file(file).value_or(""))); }

std::optional<double> scaled_in(const Path& file, double divisor) {
  return parse_real(text_in(file)).transform([&](double value) { return value / divisor; });
}

// "16.0 GT/s PCIe"
std::optional<int> generation_in(const Path& file) {
  const std::string text = text_in(file);
  const auto rate = parse_real(text.substr(0, text.find(' ')));
  if (!rate) return std::nullopt;
  return static_cast<int>(
      std::ranges::count_if(std::array{2.5, 5.0, 8.0, 16.0, 32.0, 64.0}, [&](double least) { return *rate >= least; }));
}

class Amd final : public GpuBackend {
 public:
  explicit Amd(const Path& root) : drm_{root / "sys/class/drm"}, kfd_{root / "sys/class/kfd/kfd"} {
    const bool has_nodes = find_compute_nodes(root / "dev/dri");
    outline_.indices_are_sure = has_nodes;
    if (!has_nodes) find_cards();
    for (int index = 0; index < std::ssize(boards_); ++index) outline_.gpus.push_back({.index = index});
    if (const std::string version = text_in(root / "sys/module/amdgpu/version"); !version.empty())
      outline_.driver_version = version;
  }

  GpuSurvey outline() const override { return outline_; }

  void read(std::vector<Gpu>& gpus, ReadingDepth depth) override {
    Gpu& gpu = gpus.front();
    const Board& board = boards_[static_cast<std::size_t>(gpu.index)];
    const Path& device = board.device;
    if (gpu.uuid.empty()) read_identity(board, gpu);
    const bool is_there =
        is_present(board.package.value_or(device) / "vendor") || (board.package == device && is_present(device));
    gpu.state = is_there ? GpuState::ok : GpuState::lost;
    if (depth < ReadingDepth::pulse) return;

    gpu.utilization_percent = scaled_in(device / "gpu_busy_percent", 1);
    gpu.memory_utilization_percent = scaled_in(device / "mem_busy_percent", 1);
    const auto total = gpu.memory_total_bytes = number_in_file(device / "mem_info_vram_total");
    const auto used = gpu.memory_used_bytes = number_in_file(device / "mem_info_vram_used");
    gpu.memory_free_bytes = total && used ? std::optional{*total - std::min(*total, *used)} : std::nullopt;
    gpu.processes = processes_on(board);
    for (const auto& monitor : list_folder_or_nothing(device / "hwmon")) read_sensors(monitor.path(), gpu);
    if (depth < ReadingDepth::health) return;

    gpu.link = {generation_in(device / "current_link_speed"), number_in_file(device / "current_link_width"),
                generation_in(device / "max_link_speed"), number_in_file(device / "max_link_width")};
    gpu.uncorrected_ecc_errors = keyed_number(read_file(device / "ras/umc_err_count").value_or(""), "ue");
  }

 private:
  struct Board {
    Path device;
    std::string compute_id;
    // Of a partition after the first, which is a bare platform device: its board's device, or else its own.
    std::optional<Path> package;
  };

  // ROCm numbers the GPUs in the order of these nodes, without those whose render device it cannot open. Returns
  // whether there are any.
  bool find_compute_nodes(const Path& render_devices) {
    std::map<std::int64_t, std::string> nodes;
    for (const auto& node : list_folder_or_nothing(kfd_ / "topology/nodes"))
      nodes[parse_integer(node.path().filename().native()).value_or(0)] =
          read_file(node.path() / "properties").value_or("");
    std::map<std::pair<std::uint64_t, std::uint64_t>, Path> packages;
    for (const auto& [number, properties] : nodes) {
      const auto value = [&](std::string_view key) { return keyed_number(properties, key).value_or(0); };
      if (value("drm_render_minor") == 0) continue;
      const std::string render = fmt::format("renderD{}", value("drm_render_minor"));
      Board board{drm_ / render / "device", text_in(kfd_ / fmt::format("topology/nodes/{}/gpu_id", number))};
      // Partitions differ in the function's bits of their address.
      const Path& first =
          packages.try_emplace({value("domain"), value("location_id") >> 3}, board.device).first->second;
      if (real_path(board.device).filename().native().starts_with("amdgpu_xcp")) board.package = first;
      if (!is_present(render_devices) || ::access((render_devices / render).c_str(), R_OK | W_OK) == 0)
        boards_.push_back(board);
    }
    return !packages.empty();
  }

  void find_cards() {
    std::map<Path, Board> by_address;
    for (const auto& card : list_folder_or_nothing(drm_)) {
      const std::string name = card.path().filename();
      const Path device = card.path() / "device";
      std::error_code ignored;
      if (name.starts_with("card") && !name.contains('-') && text_in(device / "vendor") == "0x1002")
        by_address[std::filesystem::canonical(device, ignored)] = {device};
    }
    for (const auto& [address, board] : by_address) boards_.push_back(board);
  }

  static void read_identity(const Board& board, Gpu& gpu) {
    const Path& device = board.package ? *board.package : board.device;
    std::error_code ignored;
    gpu.pci_address = printable(std::filesystem::canonical(device, ignored).filename().native());
    const std::string unique = text_in(device / "unique_id");
    // Without one, ROCm knows the GPU only by its index, but leases still need a name.
    gpu.uuid = unique.empty() ? "PCI-" + gpu.pci_address : "GPU-" + unique;
    if (board.package) gpu.uuid = "XCP-" + printable(real_path(board.device).filename().native());
    gpu.name = text_in(device / "product_name");
    if (gpu.name.empty()) gpu.name = trim("AMD GPU " + text_in(device / "device"));
  }

  static void read_sensors(const Path& monitor, Gpu& gpu) {
    gpu.power_watts = scaled_in(monitor / "power1_average", 1e6);
    if (!gpu.power_watts) gpu.power_watts = scaled_in(monitor / "power1_input", 1e6);
    gpu.power_limit_watts = scaled_in(monitor / "power1_cap", 1e6);
    gpu.default_power_limit_watts = scaled_in(monitor / "power1_cap_default", 1e6);
    gpu.clock_mhz = scaled_in(monitor / "freq1_input", 1e6);
    gpu.memory_clock_mhz = scaled_in(monitor / "freq2_input", 1e6);
    gpu.temperature_celsius.reset();
    for (const char* sensor : {"temp1", "temp2", "temp3"}) {
      if (!gpu.temperature_celsius && text_in(monitor / fmt::format("{}_label", sensor)) != "mem")
        gpu.temperature_celsius = scaled_in(monitor / fmt::format("{}_input", sensor), 1000);
    }
  }

  std::optional<std::vector<GpuProcess>> processes_on(const Board& board) const {
    const auto clients = list_folder(kfd_ / "proc");
    if (!clients || board.compute_id.empty()) return std::nullopt;
    std::vector<GpuProcess> processes;
    for (const auto& client : *clients) {
      const auto pid = parse_integer<int>(client.path().filename().native());
      const auto bytes = number_in_file(client.path() / ("vram_" + board.compute_id));
      if (pid && bytes > 0U) processes.push_back({*pid, bytes});
    }
    return processes;
  }

  Path drm_;
  Path kfd_;
  std::vector<Board> boards_;
  GpuSurvey outline_{.vendor = GpuVendor::amd};
};

}  // namespace

std::unique_ptr<GpuBackend> open_amd(const Path& root) { return std::make_unique<Amd>(root); }

}  // namespace trainsitter
