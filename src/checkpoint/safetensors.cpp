#include "checkpoint/safetensors.hpp"

#include "base/little_endian.hpp"
#include "base/units.hpp"
#include "checkpoint/tensor_names.hpp"
#include "model/json.hpp"

namespace trainsitter {
namespace {

constexpr std::uint64_t max_header_bytes = 100'000'000;  // The format's own limit.

FloatFormat safetensors_format(std::string_view type) {
  using enum FloatFormat;
  constexpr std::pair<std::string_view, FloatFormat> formats[] = {
      {"F32", single},   {"BF16", bfloat16}, {"F16", half},         {"F64", wide},        {"C64", single},
      {"F8_E4M3", e4m3}, {"F8_E5M2", e5m2},  {"F8_E4M3FNUZ", fnuz}, {"F8_E5M2FNUZ", fnuz}};
  const auto* const found = std::ranges::find(formats, type, &std::pair<std::string_view, FloatFormat>::first);
  return found == std::end(formats) ? none : found->second;
}

// The first number in the type's name.
std::optional<std::uint64_t> bits_of(std::string_view type) {
  if (type == "BOOL") return 8;
  type.remove_prefix(std::min(type.find_first_of("0123456789"), type.size()));
  return parse_integer<std::uint64_t>(type.substr(0, type.find('_')));
}

std::optional<SafeTensor> tensor_from(const Json& json) {
  const std::string type = member_as<std::string>(json, "dtype").value_or("");
  const Json& shape = member(json, "shape");
  const Json& offsets = member(json, "data_offsets");
  const auto whole_numbers = [](const Json& list) {
    return list.is_array() && std::ranges::all_of(list, [](const Json& value) { return value.is_number_unsigned(); });
  };
  auto bits = bits_of(type);
  if (!bits || !whole_numbers(shape) || !whole_numbers(offsets) || offsets.size() != 2) return std::nullopt;
  for (const Json& length : shape) {
    if (__builtin_mul_overflow(*bits, length.get<std::uint64_t>(), &*bits)) return std::nullopt;
  }
  const SafeTensor tensor{safetensors_format(type), offsets[0], offsets[1]};
  const bool fits =
      tensor.end >= tensor.begin && *bits % 8 == 0 && tensor.end - tensor.begin == *bits / 8 && tensor.end >> 62 == 0;
  return fits ? std::optional{tensor} : std::nullopt;
}

// Each tensor is dropped from the document once it is read, so a large header costs little memory.
Checked<SafeTensors> parse_safetensors_header(std::string_view header) {
  SafeTensors tensors;
  std::optional<Fault> trouble;
  std::string name;
  std::size_t values_in_entry = 0;
  const auto take = [&](int depth, Json::parse_event_t event, Json& value) {
    using Event = Json::parse_event_t;
    constexpr std::size_t most_values = 1000;
    if (depth > 1) return depth < 4 && name != "__metadata__" && ++values_in_entry < most_values;
    if (depth == 1 && event == Event::key) {
      name = value;
      values_in_entry = 0;
    }
    if (depth == 0 || event == Event::key || event == Event::object_start) return true;
    if (name == "__metadata__" || trouble) return false;
    const auto tensor = tensor_from(value);
    if (!tensor)
      trouble = {Flaw::damaged, fmt::format("has a type, shape and size that do not agree for {}", printable(name))};
    if (tensor && !tensors.emplace(name, *tensor).second)
      trouble = {Flaw::damaged, fmt::format("lists {} twice", printable(name))};
    return false;
  };
  if (!header.starts_with('{') || Json::parse(header, take, false).is_discarded())
    return fault(Flaw::damaged, "has a header that is not JSON");
  if (trouble) return std::unexpected(*trouble);
  return tensors;
}

std::vector<const SafeTensors::value_type*> in_file_order(const SafeTensors& tensors) {
  std::vector<const SafeTensors::value_type*> ordered;
  ordered.reserve(tensors.size());
  for (const auto& entry : tensors) ordered.push_back(&entry);
  std::ranges::sort(ordered, {}, [](const auto* entry) { return std::pair{entry->second.begin, entry->second.end}; });
  return ordered;
}

}  // namespace

Checked<SafeTensors> read_safetensors_header(const FileSpan& file) {
  const auto start = file.read(0, sizeof(std::uint64_t));
  if (!start) return std::unexpected(start.error());
  const auto header_size = load_little<std::uint64_t>(*start);
  if (header_size > max_header_bytes || header_size < 2)
    return fault(Flaw::damaged, "does not begin as a safetensors file does");
  const auto header = file.read(start->size(), header_size);
  if (!header) return std::unexpected(header.error());
  auto tensors = parse_safetensors_header(*header);
  if (!tensors) return tensors;

  std::uint64_t end = start->size() + header_size;
  for (auto& [name, tensor] : *tensors) {
    tensor.begin += end;
    tensor.end += end;
  }
  for (const auto* entry : in_file_order(*tensors)) {
    if (entry->second.begin != end)
      return fault(Flaw::damaged, "has a gap or an overlap before {}", printable(entry->first));
    end = entry->second.end;
  }
  if (end > file.size()) return fault(Flaw::cut_short, "is cut short by {}", format_bytes(end - file.size()));
  if (end < file.size()) return fault(Flaw::damaged, "has {} after its last tensor", format_bytes(file.size() - end));
  return tensors;
}

Checked<> check_safetensors(const FileSpan& file, const Inspection& inspection, Facts& facts) {
  const auto tensors = read_safetensors_header(file);
  if (!tensors) return std::unexpected(tensors.error());
  facts.verified = true;
  facts.has_parameters |=
      std::ranges::any_of(*tensors, [](const auto& entry) { return entry.first.ends_with("weight"); });
  for (const auto& [name, tensor] : *tensors) facts.tensor_names += StringHash{}(name);
  if (inspection.depth == Depth::structure) return {};
  for (const auto* entry : in_file_order(*tensors)) {
    const auto& [name, tensor] = *entry;
    // bitsandbytes can pack 4-bit weights into floats, where any pattern of bits is right.
    FloatScan scan{tensors->contains(name + ".absmax") ? FloatFormat::none : tensor.format};
    const FileSpan data = file.part(tensor.begin, tensor.end - tensor.begin);
    if (auto whole = data.stream(inspection, [&](std::string_view piece) { scan.take(piece); }); !whole) return whole;
    if (auto finite = scan.judge(name, !is_score(name), facts); !finite) return finite;
  }
  return {};
}

}  // namespace trainsitter
