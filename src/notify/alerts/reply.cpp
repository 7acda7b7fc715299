#include "notify/alerts/reply.hpp"

#include <re2/re2.h>

#include "base/secrets.hpp"
#include "model/json.hpp"

namespace trainsitter {
namespace {

bool says_all_is_well(std::string_view text) {
  const std::string lower = lowercase(trim(text));
  return is_one_of(lower, {"", "ok", "0", "none", "null", "false", "no error"}) || lower.starts_with("success") ||
         lower.contains("成功");
}

// Only how a text begins counts, since a web page or an echo of our alert can hold any word.
std::optional<std::string> error_in_text(std::string_view body) {
  const std::string lower = lowercase(body);
  const bool is_error = is_one_of(lower, {"ok (not found)", "ok (rate limited)"}) ||  // healthchecks.io
                        lower.starts_with("webhook message delivery failed") ||       // Microsoft Teams
                        (lower.starts_with("error:") && !says_all_is_well(lower.substr(lower.find(':') + 1)));
  return is_error ? std::optional{std::string{body}} : std::nullopt;
}

std::string words_in(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_structured() && !value.empty() ? to_text(value) : "";
}

std::string explanation_in(const Json& reply) {
  for (const char* const name : {"errmsg", "msg", "description", "message", "error", "errors"}) {
    if (std::string words = words_in(member(reply, name)); !words.empty()) return words;
  }
  return "";
}

// Only the top level counts, since an echo of our alert is nested under it.
bool reports_an_error(const Json& reply) {
  // Slack's API, Telegram and Uptime Kuma.
  for (const char* const name : {"ok", "success"}) {
    if (const auto is_well = member_as<bool>(reply, name)) return !*is_well;
  }
  // DingTalk and WeCom.
  if (const auto code = member_as<std::int64_t>(reply, "errcode")) return *code != 0;
  const std::string status = lowercase(text_member(reply, "status"));
  if (is_one_of(status, {"ok", "success"})) return false;
  if (is_one_of(status, {"error", "fail", "failed", "failure"}) || member(reply, "error") == true) return true;
  // Pushover lists its errors.
  if (!says_all_is_well(words_in(member(reply, "error"))) || !says_all_is_well(words_in(member(reply, "errors"))))
    return true;
  // Feishu's code for success is 0, and that of others 1 or 200.
  const std::int64_t code = member_as<std::int64_t>(reply, "code").value_or(0);
  return (code < 0 || code >= 300) && !says_all_is_well(explanation_in(reply));
}

std::optional<std::string> error_in_body(std::string_view body) {
  const Json reply = parse_object(body);
  if (reply.is_null()) return error_in_text(trim(body));
  if (!reports_an_error(reply)) return std::nullopt;
  const std::string explanation = explanation_in(reply);
  return explanation.empty() ? to_text(reply) : explanation;
}

bool sounds_temporary(const std::string& error) {
  static const RE2 words{R"((?i)rate.?limit|too (many|fast)|freq|busy|try again|error (429|5\d\d)\b)"};
  return RE2::PartialMatch(error, words);
}

// A server may quote the whole URL, its path, or only the id in it.
std::string without_url(std::string text, std::string_view url) {
  static const RE2 any_url{R"((?i)https?://[^\s"']+)"};
  static const RE2 path_of_url{R"(://[^/]*(/[^?#]+))"};
  static const RE2 long_part{R"(([^/?&=#@:]{8,}))"};
  RE2::GlobalReplace(&text, any_url, "***");
  re2::StringPiece rest{url.data(), url.size()};
  std::vector<std::string> parts(1);
  RE2::PartialMatch(rest, path_of_url, parts.data());
  for (std::string part; RE2::FindAndConsume(&rest, long_part, &part);) parts.push_back(part);
  return without(std::move(text), parts);
}

}  // namespace

std::optional<DeliveryTrouble> trouble_in(const HttpResponse& reply, std::string_view url) {
  const auto retry_if = [&](bool may_pass) { return may_pass ? std::optional{reply.retry_after} : std::nullopt; };
  if (reply.status / 100 != 2) {
    return DeliveryTrouble{fmt::format("it answered with status {}", reply.status),
                           retry_if(reply.status == 408 || reply.status == 429 || reply.status >= 500)};
  }
  const auto error = error_in_body(reply.body);
  if (!error) return std::nullopt;
  return DeliveryTrouble{fmt::format("it answered \"{}\"", printable(mask_secrets(without_url(*error, url)), 200)),
                         retry_if(sounds_temporary(*error))};
}

}  // namespace trainsitter
