#include "judge/mirror.hpp"

#include "base/units.hpp"

namespace trainsitter {

void MirrorDetector::judge(const MirrorStatus& status, Time now) {
  const auto lasts = [&](const std::optional<Time>& since, Seconds limit) { return since && now - *since >= limit; };
  const std::string holds = status.newest.empty() ? "it holds no checkpoint" : "its newest is " + status.newest;
  Finding finding{.kind = FindingKind::mirror,
                  .severity = Severity::warning,
                  .evidence = status.trouble.empty() ? holds : status.trouble + "; " + holds};
  if (status.is_given_up) {
    finding.severity = Severity::critical;
    finding.message = fmt::format("The run's end is NOT in its mirror, {}.", status.place);
    finding.advice = "Keep this machine's disk until its checkpoints have been copied.";
  } else if (status.is_lost) {
    finding.message = fmt::format("Another run has taken over the mirror {}.", status.place);
    finding.advice = "This run goes on without one. Stop one of the two.";
  } else if (lasts(status.failing_since, Seconds{60})) {
    finding.message = fmt::format("The mirror {} cannot be written.", status.place);
    finding.advice = "The job goes on, and it is tried again. Check the network, the credentials and the room there.";
  } else if (lasts(status.behind_since, Seconds{1800})) {
    finding.message = fmt::format("No checkpoint has reached the mirror {} for {}.", status.place,
                                  format_duration(now - *status.behind_since));
    finding.advice = "Use a nearer or faster store, or save less. All since then is lost with this machine.";
  } else {
    return incident_.clear("it has caught up");
  }
  if (!incident_.is_open() || incident_.severity() != finding.severity) incident_.raise(std::move(finding));
}

}  // namespace trainsitter
