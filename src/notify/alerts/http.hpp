#pragma once

#include "base/clock.hpp"
#include "notify/alerts/alert.hpp"

namespace trainsitter {

struct HttpResponse {
  long status = 0;
  Seconds retry_after{0};
  std::string body;  // Its first 64 KiB.
};

// Waits at most 10 s. The error does not hold the URL.
Result<HttpResponse> send_request(const HttpRequest& request);

bool can_send_requests();

}  // namespace trainsitter
