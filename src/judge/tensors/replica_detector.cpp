#include "judge/tensors/replica_detector.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <ranges>

#include "base/text.hpp"
#include "base/units.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t most_models = 1024;
constexpr std::size_t most_open_rounds = 64;
// Devices of different makes may round differently.
constexpr double rounding_gap = 1e-6;
// Local SGD averages its copies more often than this.
constexpr std::int64_t longest_local_stretch = 900;

// How the other ranks' weights compare with the first's.
struct ReplicaGap {
  bool is_known = true;
  std::set<int> ranks;
  std::set<std::size_t> samples;
  double widest = 0;
};

ReplicaGap gap_between(const std::map<int, ReplicaLook>& by_rank) {
  const std::vector<WeightSample>& first = by_rank.begin()->second.samples;
  ReplicaGap gap{.is_known = !first.empty()};
  const auto& at_step = by_rank.begin()->second.weights_at_step;
  if (at_step && std::ranges::all_of(by_rank, [&](const auto& one) { return one.second.weights_at_step == at_step; }))
    return gap;
  for (const auto& [rank, look] : by_rank) {
    if (look.samples.size() != first.size()) return {.is_known = false};
    for (std::size_t at = 0; at < first.size(); ++at) {
      const double distance = std::abs(look.samples[at].sum - first[at].sum);
      const double magnitude = std::max(look.samples[at].magnitude, first[at].magnitude);
      if (!std::isfinite(distance) || !std::isfinite(magnitude)) return {.is_known = false};
      if (magnitude <= 0 || distance <= rounding_gap * magnitude) continue;
      gap.ranks.insert(rank);
      gap.samples.insert(at);
      gap.widest = std::max(gap.widest, distance / magnitude);
    }
  }
  return gap;
}

std::string describe_gap(const ReplicaGap& gap, const ReplicaLook& first) {
  constexpr std::size_t most = 4;
  std::vector<std::string> names;
  for (const std::size_t at : gap.samples | std::views::take(most)) names.push_back(first.samples[at].name);
  const std::size_t others = gap.ranks.size() - 1;
  return fmt::format("at step {}, rank {}{} from rank {} in {} of {} samples, by up to {:.2g}%: {}{}",
                     with_commas(first.earlier_steps + first.step), *gap.ranks.begin(),
                     others > 0 ? fmt::format(" and {} more differ", others) : " differs", first.rank,
                     gap.samples.size(), first.samples.size(), std::min(100 * gap.widest, 99.0), fmt::join(names, ", "),
                     gap.samples.size() > most ? ", ..." : "");
}

std::string advice_on_drift(const ReplicaLook& look) {
  if (!look.is_wrapped) {
    return "A DistributedSampler splits the data, but DistributedDataParallel does not hold this model. Wrap it, or "
           "all-reduce its gradients, unless the ranks are meant to train apart.";
  }
  return look.is_bypassed
             ? "DistributedDataParallel's forward is not called, so it averages no gradient. Call the wrapper, and not "
               "its .module or the model that it was given."
             : "Look for what is done on some ranks only, such as clipping, loading or scheduling; for a model that "
               "is moved or cast after it was wrapped; and for layers that are called past the wrapper or not at all.";
}

}  // namespace

void ReplicaDetector::judge(std::span<const ReplicaLook> looks) {
  if (looks.empty()) return;
  for (const ReplicaLook& look : looks) {
    if (look.ranks < 2 || (models_.size() >= most_models && !models_.contains(look.model))) continue;
    auto& rounds = models_.try_emplace(look.model, book_).first->second.rounds;
    Round& round = rounds[look.step];
    round.is_mixed |= !round.by_rank.try_emplace(look.rank, look).second;
  }
  // Only now, when it is known which rounds are mixed.
  for (Model& model : models_ | std::views::values) {
    for (auto at = model.rounds.begin(); at != model.rounds.end();) {
      const Round& round = at->second;
      const bool is_whole = std::ssize(round.by_rank) >= round.by_rank.begin()->second.ranks;
      if (is_whole && !round.is_mixed) judge_round(model, round);
      at = is_whole ? model.rounds.erase(at) : std::next(at);
    }
    while (model.rounds.size() > most_open_rounds) model.rounds.erase(model.rounds.begin());
  }
}

