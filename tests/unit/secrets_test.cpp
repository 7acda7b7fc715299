#include "base/secrets.hpp"

#include <gmock/gmock.h>

#include <random>

#include "present/verdict_json.hpp"
#include "present/verdict_text.hpp"
#include "store/journal.hpp"

namespace trainsitter {
namespace {

using Words = std::vector<std::string>;

TEST(Secrets, AreMaskedInText) {
  const struct {
    const char* name;
    const char* text;
    const char* want;
  } cases[] = {
      {"variables", "OPENAI_KEY=abc DB_PASS=1234 python", "OPENAI_KEY=*** DB_PASS=*** python"},
      {"a name in one word", "PGPASSWORD=abc", "PGPASSWORD=***"},
      {"a numbered name", "API_KEY_2=abc", "API_KEY_2=***"},
      {"a name that goes on", "HF_TOKEN_WRITE=a1b2", "HF_TOKEN_WRITE=***"},
      {"flags", "--comet_key abc --pass=abc --lr 1", "--comet_key *** --pass=*** --lr 1"},
      {"a command as Python prints it", "['--token', 'abc', '-v']", "['--token', '***', '-v']"},
      {"a header", "x-api-key: abc was refused", "x-api-key: *** was refused"},
      {"a header with a scheme", "-H 'Authorization: Basic abc' url", "-H 'Authorization: ***' url"},
      {"cookies", "Cookie: a=b; c=d\nHost: x", "Cookie: ***\nHost: x"},
      {"a scheme after any name", "x-auth: Token abc next", "x-auth: *** next"},
      {"a bearer", "sent Bearer abc", "sent Bearer ***"},
      {"a name of two words", "bad API key: abc", "bad API key: ***"},
      {"a lone word before a generated value", "bad token: a1b2c3", "bad token: ***"},
      {"JSON", R"({"apiKey": "a\"b c", "n": 1})", R"({"apiKey": "***", "n": 1})"},
      {"JSON in a string", R"({\"token\": \"abc\"})", R"({\"token\": \"***\"})"},
      {"keyword arguments", "login(password='a b', token=abc)", "login(password='***', token=***)"},
      {"a tuple", "auth=('me', 'abc')", "auth=(***)"},
      {"a quote that was cut off", "secret: \"abc de", "secret: \"***"},
      {"punctuation in a password", "password=a,b&c next", "password=*** next"},
      {"a signed URL", "https://x/o?X-Amz-Signature=abc&n=1&sig=12", "https://x/o?X-Amz-Signature=***&n=1&sig=***"},
      {"a user", "https://abc@host/x", "https://***@host/x"},
      {"a password with an at sign", "https://me:a@b@host/x", "https://***@host/x"},
      {"a password with a slash", "s3://id:a/b@bucket/x", "s3://***@bucket/x"},
      {"a webhook by its name", "--webhook https://example.org/abc", "--webhook ***"},
      {"a webhook by its host", "https://hooks.slack.com/services/abc", "https://hooks.slack.com/***"},
      {"a topic", "https://ntfy.sh/abc", "https://ntfy.sh/***"},
      {"GitLab's form", "got glpat-abcdefghijklmnopqrst", "got ***"},
      {"a header as a pair", "[('Authorization', 'Basic abc')]", "[('Authorization', '***')]"},
      {"a token by its form", "got hf_abcdefghijklmnopqrst", "got ***"},
      {"invalid UTF-8", "https://a\xFF@host token=a\xFF", "https://***@host token=***"},
  };
  for (const auto& c : cases) EXPECT_EQ(mask_secrets(c.text), c.want) << c.name;
}

TEST(Secrets, OrdinaryTextStaysReadable) {
  for (const char* text : {"--tokenizer gpt2 --max-tokens 512 --eos_token </s> --input_key text",
                           "KeyError: 'labels'",
                           "Missing key(s) in state_dict: \"fc1.weight\"",
                           "Unexpected key: conv1",
                           "no such key: model.layers.0.weight",
                           "full_key: model.lr",
                           "for key: store_based_barrier_key:1",
                           "NoSuchKey: The specified key does not exist",
                           "monkey=1 bypass=1 pass=2 sig=0.5",
                           "forward pass: 12 ms, third pass: 12ms",
                           "tokens/s: 400, ms/token: 12, loss_per_token=2.5",
                           "token_accuracy: 0.9 pad_token_id=0 TOKEN_BUDGET=4096",
                           "use_auth_token=True",
                           "Invalid token: expired",
                           R"({"key": "loss", "value": 2})",
                           "if token == 5",
                           "PWD=/home/me TOKEN_FILE=/run/t1",
                           "/run/secrets/db_password: Permission denied",
                           "https://host:8080/users/@me hf://datasets/a/b@main",
                           "give --webhook or --alert-command",
                           "pass --token to log in"}) {
    EXPECT_EQ(mask_secrets(text), text);
  }
}

TEST(Secrets, AreMaskedInCommands) {
  const struct {
    const char* name;
    Words command, want;
  } cases[] = {
      {"the next word", {"--hf-token", "a b", "x"}, {"--hf-token", "***", "x"}},
      {"the rest of the word", {"--api_key=a 'b", "DB_PASS=a;b=c"}, {"--api_key=***", "DB_PASS=***"}},
      {"several keys",
       {"--api-key", "k3v9q0x7m2b8z5t1", "p4w6r1n8c3y7d2h5", "run42"},
       {"--api-key", "***", "***", "run42"}},
      {"a flag without a value", {"--use-token", "--lr", "1"}, {"--use-token", "--lr", "1"}},
      {"a script", {"-c", "WANDB_API_KEY=123 python"}, {"-c", "WANDB_API_KEY=*** python"}},
      {"a header", {"-H", "x-api-key: abc"}, {"-H", "x-api-key: ***"}},
      {"ordinary flags", {"--tokenizer", "gpt2", "--max-tokens", "5"}, {"--tokenizer", "gpt2", "--max-tokens", "5"}},
  };
  for (const auto& c : cases) EXPECT_EQ(mask_secrets(c.command), c.want) << c.name;
}

TEST(Secrets, MaskingTwiceChangesNothing) {
  const char* const pieces[] = {"token", "--key", "Cookie", "DB_PASS", "Bearer ", "https://", "a1", "***", "=",
                                ":",     " ",     "\"",     "'",       "\\",      "@",        "/",  "&",   ",",
                                "(",     ")",     "\n",     ".",       "?",       "webhook",  "b"};
  std::mt19937 random{1};
  for (int round = 0; round < 20'000; ++round) {
    std::string text;
    for (int count = 0; count < 12; ++count) text += pieces[random() % std::size(pieces)];
    const std::string masked = mask_secrets(text);
    ASSERT_EQ(mask_secrets(masked), masked) << text;
  }
}

TEST(Secrets, ACommandMaskedByOlderRulesIsStillTheSame) {
  const struct {
    const char* name;
    Words stored, given;
    bool want;
  } cases[] = {
      {"was not masked", {"--comet_key", "abc"}, {"--comet_key", "abc"}, true},
      {"was masked in part", {"https://me:***@host"}, {"https://me:abc@host"}, true},
      {"is no longer masked", {"--eos_token", "***"}, {"--eos_token", "</s>"}, true},
      {"was masked with its quotes", {"TOKEN=*** python a.py"}, {"TOKEN='abc' python a.py"}, true},
      {"another script", {"TOKEN=*** python a.py"}, {"TOKEN=abc python b.py"}, false},
      {"another setting", {"--lr", "1"}, {"--lr", "2"}, false},
      {"one more word", {"--token", "***"}, {"--token", "abc", "-v"}, false},
  };
  for (const auto& c : cases) EXPECT_EQ(is_same_command(c.stored, mask_secrets(c.given)), c.want) << c.name;
}

TEST(Secrets, StayOutOfWhatWeWrite) {
  const std::string leak = "https://x/o?sig=SECRET";
  const Finding finding{.message = leak, .evidence = leak, .advice = leak, .cleared = leak};
  Verdict verdict;
  verdict.findings = {finding};
  verdict.failure = Failure{.message = leak, .evidence = leak};
  verdict.remarks = {leak};
  const std::pair<const char*, std::string> texts[] = {
      {"a finding in the journal", journal_line(finding, Time{})},
      {"an action in the journal", journal_line(Action{Time{}, "restart", leak})},
      {"a remark", as_remark(leak, Style{})},
      {"a verdict", verdict_text(verdict, "log", Style{})},
      {"a verdict in JSON", verdict_json(verdict)},
      {"an error in JSON", error_json(leak)}};
  for (const auto& [name, text] : texts) EXPECT_THAT(text, testing::Not(testing::HasSubstr("SECRET"))) << name;
}

}  // namespace
}  // namespace trainsitter
