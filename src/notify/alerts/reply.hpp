#pragma once

#include "notify/alerts/destination.hpp"

namespace trainsitter {

// What went wrong, by the reply's status or else by its body. The reason is fit to print, and does not reveal `url`.
std::optional<DeliveryTrouble> trouble_in(const HttpResponse& reply, std::string_view url);

}  // namespace trainsitter
