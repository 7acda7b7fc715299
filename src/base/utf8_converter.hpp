#pragma once

#include <iconv.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace trainsitter {

// Streams UTF-16, as PowerShell and spreadsheets write it, through iconv.
class Utf8Converter {
 public:
  // Nothing unless `start` has a byte-order mark.
  static std::optional<Utf8Converter> for_marked(std::string_view start);

  std::string convert(std::string_view bytes);

 private:
  explicit Utf8Converter(iconv_t state) : state_{state, ::iconv_close} {}

  std::unique_ptr<void, int (*)(iconv_t)> state_;
  std::string pending_;  // A character that has arrived in part.
};

}  // namespace trainsitter
