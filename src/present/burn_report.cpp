#include "present/burn_report.hpp"

#include "base/units.hpp"
#include "present/table.hpp"
#include "present/verdict_text.hpp"

namespace trainsitter {
namespace {

std::optional<double> in_tera(std::optional<double> flops) {
  return flops.transform([](double all) { return all / 1e12; });
}

std::optional<double> share_of_best(const BurntDevice& device, const BurnReport& report) {
  double best = 0;
  for (const BurntDevice& other : report.devices) {
    if (!device.gpu || other.gpu->name == device.gpu->name) best = std::max(best, other.steady_flops().value_or(0));
  }
  return device.steady_flops().transform([&](double own) { return own / best; });
}

std::optional<double> share_of_peak(const BurntDevice& device) {
  return device.peak_flops && device.steady_flops() ? std::optional{*device.steady_flops() / *device.peak_flops}
                                                    : std::nullopt;
}

Row burn_row(const BurntDevice& device, const BurnReport& report) {
  const auto whole = [](std::optional<double> value, double factor, const char* unit) {
    return value ? fmt::format("{:.0f}{}", *value * factor, unit) : "-";
  };
  const auto tera = in_tera(device.steady_flops());
  return {device.label,
          tera ? fmt::format("{:.3g} {}", *tera, device.precision) : "-",
          whole(share_of_peak(device), 100, "%"),
          whole(share_of_best(device, report), 100, "%"),
          fmt::format("{} of {}", with_commas(device.wrong_products), with_commas(device.products)),
          format_bytes(device.checked_bytes),
          whole(device.hottest_celsius, 1, " °C"),
          whole(device.slowest_clock_mhz, 1, " MHz")};
}

}  // namespace

std::string burn_text(const BurnReport& report, const Style& style) {
  std::vector<Row> rows{{"DEVICE", "TFLOP/S", "OF PEAK", "OF BEST", "WRONG", "MEMORY", "HOTTEST", "SLOWEST"}};
  for (const BurntDevice& device : report.devices) rows.push_back(burn_row(device, report));
  std::string text = fmt::format("\n{} {} with PyTorch {}\n", style.bold("Burn-in:"), format_duration(report.duration),
                                 report.torch_version) +
                     table_text(rows, "<>>>>>>>", style);
  if (report.bus_bytes_per_second)
    text += fmt::format("All-reduce: {:.3g} GB/s of bus bandwidth\n", *report.bus_bytes_per_second / 1e9);
  for (const std::string& remark : report.remarks) text += remark + ".\n";
  for (const Finding& finding : report.findings) text += "\n" + finding_text(finding, style);
  if (!report.odd.empty()) return text + "\n" + style.of(Status::critical, "At fault: " + listed(report.odd)) + "\n";
  return worst_status(report.findings) == Status::ok ? text + style.of(Status::ok, "No fault was found.") + "\n" : text;
}

Json burn_json(const BurnReport& report) {
  Json devices = Json::array();
  for (const BurntDevice& device : report.devices) {
    devices.push_back({{"device", device.label},
                       {"uuid", device.gpu ? Json(device.gpu->uuid) : Json{}},
                       {"precision", device.precision},
                       {"tflops", json_of(in_tera(device.steady_flops()))},
                       {"share_of_peak", json_of(share_of_peak(device))},
                       {"share_of_best", json_of(share_of_best(device, report))},
                       {"products", device.products},
                       {"wrong_products", device.wrong_products},
                       {"checked_bytes", device.checked_bytes},
                       {"wrong_words", device.wrong_words},
                       {"max_temperature_celsius", json_of(device.hottest_celsius)},
                       {"min_clock_mhz", json_of(device.slowest_clock_mhz)},
                       {"error", json_of(device.error)}});
  }
  return {{"seconds", json_of(report.duration)},
          {"on_cpu", report.is_on_cpu()},
          {"devices", devices},
          {"bus_gb_per_second", report.bus_bytes_per_second ? json_of(*report.bus_bytes_per_second / 1e9) : Json{}},
          {"odd", report.odd},
          {"findings", json_of(report.findings)},
          {"remarks", report.remarks}};
}

}  // namespace trainsitter
