#include "base/utf8_converter.hpp"

#include <cstdint>

namespace trainsitter {

std::optional<Utf8Converter> Utf8Converter::for_marked(std::string_view start) {
  if (!start.starts_with("\xFF\xFE") && !start.starts_with("\xFE\xFF")) return std::nullopt;
  iconv_t state = ::iconv_open("UTF-8//IGNORE", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(state) == -1) return std::nullopt;
  return Utf8Converter{state};
}

std::string Utf8Converter::convert(std::string_view bytes) {
  pending_ += bytes;
  std::string text(2 * pending_.size(), '\0');
  char* in = pending_.data();
  char* out = text.data();
  std::size_t in_left = pending_.size();
  std::size_t out_left = text.size();
  // It may return early once it has skipped an invalid character.
  for (std::size_t before = 0; in_left > 0 && in_left != before;) {
    before = in_left;
    ::iconv(state_.get(), &in, &in_left, &out, &out_left);
  }
  pending_.erase(0, pending_.size() - in_left);
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace trainsitter
