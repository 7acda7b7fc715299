#include "notify/notifier.hpp"

#include "base/text.hpp"

namespace trainsitter {

void Notifier::continue_after(std::span<const Finding> told, std::int64_t last_id) {
  news_.take(told);
  news_.continue_after(last_id);
}

std::vector<Finding> Notifier::tell(std::span<const Finding> findings) {
  std::vector<Finding> news = news_.take(findings);
  for (const Finding& finding : news) {
    options_.show_finding(finding);
    const bool is_all_clear =
        finding.cleared && finding.told_before && !is_about_numbers(finding.kind) && !finding.from_tensors;
    if (finding.severity != Severity::info || is_all_clear) alerter_.send(alert_for(finding));
  }
  return news;
}

void Notifier::tell(const Note& note) {
  options_.show_remark(note.message);
  if (is_one_of(note.action, {"restart", "requeue", "give_up", "stop", "spare"}))
    alerter_.send({note.action, Severity::warning, note.message});
}

void Notifier::tell_of_end(const Verdict& verdict, const std::function<void()>& while_waiting) {
  alerter_.send(alert_for_end(verdict));
  alerter_.finish(while_waiting);
}

void Notifier::publish(const Verdict& verdict, Time now) {
  if (auto news = publisher_.publish(options_.metrics_page(verdict), now))
    notes_.push_back({"listen", std::move(*news)});
}

std::vector<Note> Notifier::take_notes() {
  for (std::string& trouble : alerter_.take_troubles()) notes_.push_back({"trouble", std::move(trouble)});
  return std::exchange(notes_, {});
}

}  // namespace trainsitter
