#include "notify/finding_news.hpp"

#include "base/contains.hpp"

namespace trainsitter {

std::vector<Finding> FindingNews::take(std::span<const Finding> findings) {
  std::vector<Finding> news;
  for (const Finding& finding : findings) {
    const auto [entry, is_new] = told_.try_emplace(finding.id);
    Told& told = entry->second;
    if (!is_new && told.kind == finding.kind && told.severity == finding.severity &&
        told.cleared == finding.cleared.has_value()) {
      continue;
    }
    told = {finding.kind, finding.severity, finding.cleared.has_value(), is_new ? ++last_id_ : told.public_id};
    news.push_back(finding);
    news.back().id = told.public_id;
    news.back().told_before = !is_new;
  }
  if (told_.size() > findings.size())
    std::erase_if(told_, [&](const auto& entry) { return !contains(findings, entry.first, &Finding::id); });
  return news;
}

}  // namespace trainsitter
