#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "trace/recording.hpp"

namespace trainsitter {

// The arithmetic of one call, with all that it calls. A multiply-accumulate is two FLOPs.
struct Arithmetic {
  enum class Kind : std::uint8_t {
    none,
    counted,
    unknown,  // It has a formula, and the trace lacks what that needs.
    suspect,  // Its name says that it multiplies. It counts as unknown unless something that it calls is counted.
  };

  Kind kind = Kind::none;
  double flops = 0;
  bool is_assumed = false;  // Which gradients it computes was not recorded.
  std::string_view precision;
  std::string_view reason;
};

bool has_flop_formula(std::string_view name);

// One for each signature.
std::vector<Arithmetic> arithmetic_of(std::span<const OperatorSignature> signatures);

// Dense, in FLOP/s.
std::optional<double> peak_flops(std::string_view device, std::string_view precision);

}  // namespace trainsitter
