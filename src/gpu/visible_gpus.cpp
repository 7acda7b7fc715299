#include "gpu/visible_gpus.hpp"

#include "base/contains.hpp"
#include "base/text.hpp"

namespace trainsitter {
namespace {

using GpuList = std::vector<const Gpu*>;

const Gpu* named_by_uuid(const GpuSurvey& survey, std::string_view entry) {
  // MIG-GPU-<uuid>/<GPU instance>/<compute instance>
  const std::size_t cut = entry.starts_with("MIG-GPU-") ? entry.find('/') : std::string_view::npos;
  const bool by_instance = cut != std::string_view::npos;
  const std::string prefix = lowercase(by_instance ? entry.substr(4, cut - 4) : entry);
  const auto matches = [&](const Gpu& gpu) { return lowercase(gpu.uuid).starts_with(prefix); };
  if (std::ranges::count_if(survey.gpus, matches) != 1) return nullptr;
  const auto found = std::ranges::find_if(survey.gpus, matches);
  if (!by_instance) return &*found;
  const auto slice = std::ranges::find_if(
      survey.gpus, [&](const Gpu& gpu) { return gpu.index == found->index && gpu.instance == entry.substr(cut + 1); });
  return slice == survey.gpus.end() ? nullptr : &*slice;
}

// An entry that names nothing ends the list, as does a change between indices and UUIDs. A repeated one voids it.
GpuList narrowed(const GpuSurvey& survey, const GpuList& numbered, const std::optional<std::string>& value) {
  if (!value) return numbered;
  GpuList chosen;
  std::optional<bool> uses_indices;
  for (const std::string_view untrimmed : split(*value, ',')) {
    const std::string_view entry = trim(untrimmed);
    const auto index = parse_integer<std::size_t>(entry);
    const bool changes_kind = std::exchange(uses_indices, index.has_value()) == !index.has_value();
    const Gpu* gpu = index && *index < numbered.size() ? numbered[*index] : nullptr;
    if (entry.starts_with("GPU-") || entry.starts_with("MIG-")) gpu = named_by_uuid(survey, entry);
    if (gpu == nullptr || (changes_kind && survey.vendor == GpuVendor::nvidia)) break;
    if (contains(chosen, gpu)) return {};
    chosen.push_back(gpu);
  }
  return chosen;
}

// By default CUDA puts the fastest first, which among boards of one kind is the order of the bus.
void put_in_cuda_order(GpuList& boards, const VariableLookup& variable, const CudaOrder& order) {
  const std::string value = variable("CUDA_VISIBLE_DEVICES").value_or("");
  const bool are_alike = std::ranges::all_of(boards, [&](const Gpu* gpu) { return gpu->name == boards[0]->name; });
  const bool by_bus = variable("CUDA_DEVICE_ORDER") == "PCI_BUS_ID";
  const bool are_all_there = std::ranges::all_of(boards, [](const Gpu* gpu) { return gpu->state == GpuState::ok; });
  if (!order || ((are_alike || by_bus) && are_all_there) || value.empty() || !is_digit(value[0])) return;
  const std::vector<std::string> uuids = order(by_bus);
  std::ranges::stable_sort(boards, {}, [&](const Gpu* gpu) { return std::ranges::find(uuids, gpu->uuid); });
}

// CUDA does not count a board that it cannot open, nor sliced ones as NVML does. Nothing if an index is in doubt.
std::optional<std::vector<std::string>> indices_of(const GpuSurvey& survey, std::span<const Gpu> gpus,
                                                   const CudaOrder& order) {
  const auto odd =
      std::ranges::find_if(survey.gpus, [](const Gpu& gpu) { return gpu.is_sliced || gpu.state != GpuState::ok; });
  const bool come_first = survey.indices_are_sure && std::ranges::all_of(gpus, [&](const Gpu& gpu) {
                            return odd == survey.gpus.end() || gpu.index < odd->index;
                          });
  const bool may_ask =
      order && survey.vendor == GpuVendor::nvidia && std::ranges::none_of(survey.gpus, &Gpu::is_sliced);
  const std::vector<std::string> uuids = !come_first && may_ask ? order(true) : std::vector<std::string>{};
  std::vector<std::string> indices;
  for (const Gpu& gpu : gpus) {
    const auto place = std::ranges::find(uuids, gpu.uuid);
    if (!come_first && place == uuids.end()) return std::nullopt;
    indices.push_back(std::to_string(come_first ? gpu.index : place - uuids.begin()));
  }
  return indices;
}

}  // namespace

std::string_view selecting_variable(GpuVendor vendor) {
  return vendor == GpuVendor::amd ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
}

bool restricts_gpus(const VariableLookup& variable) {
  return variable("CUDA_VISIBLE_DEVICES") || variable("ROCR_VISIBLE_DEVICES") || variable("HIP_VISIBLE_DEVICES");
}

std::vector<Gpu> visible_gpus(const GpuSurvey& survey, const VariableLookup& variable, const CudaOrder& order) {
  GpuList boards;
  for (const Gpu& gpu : survey.gpus) {
    if (!gpu.slice && gpu.state != GpuState::no_access) boards.push_back(&gpu);
  }
  if (survey.vendor == GpuVendor::nvidia) put_in_cuda_order(boards, variable, order);
  boards = narrowed(survey, boards,
                    variable(survey.vendor == GpuVendor::amd ? "ROCR_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES"));
  if (survey.vendor == GpuVendor::amd) {
    const auto within = variable("HIP_VISIBLE_DEVICES");
    boards = narrowed(survey, boards, within ? within : variable("CUDA_VISIBLE_DEVICES"));
  }
  std::vector<Gpu> visible;
  for (const Gpu* named : boards) {
    for (const Gpu& gpu : survey.gpus) {
      if (named->is_sliced ? gpu.index == named->index && gpu.slice : &gpu == named) visible.push_back(gpu);
    }
  }
  return visible;
}

VariableChanges variables_for(const GpuSurvey& survey, std::span<const Gpu> gpus, const CudaOrder& order) {
  const bool have_uuids = std::ranges::all_of(
      gpus, [](const Gpu& gpu) { return gpu.uuid.starts_with("GPU-") || gpu.uuid.starts_with("MIG-"); });
  std::vector<std::string> names;
  names.reserve(gpus.size());
  for (const Gpu& gpu : gpus) names.push_back(have_uuids ? gpu.uuid : std::to_string(gpu.index));
  names = indices_of(survey, gpus, order).value_or(names);

  VariableChanges variables{{"TF_FORCE_GPU_ALLOW_GROWTH", "true"}};
  if (survey.vendor == GpuVendor::amd) {
    // Ray refuses the first, and Ray and vLLM the second once it differs from HIP's.
    variables["ROCR_VISIBLE_DEVICES"] = variables["CUDA_VISIBLE_DEVICES"] = std::nullopt;
  } else {
    variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  }
  variables[std::string{selecting_variable(survey.vendor)}] = join(names, ",");
  return variables;
}

}  // namespace trainsitter
