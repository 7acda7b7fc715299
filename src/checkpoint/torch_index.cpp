#include "checkpoint/torch_index.hpp"

#include "checkpoint/conventions.hpp"

namespace trainsitter {
namespace {

struct TorchType {
  std::string_view name;
  std::uint64_t width;
  FloatFormat format = FloatFormat::none;
};

const TorchType* torch_type(std::string_view name) {
  using enum FloatFormat;
  // clang-format off
  static constexpr TorchType types[] = {
      {"FloatStorage", 4, single}, {"DoubleStorage", 8, wide}, {"HalfStorage", 2, half}, {"BFloat16Storage", 2, bfloat16},
      {"ComplexFloatStorage", 8, single}, {"ComplexDoubleStorage", 16, wide},
      {"LongStorage", 8}, {"IntStorage", 4}, {"ShortStorage", 2}, {"CharStorage", 1}, {"ByteStorage", 1}, {"BoolStorage", 1},
      {"UntypedStorage", 1}, {"float8_e4m3fn", 1, e4m3}, {"float8_e5m2", 1, e5m2},
      {"float8_e4m3fnuz", 1, fnuz}, {"float8_e5m2fnuz", 1, fnuz}};
  // clang-format on
  const auto* const found = std::ranges::find(types, name, &TorchType::name);
  return found == std::end(types) ? nullptr : found;
}

}  // namespace

// ("storage", type, key, device, elements)
void TorchIndex::on_persistent_id(std::span<const PickleValue> id) {
  constexpr std::size_t most = 1 << 19;
  if (id.size() < 5 || id[0].text != "storage" || id[2].text.empty() || mentions_.size() >= most) {
    if (mentions_.size() < most) mentions_.push_back({0, false});
    return;
  }
  const auto [place, is_first] = places_.try_emplace(std::string{id[2].text.substr(0, 64)}, storages_.size());
  mentions_.push_back({place->second + 1, is_first});
  if (!is_first) return;
  storages_.push_back({.key = place->first, .elements = static_cast<std::uint64_t>(id[4].integer)});
  if (const TorchType* type = torch_type(id[1].text)) {
    storages_.back().width = type->width;
    storages_.back().format = type->format;
  }
}

// _rebuild_tensor_v2(storage, offset, sizes, strides, ...); _v3 adds the type of an untyped storage.
void TorchIndex::on_call(std::string_view function, std::span<const PickleValue> arguments) {
  if (!function.starts_with("_rebuild_tensor") || arguments.size() < 4 ||
      arguments[0].kind != PickleValue::Kind::persistent)
    return;
  const auto mention = static_cast<std::size_t>(arguments[0].integer);
  if (mention >= mentions_.size() || mentions_[mention].storage == 0) return;
  TorchStorage& storage = storages_[mentions_[mention].storage - 1];
  if (const TorchType* type = arguments.size() > 6 ? torch_type(arguments[6].text) : nullptr)
    storage.format = type->format;

  const auto sizes = arguments[2].elements();
  const auto strides = arguments[3].elements();
  const bool shape_known = arguments[2].kind == PickleValue::Kind::tuple && sizes.size() == strides.size();
  const auto first = static_cast<std::uint64_t>(arguments[1].integer);
  std::uint64_t last = shape_known ? first : storage.elements;
  for (std::size_t axis = 0; shape_known && axis < sizes.size(); ++axis) {
    last += static_cast<std::uint64_t>(std::max<std::int64_t>(sizes[axis].integer, 1) - 1) *
            static_cast<std::uint64_t>(strides[axis].integer);
  }
  storage.used_begin = std::min(storage.used_begin, first * storage.width);
  storage.used_end = std::max(storage.used_end, (last + 1) * storage.width);
}

// Inner keys come first, so the outermost has the last word.
void TorchIndex::take_number(std::string_view key, std::int64_t number) {
  if (!key.empty() && contains(all_conventions(), key, &Convention::step_key)) facts_.step = number;
  if (is_one_of(key, {"step", "global_step", "iter", "iteration", "iter_num", "epoch"}))
    facts_.counters += static_cast<std::uint64_t>(number);
  // With MiCS, only one group of the ranks saves.
  has_fewer_savers_ |= key == "mics_shard_size" && number > 0;
  if (key == "dp_world_size" && !has_fewer_savers_) facts_.data_parallel_ranks = number;
}

void TorchIndex::on_item(const PickleValue& key, const PickleValue& value, std::size_t persistent_end) {
  if (key.kind != PickleValue::Kind::text) return;
  facts_.has_optimizer |= key.text == "param_groups" || key.text == "exp_avg";
  facts_.has_parameters |= key.text.ends_with("weight") || key.text.ends_with("bias") ||
                           key.text.contains("state_dict") || key.text == "model" || key.text == "_metadata";
  if (value.kind == PickleValue::Kind::integer) take_number(key.text, value.integer);
  if (key.text.ends_with("weight")) facts_.tensor_names += StringHash{}(key.text);
  if (key.text == "best_model_path" && !value.text.empty() && facts_.best_names.size() < 16) {
    facts_.best_names.push_back(Path{value.text}.filename());
  }
  // Inner keys come first. The budget keeps absurd nesting from taking quadratic time.
  constexpr std::size_t longest_name = 200;
  for (std::size_t at = key.persistent_before; at < std::min(persistent_end, mentions_.size()) && naming_left_ > 0;
       ++at, --naming_left_) {
    if (!mentions_[at].is_first) continue;
    std::string& name = storages_[mentions_[at].storage - 1].name;
    name =
        fmt::format("{}{}{}", key.text.substr(0, longest_name), name.empty() ? "" : "/", name).substr(0, longest_name);
  }
}

const TorchStorage* TorchIndex::find(std::string_view key) const {
  const auto found = places_.find(key);
  return found == places_.end() ? nullptr : &storages_[found->second];
}

}  // namespace trainsitter
