#pragma once

#include "model/finding.hpp"
#include "model/gpu.hpp"

namespace trainsitter {

// What a burn-in has measured on one GPU, or on the CPU in place of one.
struct BurntDevice {
  std::string label;
  std::optional<Gpu> gpu;
  std::string precision;
  std::vector<double> flops;  // Of each second.
  std::optional<double> peak_flops;
  std::optional<std::int64_t> checksum;  // Of its first product.
  std::int64_t products = 0;
  std::int64_t wrong_products = 0;
  std::uint64_t checked_bytes = 0;
  std::int64_t wrong_words = 0;
  std::optional<double> hottest_celsius;
  std::optional<double> slowest_clock_mhz;  // While it was busy.
  std::optional<std::string> error;
  int busy_readings = 0;
  int slowed_readings = 0;  // By heat or its power supply.
  std::int64_t new_bad_rows = 0;
  bool has_computed = false;  // PyTorch can use it.
  bool was_shared = false;    // Someone else came to it meanwhile.

  // Once it has warmed up.
  std::optional<double> steady_flops() const;
};

struct BurnReport {
  Seconds duration{0};
  std::string torch_version;
  std::vector<BurntDevice> devices;
  std::vector<Gpu> unreachable;
  std::optional<double> bus_bytes_per_second;
  std::optional<std::string> all_reduce_error;
  std::vector<Finding> findings;
  std::vector<std::string> odd;  // The labels of the devices at fault.
  std::vector<std::string> remarks;

  bool is_on_cpu() const { return !devices.empty() && !devices[0].gpu; }
};

}  // namespace trainsitter
