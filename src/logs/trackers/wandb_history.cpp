#include "logs/trackers/wandb_history.hpp"

#include <re2/re2.h>

#include <nlohmann/json.hpp>

#include "base/little_endian.hpp"
#include "logs/protobuf_fields.hpp"

namespace trainsitter {
namespace {

// Field numbers.
constexpr unsigned history_item = 1, history_step = 2, history_step_number = 1;
constexpr unsigned item_key = 1, item_nested_key = 2, item_integer = 5, item_number = 6, item_json = 8,
                   item_value_json = 16;

class HistoryDecoder {
 public:
  TrackerRow decode(std::string_view record) && {
    for_each_field(record, [&](const WireField& field) {
      if (field.is(history_item, Wire::bytes)) take_item(field.bytes);
      if (field.is(history_step, Wire::bytes)) {
        row_.step = static_cast<std::int64_t>(field_in(field.bytes, history_step_number).integer);
      }
    });
    std::erase_if(row_.values, [&](const NamedValue& one) { return is_of_media(one.name); });
    return std::move(row_);
  }

 private:
  void take_item(std::string_view item) {
    std::string name;
    std::string_view json;
    std::optional<double> number;
    for_each_field(item, [&](const WireField& field) {
      if (field.is(item_key, Wire::bytes) || field.is(item_nested_key, Wire::bytes)) name = nested(name, field.bytes);
      if (field.is(item_value_json, Wire::bytes) || field.is(item_json, Wire::bytes)) json = field.bytes;
      if (field.is(item_number, Wire::fixed64)) number = load_little<double>(field.bytes);
      if (field.is(item_integer, Wire::varint)) number = static_cast<double>(from_zigzag(field.integer));
    });
    if (name.ends_with("/_type")) media_.insert(name.substr(0, name.rfind('/')));
    if (json.starts_with('{')) return take_object(name, json);
    if (!number) number = parse_real(json);
    if (number) add(std::move(name), *number);
  }

  // Older versions keep a dictionary whole, as Python's JSON, whose bare NaN no parser accepts.
  void take_object(const std::string& name, std::string_view json) {
    if (name.empty() || json.size() > 1 << 18) return;
    static const RE2 not_finite{R"((": ?)(NaN|-?Infinity))"};
    std::string text{json};
    RE2::GlobalReplace(&text, not_finite, R"(\1"\2")");
    flatten(name, nlohmann::json::parse(text, nullptr, false));
  }

  void flatten(const std::string& name, const nlohmann::json& value) {
    if (value.is_number()) {
      add(name, value.get<double>());
    } else if (value.is_string()) {
      const auto& text = value.get_ref<const std::string&>();
      if (is_one_of(text, {"NaN", "Infinity", "-Infinity"})) add(name, *parse_real(text));
    } else if (value.is_object() && !value.contains("_type") && name.size() < SeriesTable::max_name_length) {
      for (const auto& [key, inner] : value.items()) flatten(nested(name, key), inner);
    }
  }

  static std::string nested(const std::string& outer, std::string_view inner) {
    std::string name = outer.empty() ? "" : outer + '/';
    return name.append(inner.substr(0, SeriesTable::max_name_length)).substr(0, 2 * SeriesTable::max_name_length);
  }

  void add(std::string name, double value) {
    if (name == "_timestamp") row_.time = value;
    if (name == "_step" && value >= 0 && value < 1e15) row_.step = static_cast<std::int64_t>(value);
    if (!name.empty() && name[0] != '_' && row_.values.size() < TrackerRow::max_values)
      row_.values.push_back({std::move(name), value});
  }

  // Such as the width of an image.
  bool is_of_media(std::string_view name) const {
    for (std::size_t at = name.find('/'); at != std::string_view::npos; at = name.find('/', at + 1)) {
      if (media_.contains(name.substr(0, at))) return true;
    }
    return false;
  }

  TrackerRow row_;
  std::set<std::string, std::less<>> media_;
};

}  // namespace

TrackerRow decode_wandb_history(std::string_view record) { return HistoryDecoder{}.decode(record); }

}  // namespace trainsitter
