#include <gmock/gmock.h>

#include "notify/alerts/alert_queue.hpp"
#include "notify/alerts/alerter.hpp"
#include "notify/alerts/reply.hpp"

namespace trainsitter {
namespace {

using testing::ElementsAre;

const DeliveryTrouble outage{"it is down", Seconds{0}};
const DeliveryTrouble refusal{"it is gone"};

DeliveryTrouble retry_after(double seconds) { return {"it is busy", Seconds{seconds}}; }
Time at_second(double second) { return time_at(1'000'000 + second); }

// Makes each delivery that falls due before `end`, all with one outcome, and returns their times.
std::vector<double> deliver_until(AlertQueue& queue, double end, const std::optional<DeliveryTrouble>& outcome) {
  std::vector<double> times;
  for (auto due = queue.next_delivery(); due && *due < at_second(end); due = queue.next_delivery()) {
    times.push_back((*due - at_second(0)).count());
    queue.begin_delivery(*due);
    queue.end_delivery(outcome, *due);
  }
  return times;
}

AlertQueue queue_with_one_alert() {
  AlertQueue queue;
  queue.add({.kind = "hang"}, at_second(0));
  return queue;
}

void end_run(AlertQueue& queue, double second) {
  queue.add({.kind = "end"}, at_second(second));
  queue.close(at_second(second), at_second(second + 10));
}

std::vector<std::string> kinds_in_next_delivery(AlertQueue& queue) {
  std::vector<std::string> kinds;
  for (const Alert& alert : queue.begin_delivery(queue.next_delivery().value_or(Time{}))) kinds.push_back(alert.kind);
  return kinds;
}

TEST(AlertQueue, SendsOneMessageAMinuteAfterABurstOfFive) {
  AlertQueue queue;
  std::vector<double> times;
  for (int second = 0; second < 130; second += 2) {
    queue.add({}, at_second(second));
    for (const double time : deliver_until(queue, second + 2, std::nullopt)) times.push_back(time);
  }
  EXPECT_THAT(times, ElementsAre(1, 3, 5, 7, 9, 61, 121));
}

TEST(AlertQueue, RetriesWhatMayPass) {
  const struct {
    const char* name;
    DeliveryTrouble trouble;
    std::vector<double> want;
  } cases[] = {
      {"an outage", outage, {1, 2, 6, 22, 86, 342}},
      {"Retry-After", retry_after(30), {1, 31, 61, 91, 155, 411}},
      {"a refusal", refusal, {1}},
  };
  for (const auto& c : cases) {
    AlertQueue queue = queue_with_one_alert();
    EXPECT_EQ(deliver_until(queue, 9999, c.trouble), c.want) << c.name;
  }
}

TEST(AlertQueue, TheEndInterruptsABackOff) {
  const struct {
    const char* name;
    DeliveryTrouble before, after;
    std::vector<double> want;
  } cases[] = {
      {"an outage", outage, outage, {10, 10.5, 11.5, 13.5}},
      {"a Retry-After that ends in time", retry_after(12), retry_after(4), {13, 17}},
      {"a Retry-After that ends too late", retry_after(600), retry_after(590), {10}},
      {"a refusal", outage, refusal, {10}},
  };
  for (const auto& c : cases) {
    AlertQueue queue = queue_with_one_alert();
    deliver_until(queue, 10, c.before);
    end_run(queue, 10);
    EXPECT_EQ(deliver_until(queue, 9999, c.after), c.want) << c.name;
  }
}

TEST(AlertQueue, TheLastAlertTakesThoseThatFailedWithIt) {
  AlertQueue queue = queue_with_one_alert();
  deliver_until(queue, 10, outage);
  end_run(queue, 10);
  EXPECT_THAT(kinds_in_next_delivery(queue), ElementsAre("hang", "end"));
}

TEST(AlertQueue, ADeliveryThatFailsAfterTheEndIsRetriedAtOnce) {
  AlertQueue queue = queue_with_one_alert();
  queue.begin_delivery(at_second(1));
  end_run(queue, 2);
  queue.end_delivery(retry_after(600), at_second(3));
  EXPECT_EQ(queue.next_delivery(), at_second(3));
}

TEST(AlertQueue, ALateAlertOutlivesTheGroupThatItJoined) {
  AlertQueue queue = queue_with_one_alert();
  deliver_until(queue, 300, outage);
  queue.add({.kind = "restart"}, at_second(300));
  deliver_until(queue, 343, outage);
  EXPECT_THAT(kinds_in_next_delivery(queue), ElementsAre("restart"));
}

TEST(AlertQueue, AFullQueueKeepsTheLastAlert) {
  AlertQueue queue;
  for (int count = 0; count < 200; ++count) queue.add({.severity = Severity::critical}, at_second(0));
  end_run(queue, 0);
  EXPECT_EQ(kinds_in_next_delivery(queue).back(), "end");
}

TEST(AlertQueue, CountsWhatWasNeverSent) {
  const struct {
    const char* name;
    std::optional<DeliveryTrouble> before, after;
    std::size_t want;
  } cases[] = {
      {"all is well", std::nullopt, std::nullopt, 0}, {"an outage that ended", outage, std::nullopt, 0},
      {"an outage to the end", outage, outage, 2},    {"an earlier refusal", refusal, std::nullopt, 1},
      {"only the last", std::nullopt, outage, 1},
  };
  for (const auto& c : cases) {
    AlertQueue queue = queue_with_one_alert();
    deliver_until(queue, 10, c.before);
    end_run(queue, 10);
    deliver_until(queue, 20, c.after);
    EXPECT_EQ(queue.take_unsent().count, c.want) << c.name;
  }
}

TEST(AlertQueue, CountsADeliveryThatHasNotEnded) {
  AlertQueue queue = queue_with_one_alert();
  queue.begin_delivery(at_second(1));
  end_run(queue, 2);
  const UnsentAlerts unsent = queue.take_unsent();
  EXPECT_EQ(unsent.count, 2U);
  EXPECT_TRUE(unsent.may_yet_arrive);
}

TEST(Alerter, SaysAtTheEndWhatCouldNotBeSent) {
  Alerter alerter{{.command = "cat >/dev/null; exit 3"}, "job"};
  alerter.send({.kind = "hang"});
  alerter.send({.kind = "end"});
  alerter.finish([] {});
  EXPECT_THAT(alerter.take_troubles(),
              ElementsAre("2 alerts could not be sent to the alert command: it ended with status 3"));
}

std::optional<DeliveryTrouble> trouble_in_body(std::string body) {
  return trouble_in({.status = 200, .body = std::move(body)}, "https://example.org/ping/0123-abcdef?k=longsecret");
}

TEST(Reply, AnErrorInTheBodyIsAFailure) {
  const struct {
    const char* name;
    const char* body;
    const char* quoted;
    bool is_retried = false;
  } cases[] = {
      {"healthchecks.io", "OK (not found)\n", "OK (not found)"},
      {"healthchecks.io, too often", "OK (rate limited)", "OK (rate limited)", true},
      {"Teams", "Webhook message delivery failed: error 429", "Webhook message delivery failed: error 429", true},
      {"Slack", R"({"ok":false,"error":"invalid_auth"})", "invalid_auth"},
      {"Telegram", R"({"ok":false,"error_code":400,"description":"no chat"})", "no chat"},
      {"Uptime Kuma", R"({"ok":false,"msg":"no monitor"})", "no monitor"},
      {"DingTalk", R"({"errcode":310000,"errmsg":"no keyword"})", "no keyword"},
      {"Feishu", R"({"code":9499,"msg":"Bad Request","data":{}})", "Bad Request"},
      {"Pushover", R"({"errors":["no user"],"status":0})", R"(["no user"])"},
      {"no explanation", R"({"status":"error"})", R"({"status":"error"})"},
      {"control characters", "Error: a\x1b[2J\nb", "Error: a [2J b"},
      {"our URL", R"({"error":"no https:\/\/example.org\/ping\/0123-abcdef here"})", "no *** here"},
      {"our path", "Error: /ping/0123-abcdef is unknown", "Error: *** is unknown"},
      {"our id", "Error: 0123-abcdef and longsecret", "Error: *** and ***"},
  };
  for (const auto& c : cases) {
    const DeliveryTrouble trouble = trouble_in_body(c.body).value_or(DeliveryTrouble{});
    EXPECT_EQ(trouble.reason, fmt::format("it answered \"{}\"", c.quoted)) << c.name;
    EXPECT_EQ(trouble.retry_after.has_value(), c.is_retried) << c.name;
  }
}

TEST(Reply, AHealthyBodyIsNoFailure) {
  const AlertGroup group{"job", "host", {{.kind = "end", .message = R"(Error: {"ok":false} OK (not found))"}}};
  const std::pair<const char*, std::string> cases[] = {
      {"empty", ""},
      {"healthchecks.io", "OK"},
      {"Teams", "1"},
      {"Slack", R"({"ok":true,"warning":"missing_charset"})"},
      {"DingTalk", R"({"errcode":0,"errmsg":"ok"})"},
      {"Feishu", R"({"code":0,"msg":"success"})"},
      {"Pushover", R"({"status":1,"request":"a"})"},
      {"a code like a status", R"({"code":200,"message":"queued"})"},
      {"a large code for success", R"({"code":10000,"msg":"Success"})"},
      {"empty errors", R"({"error":null,"errors":[]})"},
      {"an error that is false", R"({"error":false})"},
      {"ntfy", R"({"id":"a","event":"message","message":"Error: it failed"})"},
      {"an echo", alerts_json(group)},
      {"an echo of plain text", request_for({Service::ntfy, ""}, group).body.value_or("")},
      {"a nested error", R"({"json":{"ok":false,"error":"a"}})"},
      {"a web page", "<html><script>onerror = f</script>Error: none</html>"}};
  for (const auto& [name, body] : cases) EXPECT_FALSE(trouble_in_body(body)) << name;
}

}  // namespace
}  // namespace trainsitter
