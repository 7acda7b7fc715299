#include "judge/finding_book.hpp"

#include <algorithm>
#include <utility>

namespace trainsitter {

std::int64_t FindingBook::write(Finding finding) {
  auto place = std::ranges::find(findings_, finding.id, &Finding::id);
  ++revision_;
  if (place == findings_.end()) {
    make_room(finding.kind);
    finding.id = ++last_id_;
    finding.time = now_;
    place = findings_.insert(findings_.end(), std::move(finding));
  } else {
    finding.step = place->step;
    finding.time = place->time;
    *place = std::move(finding);
  }

  return place->id;
}

const Finding* FindingBook::find(std::int64_t id) const {
  const auto found = std::ranges::find(findings_, id, &Finding::id);
  return found == findings_.end() ? nullptr : &*found;
}

void FindingBook::make_room(FindingKind kind) {
  if (std::cmp_less(std::ranges::count(findings_, kind, &Finding::kind), max_per_kind)) return;
  const auto worth = [&](const Finding& f) { return std::tuple{f.kind != kind, !f.cleared, f.severity}; };
  findings_.erase(std::ranges::min_element(findings_, {}, worth));
  dropped_some_ = true;
}

void Incident::raise(Finding finding) {
  finding.id = id_;
  severity_ = finding.severity;
  id_ = book_->write(std::move(finding));
}

void Incident::withdraw() {
  if (is_open()) book_->forget_if([id = std::exchange(id_, 0)](const Finding& finding) { return finding.id == id; });
}

void Incident::clear(std::string note, std::optional<Severity> lowered_to) {
  const Finding* const open = book_->find(std::exchange(id_, 0));
  if (open == nullptr) return;
  Finding finding = *open;
  finding.cleared = std::move(note);
  finding.severity = std::min(finding.severity, lowered_to.value_or(finding.severity));
  book_->write(std::move(finding));
}

}  // namespace trainsitter
