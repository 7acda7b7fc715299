#include "logs/metric_names.hpp"

#include "base/contains.hpp"
#include "logs/vocabulary.hpp"
#include "logs/word_set.hpp"

namespace trainsitter {
namespace {

using Words = std::vector<std::string>;

struct MetricWords {
  WordSet rising{
      "acc acc1 accuracy top1 prec1 f1 auc auroc auprc dice iou miou map map50 ap ap50 bleu sacrebleu rouge rouge1 "
      "rouge2 rougel meteor cider psnr ssim stoi pesq sisnr sdr mrr ndcg r2 mcc spearman pearson em pck "
      "准确率 精度"};
  WordSet lesser_rising{"precision recall top5 acc5 prec5"};
  WordSet falling{"wer cer ter eer fid lpips mae rmse mse mape err error epe l1 l2 absrel"};
  WordSet like_loss{"ppl perplexity bpb bpc"};
  // Nobody computes these on a training batch.
  WordSet of_evaluations{"map map50 ap bleu sacrebleu rougel cider fid miou"};
  WordSet about_another{
      "best max min std var worst time runtime num count thresh threshold monitor interval every freq weight coef "
      "coeff scale "
      "target step steps epoch len length size"};
  WordSet rewards{"reward rewards rew return 奖励"};
  WordSet around_reward{
      "mean avg average ave running total ep episode episodic train training rollout charts critic env objective "
      "rlhf ppo runners final metrics"};
};

const MetricWords& known() {
  static const MetricWords words;
  return words;
}

bool has_only(const Words& words, const WordSet& some, const WordSet& others) {
  return std::ranges::all_of(words, [&](const std::string& word) {
    return some.has(word) || others.has(word) || cue_of(word) == Cue::validation;
  });
}

// Not its spread, nor one of its parts, nor DPO's rewards of chosen and rejected answers.
bool is_whole_reward(const Words& words) {
  const std::string name = join(words, " ");
  return name.ends_with("critic score mean") || name.ends_with("objective scores") ||
         (known().rewards.has_any(words) && has_only(words, known().rewards, known().around_reward));
}

MetricRole role_in_reinforcement(const Words& words) {
  static const WordSet lengths{"length len"};
  static const WordSet responses{"response responses completion completions"};
  static const WordSet plain{"mean avg train training actor critic policy objective approx ppo losses loss rollout"};
  static const WordSet kl{"kl approxkl"};
  static const WordSet entropy{"entropy"};
  if (kl.has_any(words) && has_only(words, kl, plain)) return MetricRole::kl;
  if (entropy.has_any(words) && has_only(words, entropy, plain)) return MetricRole::entropy;
  const auto is_of_length = [&](const std::string& w) { return lengths.has(w) || responses.has(w) || plain.has(w); };
  return lengths.has_any(words) && responses.has_any(words) && std::ranges::all_of(words, is_of_length)
             ? MetricRole::response_length
             : MetricRole::none;
}

void take_as_score(const Words& words, Metric& metric) {
  // A Brier score is better low, and so may be any that we do not know.
  const auto score = std::ranges::find(words, "score");
  const bool is_plain_score = score != words.end() && score != words.begin() && cue_of(score[-1]) == Cue::validation;
  const bool rises = known().rising.has_any(words) || known().lesser_rising.has_any(words) || is_plain_score;
  const bool is_like_loss = known().like_loss.has_any(words);
  if (!rises && !is_like_loss && !known().falling.has_any(words)) return;
  metric.role = MetricRole::score;
  metric.direction = rises && !is_like_loss && !known().falling.has_any(words) ? Direction::max : Direction::min;
  metric.is_validation |= known().of_evaluations.has_any(words) && !contains(words, "train");
  if (!metric.is_validation) return;
  const bool is_lesser = known().lesser_rising.has_any(words) || contains(words, "5") || contains(words, "aux");
  metric.goal_fit = is_like_loss || contains(words, "token") ? 1.5 : (is_lesser ? 3.5 : 4);
  // "mAP50-95" says more than "mAP50".
  if (contains(words, "95") || contains(words, "core")) metric.goal_fit += 0.1;
}

Metric inferred(std::string_view name) {
  Words words = words_of(name);
  // A token in a URL has every short word somewhere.
  if (constexpr std::size_t most_words = 10; words.size() > most_words) return {};
  // "mAP" and "mIoU" come apart at their capitals.
  for (std::size_t at = 0; at + 1 < words.size(); ++at) {
    if (words[at] == "m" && is_one_of(words[at + 1], {"ap", "ap50"})) words[at + 1].insert(0, "m");
    if (words[at] == "io" && words[at + 1] == "u") words[at] = at > 0 && words[at - 1] == "m" ? "miou" : "iou";
  }
  const Meaning meaning = meaning_of(name);
  Metric metric{.is_validation = meaning.validation};
  const bool is_loss = meaning.role == Role::loss && meaning.fit >= partial_loss_fit;
  if (const MetricRole role = role_in_reinforcement(words); role != MetricRole::none && !metric.is_validation) {
    metric.role = role;
  } else if (is_loss) {
    metric.direction = Direction::min;
    const bool is_of_boxes = (contains(words, "box") || contains(words, "bbox")) && words.size() <= 3;
    const MetricRole part = is_of_boxes ? MetricRole::box_loss : MetricRole::loss_part;
    if (meaning.fit < averaged_loss_fit) metric.role = part;
    if (metric.is_validation) metric.role = MetricRole::score;
    if (metric.is_validation && !meaning.wanders) metric.goal_fit = 2 + meaning.fit / 10;
  } else if (is_whole_reward(words)) {
    metric.role = MetricRole::reward;
    metric.direction = Direction::max;
    metric.goal_fit = metric.is_validation ? 5 : 3;
  } else if (!known().about_another.has_any(words)) {
    take_as_score(words, metric);
  }
  // The test set is for the end, and the shorter of two names is the more general.
  if (metric.goal_fit > 0)
    metric.goal_fit -= (contains(words, "test") ? 0.2 : 0) + 0.001 * static_cast<double>(words.size());
  return metric;
}

}  // namespace

Metric metric_of(std::string_view name, const ReadOptions& options) {
  Metric metric = inferred(name);
  metric.name = printable(name);
  if (!options.goal) return metric;
  std::string_view goal = *options.goal;
  const bool says_which_way = goal.ends_with(":min") || goal.ends_with(":max");
  const Direction direction = goal.ends_with("min") ? Direction::min : Direction::max;
  if (says_which_way) goal = goal.substr(0, goal.rfind(':'));
  const double fit = fit_of_name(name, goal);
  metric.goal_fit = fit > 0 ? chosen_goal_fit + fit : 0;
  if (fit > 0 && says_which_way) metric.direction = direction;
  return metric;
}

}  // namespace trainsitter
