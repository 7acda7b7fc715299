#include "control/gpus/idle_gpus.hpp"

#include <set>

#include "base/contains.hpp"
#include "control/gpus/earlier_pick.hpp"
#include "gpu/gpu_reader.hpp"
#include "gpu/visible_gpus.hpp"
#include "host/environment.hpp"

namespace trainsitter {
namespace {

// A job that has been given a GPU may not have touched it yet.
std::set<std::string> reserved_by_others(const Result<LeaseFolder>& folder) {
  const std::vector<std::string> own = EarlierPick::from_environment().value_or(EarlierPick{}).leases;
  std::set<std::string> uuids;
  for (const Lease& lease : folder ? folder->live(wall_now()) : std::vector<Lease>{}) {
    if (!contains(own, lease.name)) uuids.insert(lease.uuids.begin(), lease.uuids.end());
  }
  return uuids;
}

}  // namespace

IdleGpus lease_idle_gpus(const GpuSurvey& survey, const Path& lease_folder, bool takes_busy_ones) {
  const std::vector<Gpu> visible = visible_gpus(survey, own_variable, cuda_order);
  const auto leases = LeaseFolder::open(lease_folder);
  const std::set<std::string> reserved = reserved_by_others(leases);
  IdleGpus gpus;
  std::vector<std::string> uuids;
  for (const Gpu& gpu : visible) {
    if (gpu.state != GpuState::ok) {
      gpus.unreachable.push_back(gpu);
    } else if (gpu.compute_mode == ComputeMode::prohibited) {
      gpus.left_alone.push_back(gpu.label() + " prohibits computing and was left alone");
    } else if (!takes_busy_ones && (gpu.is_in_use() || reserved.contains(gpu.uuid))) {
      gpus.left_alone.push_back(
          fmt::format("{} is {} and was left alone", gpu.label(), gpu.is_in_use() ? "in use" : "reserved"));
    } else {
      gpus.idle.push_back(gpu);
      uuids.push_back(gpu.uuid);
    }
  }
  if (leases) gpus.lease = leases->add(LeaseKind::run, uuids).value_or(HeldLease{});
  return gpus;
}

}  // namespace trainsitter
