#include "judge/finding_mirror.hpp"

#include "base/contains.hpp"

namespace trainsitter {

void FindingMirror::hand_over(const SourceFindings& source) {
  for (const auto& [old_id, id] : std::exchange(ids_, {})) {
    const Finding* const copy = book_.find(id);
    if (copy == nullptr) continue;
    const auto same = std::ranges::find_if(source.findings, [&](const Finding& one) {
      return one.kind == copy->kind && one.step == copy->step && !ids_.contains(one.id);
    });
    if (same != source.findings.end()) {
      ids_[same->id] = id;
    } else if (follows_from_series(*copy)) {
      book_.forget_if([gone = id](const Finding& one) { return one.id == gone; });
    } else if (!copy->cleared) {
      Finding ended = *copy;
      ended.cleared = "its steps are read from elsewhere now";
      ended.severity = Severity::info;
      book_.write(std::move(ended));
    }
  }
}

void FindingMirror::update(const SourceFindings& source) {
  if (std::exchange(source_, source.source) != source.source) hand_over(source);
  std::erase_if(ids_, [&](const auto& entry) {
    if (contains(source.findings, entry.first, &Finding::id)) return false;
    book_.forget_if([&](const Finding& one) { return one.id == entry.second; });
    return true;
  });
  for (Finding finding : source.findings) {
    std::int64_t& id = ids_[finding.id];
    // The book may have dropped it to make room.
    if (id != 0 && book_.find(id) == nullptr) continue;
    finding.id = id;
    book_.set_time(finding.time);
    id = book_.write(std::move(finding));
  }
}

}  // namespace trainsitter
