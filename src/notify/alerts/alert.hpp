#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "model/verdict.hpp"

namespace trainsitter {

struct Alert {
  std::string kind;  // A finding's, or an action's name such as "restart" or "end".
  Severity severity = Severity::info;
  std::string message;
  std::string evidence;
  std::optional<std::int64_t> step;
};

Alert alert_for(const Finding& finding);
Alert alert_for_end(const Verdict& verdict);

enum class Service : std::uint8_t { json, slack, discord, ntfy };

struct Webhook {
  Service service = Service::json;
  std::string url;
};

// The service is known by its host, or named before the URL, as in "ntfy+https://example.org/topic". The error does
// not repeat the URL, which is a secret.
Result<Webhook> parse_webhook(std::string_view text);

struct AlertGroup {
  std::string run;
  std::string host;
  std::vector<Alert> alerts;
};

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;
  std::optional<std::string> body;  // Without one, it is a GET.
};

std::string alerts_json(const AlertGroup& group);
HttpRequest request_for(const Webhook& webhook, const AlertGroup& group);

}  // namespace trainsitter
