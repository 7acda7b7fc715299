#include "notify/alerts/destination.hpp"

#include "host/helper_process.hpp"
#include "notify/alerts/reply.hpp"

namespace trainsitter {
namespace {

std::optional<DeliveryTrouble> deliver_request(const HttpRequest& request) {
  const auto response = send_request(request);
  if (!response) return DeliveryTrouble{response.error().message, Seconds{0}};
  return trouble_in(*response, request.url);
}

// The shell sees only the user's own text. The job's is on stdin.
std::optional<DeliveryTrouble> deliver_to_command(const std::string& command, const AlertGroup& group) {
  const auto done = run_helper({.command = {"/bin/sh", "-c", command}}, alerts_json(group) + "\n", Seconds{30});
  if (done && done->status == 0) return std::nullopt;
  return DeliveryTrouble{done ? fmt::format("it ended with status {}", done->status) : done.error().message};
}

}  // namespace

std::vector<Destination> destinations_of(const AlertOptions& options) {
  std::vector<Destination> destinations;
  destinations.reserve(options.webhooks.size() + 1);
  for (const Webhook& webhook : options.webhooks) {
    destinations.push_back({fmt::format("webhook {}", destinations.size() + 1), [webhook](const AlertGroup& group) {
                              return deliver_request(request_for(webhook, group));
                            }});
  }
  if (options.command) {
    destinations.push_back({"the alert command", [command = *options.command](const AlertGroup& group) {
                              return deliver_to_command(command, group);
                            }});
  }
  return destinations;
}

Destination heartbeat_destination(const std::string& url) {
  return {"the heartbeat", [url](const AlertGroup& /*group*/) {
            auto trouble = deliver_request({.url = url});
            if (trouble) trouble->retry_after.reset();  // A late one would speak for a job that may have stopped.
            return trouble;
          }};
}

}  // namespace trainsitter
