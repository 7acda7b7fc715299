#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "logs/skeleton.hpp"

namespace trainsitter {

// Reads lines that differ from one line only in the digits of its values, as those of a fixed format do.
class DigitTemplate {
 public:
  DigitTemplate(std::string_view line, const std::vector<ValueSpan>& spans);

  bool read(std::string_view line, std::vector<double>& values);
  std::size_t length() const { return line_.size(); }

 private:
  struct Number {
    ValueSpan span;
    std::uint8_t digits = 0;  // None for a value that is left to the scanner.
    std::uint8_t exponent_digits = 0;
    std::int8_t exponent_sign = 1;
    std::uint8_t decimals = 0;
    bool is_grouped = false;
    double sign = 1;
    std::optional<double> scanned;  // Of the text that `line_` has there.
  };

  Number plan(const ValueSpan& span);
  bool has_same_form(std::string_view line) const;
  bool scan(std::string_view line, Number& number);

  std::string line_;
  std::string is_digit_;  // All ones at each digit of a value.
  std::vector<Number> numbers_;
  std::vector<std::uint32_t> places_;  // Of the digits of all numbers, in order.
};

// Remembers one line, to read others that differ only in their values without lexing them.
class LineTemplate {
 public:
  void learn(std::string_view line, const std::vector<ValueSpan>& spans);
  bool read(std::string_view line, std::vector<double>& values) {
    if (!digits_ || !digits_->read(line, values)) return read_any_width(line, values);
    misses_ = 0;
    return true;
  }
  // Returns its length, or zero unless only its digits differ.
  std::size_t read_first_line(std::string_view bytes, std::vector<double>& values) {
    const std::size_t length = digits_ ? digits_->length() : bytes.size();
    return length < bytes.size() && bytes[length] == '\n' && digits_->read(bytes.substr(0, length), values) ? length
                                                                                                            : 0;
  }

 private:
  bool read_any_width(std::string_view line, std::vector<double>& values);

  std::string line_;
  std::vector<ValueSpan> spans_;
  std::unique_ptr<DigitTemplate> digits_;
  std::uint32_t misses_ = 0;
};

}  // namespace trainsitter
