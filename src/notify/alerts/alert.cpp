#include "notify/alerts/alert.hpp"

#include <re2/re2.h>

#include "model/json.hpp"

namespace trainsitter {
namespace {

Severity worst_of(const AlertGroup& group) { return std::ranges::max(group.alerts, {}, &Alert::severity).severity; }

// Within `limit` bytes. The newest matter most, so the oldest make room.
std::string text_of(const AlertGroup& group, std::size_t limit, std::string (*defuse)(std::string)) {
  const std::string heading = defuse(printable(fmt::format("trainsitter: {} on {}", group.run, group.host), 150));
  constexpr std::size_t room_for_count = 40;
  std::string lines;
  std::size_t left_out = group.alerts.size();
  for (; left_out > 0; --left_out) {
    const Alert& alert = group.alerts[left_out - 1];
    const std::string evidence = alert.evidence.empty() ? "" : " (" + alert.evidence + ")";
    const std::string line =
        "\n" + defuse(printable(
                   fmt::format("{} {}: {}{}", name_of(alert.severity), alert.kind, alert.message, evidence), 400));
    if (heading.size() + line.size() + lines.size() + room_for_count > limit) break;
    lines.insert(0, line);
  }
  return heading + (left_out > 0 ? fmt::format("\n... {} earlier left out", left_out) : "") + lines;
}

std::string unchanged(std::string text) { return text; }

// A zero-width space keeps "@everyone" from being a mention.
std::string without_mentions(std::string text) {
  RE2::GlobalReplace(&text, "@", "@\u200B");
  return text;
}

std::string for_slack(std::string text) {
  RE2::GlobalReplace(&text, "&", "&amp;");
  RE2::GlobalReplace(&text, "<", "&lt;");
  RE2::GlobalReplace(&text, ">", "&gt;");
  return without_mentions(std::move(text));
}

}  // namespace

Alert alert_for(const Finding& finding) {
  const bool is_all_clear = finding.cleared && finding.told_before;
  return {.kind = std::string{name_of(finding.kind)},
          .severity = is_all_clear ? Severity::info : finding.severity,
          .message = is_all_clear ? "Cleared: " + *finding.cleared : finding.message,
          .evidence = is_all_clear ? "" : finding.evidence,
          .step = finding.step};
}

Alert alert_for_end(const Verdict& verdict) {
  const auto& position = verdict.progress.position;
  const std::string_view outcome = verdict.run ? name_of(verdict.run->state) : (verdict.failure ? "failed" : "ended");
  Alert alert{.kind = "end",
              .message = fmt::format("The run has {}{}{}.", outcome == "requeued" ? "been " : "", outcome,
                                     position ? " at " + describe(*position) : ""),
              .step = position ? position->step() : std::nullopt};
  if (const auto& failure = verdict.failure) {
    alert.severity = Severity::critical;
    alert.message += fmt::format(" Cause {}{}: {}", cause_label(*failure),
                                 origin_of(*failure).empty() ? "" : " on " + origin_of(*failure), failure->message);
    alert.evidence = failure->evidence;
  }
  return alert;
}

Result<Webhook> parse_webhook(std::string_view text) {
  static const RE2 form{R"((?:(json|slack|discord|ntfy)\+)?(https?://([^/\s?#]+)\S*))"};
  std::string service;
  std::string host;
  Webhook webhook;
  if (!RE2::FullMatch(std::string{text}, form, &service, &webhook.url, &host)) {
    return fail(
        "a URL must begin with http:// or https://, after slack+, discord+, ntfy+ or json+ if its host does not tell");
  }
  const std::string_view hint = service.empty() ? host : service;
  if (hint.contains("slack")) webhook.service = Service::slack;
  if (hint.contains("discord")) webhook.service = Service::discord;
  if (hint.contains("ntfy")) webhook.service = Service::ntfy;
  return webhook;
}

std::string alerts_json(const AlertGroup& group) {
  Json alerts = Json::array();
  for (const Alert& alert : group.alerts) {
    alerts.push_back({{"kind", alert.kind},
                      {"severity", name_of(alert.severity)},
                      {"step", json_of(alert.step)},
                      {"message", alert.message},
                      {"evidence", alert.evidence}});
  }
  return to_text({{"run", group.run},
                  {"host", group.host},
                  {"severity", name_of(worst_of(group))},
                  {"text", text_of(group, 4000, for_slack)},
                  {"alerts", alerts}});
}

HttpRequest request_for(const Webhook& webhook, const AlertGroup& group) {
  HttpRequest request{.url = webhook.url, .headers = {"Content-Type: application/json"}};
  switch (webhook.service) {
    case Service::json:
      request.body = alerts_json(group);
      break;
    case Service::slack:
      request.body = to_text({{"text", text_of(group, 4000, for_slack)}, {"mrkdwn", false}});
      break;
    case Service::discord:
      request.body = to_text(
          {{"content", text_of(group, 2000, without_mentions)}, {"allowed_mentions", {{"parse", Json::array()}}}});
      break;
    case Service::ntfy:
      request.headers = {"Content-Type: text/plain; charset=utf-8",
                         fmt::format("Priority: {}", 3 + static_cast<int>(worst_of(group)))};
      request.body = text_of(group, 4000, unchanged);
      break;
  }
  return request;
}

}  // namespace trainsitter
