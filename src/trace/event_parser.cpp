#include "trace/event_parser.hpp"

#include <simdjson.h>

#include <cmath>

#include "base/text.hpp"

namespace trainsitter {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(EventParser::padding >= simdjson::SIMDJSON_PADDING);

// With its closing quote, so that it is no mere prefix.
template <std::size_t Size>
bool is_key(const char* raw, const char (&key)[Size]) {
  return std::memcmp(raw, key, Size - 1) == 0 && raw[Size - 1] == '"';
}

// A number or a string, as it is written.
std::string_view token_of(ondemand::value& value) {
  std::string_view token = value.raw_json_token();
  while (!token.empty() && (is_space(token.back()) || token.back() == '"')) token.remove_suffix(1);
  return token.substr(token.starts_with('"') ? 1 : 0);
}

double number_of(ondemand::value& value) {
  const std::string_view text = token_of(value);
  const auto whole = parse_integer(text);
  const double number = whole ? static_cast<double>(*whole) : parse_real(text).value_or(0);
  return std::abs(number) < 1e15 ? number : 0;
}

// A double would lose the last digits of a time since 1970.
Nanoseconds nanoseconds_of(ondemand::value& value) {
  constexpr Nanoseconds most_microseconds = 4'000'000'000'000'000;
  const std::string_view text = token_of(value);
  Nanoseconds whole = 0;
  std::size_t at = 0;
  for (; at < text.size() && at < 17 && is_digit(text[at]); ++at) whole = whole * 10 + (text[at] - '0');
  Nanoseconds fraction = 0;
  if (at < text.size() && text[at] == '.') {
    ++at;
    for (Nanoseconds worth = 100; at < text.size() && is_digit(text[at]); worth /= 10, ++at)
      fraction += worth * (text[at] - '0');
  }
  if (at == text.size()) return std::min(whole, most_microseconds) * 1000 + fraction;
  const double number = parse_real(text).value_or(0);
  return number > 0 && number < most_microseconds ? std::llround(number * 1000) : 0;
}

std::string_view array_of(ondemand::value& value) {
  ondemand::array array;
  std::string_view text;
  return value.get_array().get(array) == simdjson::SUCCESS && array.raw_json().get(text) == simdjson::SUCCESS ? text
                                                                                                              : "";
}

EventKind kind_of_span(std::string_view category) {
  if (is_one_of(category, {"cpu_op", "user_annotation", "Operator", ""})) return EventKind::call;
  if (is_one_of(category, {"cuda_runtime", "cuda_driver", "Runtime"})) return EventKind::runtime_call;
  if (is_one_of(category, {"kernel", "Kernel"})) return EventKind::kernel;
  if (is_one_of(category, {"gpu_memcpy", "gpu_memset", "Memcpy", "Memset"})) return EventKind::gpu_copy;
  return category == "python_function" ? EventKind::python_call : EventKind::other;
}

void read_arguments(ondemand::value& arguments, TraceEvent& event) {
  ondemand::object object;
  if (arguments.get_object().get(object) != simdjson::SUCCESS) return;
  for (ondemand::field field : object) {
    const char* const key = field.key().raw();
    ondemand::value& value = field.value();
    if (is_key(key, "Input Dims") || is_key(key, "Input dims")) {
      event.shapes = array_of(value);
    } else if (is_key(key, "Input type")) {
      event.types = array_of(value);
    } else if (is_key(key, "Concrete Inputs")) {
      event.values = array_of(value);
    } else if (is_key(key, "correlation")) {
      event.correlation = static_cast<std::uint32_t>(parse_integer(token_of(value)).value_or(0));
    } else if (is_key(key, "Bytes")) {
      event.bytes = number_of(value);
    } else if (is_key(key, "Total Allocated")) {
      event.total_allocated = number_of(value);
    } else if (is_key(key, "Device Type")) {
      event.on_gpu = token_of(value) != "0";
    }
  }
}

void read_event(ondemand::object object, TraceEvent& event) {
  std::string_view phase;
  std::string_view category;
  for (ondemand::field field : object) {
    const char* const key = field.key().raw();
    ondemand::value& value = field.value();
    if (is_key(key, "ph")) {
      phase = token_of(value);
      if (phase != "X" && phase != "i") return;
    } else if (is_key(key, "cat")) {
      category = token_of(value);
    } else if (is_key(key, "name")) {
      event.name = token_of(value);
      if (event.name.contains('\\')) std::ignore = value.get_string().get(event.name);
    } else if (is_key(key, "pid")) {
      event.process = token_of(value);
    } else if (is_key(key, "tid")) {
      event.thread = token_of(value);
    } else if (is_key(key, "ts")) {
      event.start = nanoseconds_of(value);
    } else if (is_key(key, "dur")) {
      event.duration = nanoseconds_of(value);
    } else if (is_key(key, "args")) {
      read_arguments(value, event);
    }
  }
  if (phase == "X") event.kind = kind_of_span(category);
  if (event.name == "[memory]") event.kind = EventKind::allocation;
}

}  // namespace

struct EventParser::Simdjson {
  ondemand::parser parser;
};

EventParser::EventParser() : json_{std::make_unique<Simdjson>()} {}
EventParser::~EventParser() = default;

[[gnu::flatten]] std::optional<std::span<const TraceEvent>> EventParser::parse(std::string_view array) {
  events_.clear();
  try {
    ondemand::document document = json_->parser.iterate(array.data(), array.size(), array.size() + padding);
    // Copying a blank is several times quicker than the string instruction that zeroes one.
    for (ondemand::object object : document.get_array()) read_event(object, events_.emplace_back(blank_));
    // There is a location only if something follows the array.
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) return std::nullopt;
  } catch (const simdjson::simdjson_error&) {
    return std::nullopt;
  }
  return events_;
}

}  // namespace trainsitter