void ReplicaDetector::judge_round(Model& model, const Round& round) {
  // A launcher has started the ranks anew, and their agreement now says nothing of the old ones.
  const std::string& process = round.by_rank.begin()->second.process;
  if (std::exchange(model.first_process, process) != process) {
    model.drift.clear("its ranks have ended");
    model.same_batch.clear("its ranks have ended");
    model.apart_in_a_row = 0;
    model.collectives.reset();
    model.shared_batches.clear();
  }
  judge_weights(model, round);
  judge_batches(model, round);
}

void ReplicaDetector::judge_weights(Model& model, const Round& round) {
  const ReplicaLook& first = round.by_rank.begin()->second;
  if (std::exchange(model.collectives, first.collectives) != first.collectives || !first.collectives)
    model.collectives_since = first.step;
  const ReplicaGap gap = gap_between(round.by_rank);
  if (!gap.is_known) return;
  if (gap.samples.empty()) {
    model.is_averaged |= model.apart_in_a_row > 0;
    model.apart_in_a_row = 0;
    return model.drift.clear("they are the same again, as under local SGD", Severity::info);
  }
  if (model.apart_in_a_row++ == 0) model.apart_since = first.earlier_steps + first.step;
  // One drift that was mended by chance must not hide the next for good.
  if (model.apart_in_a_row < (model.is_averaged ? 16 : 3) || first.step < (first.is_wrapped ? 20 : 100)) return;
  // Without a wrapper, those that differ beside others that agree may be experts or shards.
  if (!first.is_wrapped && gap.samples.size() < first.samples.size()) return;
  const std::int64_t silent_steps = first.step - model.collectives_since;
  const bool is_cut_off = silent_steps >= longest_local_stretch;
  const bool is_sure =
      first.is_wrapped || is_cut_off || (model.drift.is_open() && model.drift.severity() != Severity::info);
  model.drift.raise(
      {.kind = FindingKind::ranks_differ,
       .severity = is_sure ? Severity::warning : Severity::info,
       .step = model.apart_since,
       .message = fmt::format("The ranks' weights have differed since step {}, so each trains a model of its own.",
                              with_commas(model.apart_since)),
       .evidence = describe_gap(gap, first) +
                   (is_cut_off ? fmt::format("; no collective in {} steps", with_commas(silent_steps)) : ""),
       .advice = advice_on_drift(first),
       .from_tensors = true});
}

void ReplicaDetector::judge_batches(Model& model, const Round& round) {
  // Different ones, since a constant input may only be the seed of noise that the model draws.
  constexpr std::size_t least_batches = 4;
  const ReplicaLook& first = round.by_rank.begin()->second;
  const auto looks = round.by_rank | std::views::values;
  if (!std::ranges::all_of(looks, [](const ReplicaLook& look) { return look.batch.has_value(); })) return;
  if (!std::ranges::all_of(looks, [&](const ReplicaLook& look) { return look.batch == first.batch; })) {
    model.shared_batches.clear();
    return model.same_batch.clear("their batches differ now", Severity::info);
  }
  if (model.same_batch.is_open()) return;
  model.shared_batches.insert(first.batch.value_or(0));
  if (model.shared_batches.size() < least_batches) return;
  model.same_batch.raise(
      {.kind = FindingKind::ranks_differ,
       // With groups of its own, the job may split each sequence inside the model.
       .severity = first.has_subgroups ? Severity::info : Severity::warning,
       .step = first.earlier_steps + first.step,
       .message = fmt::format("All {} ranks get the same batches, so they repeat each other's work.", first.ranks),
       .evidence = fmt::format(
           "DistributedDataParallel's inputs had one checksum on all ranks, for {} different batches", least_batches),
       .advice = "Give the loader a DistributedSampler, or add the rank to the seed that draws the data.",
       .from_tensors = true});
}

void ReplicaDetector::begin_attempt() {
  for (Model& model : models_ | std::views::values) {
    model.drift.clear("the job was restarted");
    model.same_batch.clear("the job was restarted");
  }
  models_.clear();
}

}  // namespace trainsitter
