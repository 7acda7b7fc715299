#include "store/journal.hpp"

#include <fcntl.h>

#include <array>
#include <map>

#include "base/secrets.hpp"
#include "logs/line_splitter.hpp"
#include "model/json.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {

std::string journal_line(const Finding& finding, Time now) {
  Json line{{"type", "finding"}, {"at", json_of(now)}};
  line.update(json_of(with_secrets_masked(finding)));
  return to_text(line) + "\n";
}

std::string journal_line(const Action& action) {
  return to_text({{"type", "action"},
                  {"at", json_of(action.time)},
                  {"action", action.name},
                  {"message", mask_secrets(action.message)}}) +
         "\n";
}

Journal read_journal(const Path& folder) {
  constexpr std::size_t most = 10'000;
  Journal journal;
  std::map<std::int64_t, Finding> findings;
  const auto take = [&](std::string_view line) {
    const Json json = parse_object(line);
    if (const auto finding = finding_from(json)) {
      findings[finding->id] = *finding;
      if (findings.size() > most) findings.erase(findings.begin());
    } else if (member(json, "type") == "action" && journal.actions.size() < most) {
      journal.actions.push_back(
          {member_as<Time>(json, "at").value_or(Time{}), text_member(json, "action"), text_member(json, "message")});
    }
  };
  LineSplitter lines;
  [[maybe_unused]] const auto read =
      read_in_pieces(folder / journal_file, [&](std::string_view bytes) { lines.feed(bytes, take); });
  lines.finish(take);
  for (auto& [id, finding] : findings) journal.findings.push_back(std::move(finding));
  return journal;
}

}  // namespace trainsitter
