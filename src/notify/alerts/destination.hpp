#pragma once

#include <functional>

#include "notify/alerts/http.hpp"

namespace trainsitter {

struct AlertOptions {
  std::vector<Webhook> webhooks;
  std::optional<std::string> command;
  std::optional<std::string> heartbeat;
};

struct DeliveryTrouble {
  std::string reason;
  std::optional<Seconds> retry_after;  // Nothing if trying again is no use.
};

struct Destination {
  std::string name;  // Never the URL.
  std::function<std::optional<DeliveryTrouble>(const AlertGroup&)> deliver;
};

std::vector<Destination> destinations_of(const AlertOptions& options);
Destination heartbeat_destination(const std::string& url);

}  // namespace trainsitter
