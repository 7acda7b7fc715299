#include "model/burn.hpp"

#include "base/window.hpp"

namespace trainsitter {

std::optional<double> BurntDevice::steady_flops() const {
  if (flops.empty()) return std::nullopt;
  return gpu ? median(std::vector(flops.begin() + std::ssize(flops) / 2, flops.end())) : std::ranges::max(flops);
}

}  // namespace trainsitter
