#include "logs/vocabulary.hpp"

#include "base/contains.hpp"
#include "logs/word_set.hpp"

namespace trainsitter {
namespace {

struct Vocabulary {
  WordSet training{"train training trn tr trainer finetune finetuning pretrain pretraining"};
  WordSet validation{
      "val valid vali validation validate validating eval evaluate evaluation evaluating test testing dev sanity "
      "heldout holdout predicting"};
  WordSet summary{"averaged summary finished completed complete done end ended"};
  WordSet aside{
      "best saving saved save improved improve lowest resume resumed resuming loaded loading restored stopping "
      "previous"};
  WordSet filler{
      "info debug warning warn error notice root __main__ at with the is was and after in on for to from a an has "
      "have now by"};
  WordSet qualifier{
      "grad gradient learning total max num global avg average mean running smoothed batch step iter epoch loss "
      "elapsed optimization param weight warmup every per"};

  WordSet work_on_data{
      "tokenizing tokenising tokenize tokenization tokenizer mapping filtering packing truncating formatting "
      "converting casting shuffling sorting grouping splitting chunking encoding decoding resizing preprocessing "
      "pre-processing preprocess preparing prepare generating creating building computing precomputing extracting "
      "unpacking indexing scanning caching reading parsing loading load downloading download fetching uploading "
      "copying writing saving"};
  WordSet data{"data dataset datasets split splits shard shards file files corpus texts features embeddings"};
  WordSet data_file_endings{"parquet arrow json jsonl csv tsv txt tar gz zip zst bin npy npz h5 tfrecord"};

  WordSet loss{"loss losses lss trl tel trainloss valloss tloss vloss"};
  WordSet possible_loss{
      "nll ce xent crossentropy mse rmse mae l1 bce elbo objective obj cost logloss mlogloss multiclass l bpc bpb "
      "gan box learn objf deviance"};
  WordSet about_a_loss{
      "scale scaler scaling weight weights coef coeff coefficient lambda alpha factor ratio type fn func window best "
      "min max minimum maximum lowest std var time timing ms count num size threshold patience final last prev "
      "previous initial init target delta change improvement z zscore freq interval start multiplier gamma beta "
      "spike spikes reader data every"};
  WordSet whole_loss{
      "total tot all overall combined step batch iter current cur curr lm reduced main global metrics metric raw "
      "scalar scalars log logs stats charts sum rank0 model inner"};
  WordSet averaged{"avg average averaged mean running smooth smoothed ema moving avr epoch ave"};
  WordSet preferred_part{"policy pg surrogate actor gen generator g ce nll task"};
  WordSet wandering{
      "policy pg actor critic value vf ppo grpo td q q1 q2 qf1 qf2 dqn entropy surrogate gen generator g disc dis "
      "discriminator d adv adversarial gan"};

  WordSet groups{"train training trainer metrics metric data metadata progress global log logs state info cfg args"};
  WordSet global_steps{
      "global_step global_steps globalstep gstep g_step num_updates current_steps current_step optimizer_step "
      "opt_step train_step training_step global_iter global_iteration total_timesteps training_iteration"};
  WordSet steps{
      "step iter iteration it itr step_num iter_num step_id iter_id cur_step cur_iter train_iter training_iter "
      "timestep 步 步数 步骤 迭代 迭代次数 训练步数 训练次数 ステップ 스텝 단계 반복"};
  WordSet lesser_steps{
      "up update updates n_updates timesteps batch batches batch_idx batch_id minibatch mini_batch idx i s episode "
      "round 批次 批 バッチ 배치"};
  WordSet steps_or_totals{
      "steps iters iterations num_steps n_steps num_iters n_iters num_iterations total_steps total_step total_iters "
      "total_iter total_iterations train_steps training_steps train_iters"};
  WordSet totals{
      "max_steps max_step max_iter max_iters max_iterations max_iteration max_update max_updates max_train_steps "
      "max_training_steps num_train_steps num_training_steps total_training_steps total_train_steps "
      "total_optimization_steps total_updates total_num_steps number_of_iterations config_param_steps 总步数"};
  WordSet epochs{
      "epoch epch ep e epoch_num epoch_id current_epoch cur_epoch train_epoch 轮 轮次 轮数 回合 周期 エポック 에폭 "
      "에포크"};
  WordSet total_epochs{
      "epochs num_epochs n_epochs max_epochs max_epoch total_epochs num_train_epochs nepochs train_epochs"};

  WordSet step_times{
      "s_it s_step s_iter s_batch sec_step sec_it sec_iter sec_batch ms_it ms_step ms_iter ms_batch us_step dt "
      "step_time iter_time batch_time step_avg batch_cost time_step time_per_step sec_per_step time_per_iteration "
      "elapsed_time_per_iteration"};
  WordSet step_rates{"it_s step_s steps_s iter_s iters_s batch_s steps_sec step_sec iter_sec steps_per_sec ups"};
  WordSet elapsed{"elapsed elapsed_time time_elapsed train_time total_time runtime relative_time"};
  WordSet timestamps{"timestamp wall_time walltime time ts date datetime unix_time created_at asctime"};
  WordSet units{
      "ms us s sec secs second seconds m min mins minutes h hr hrs hours b kb mb gb tb kib mib gib k w j x "
      "tok/s tokens/s tokens/sec samples/s samples/sec img/s it/s s/it"};
};

const Vocabulary& vocabulary() {
  static const Vocabulary known;
  return known;
}

// Chinese and Japanese write a phrase without spaces, so its known parts are found inside it.
void translate_into(std::vector<std::string>& words, std::string_view phrase) {
  constexpr std::pair<std::string_view, std::string_view> parts[] = {
      {"训练", "train"},  {"訓練", "train"}, {"学習", "train"},   {"학습", "train"},  {"훈련", "train"},
      {"验证", "val"},    {"驗證", "val"},   {"検証", "val"},     {"검증", "val"},    {"评估", "val"},
      {"評価", "val"},    {"평가", "val"},   {"测试", "test"},    {"測試", "test"},   {"テスト", "test"},
      {"테스트", "test"}, {"损失", "loss"},  {"損失", "loss"},    {"ロス", "loss"},   {"손실", "loss"},
      {"平均", "avg"},    {"평균", "avg"},   {"总", "total"},     {"總", "total"},    {"総", "total"},
      {"合計", "total"},  {"총", "total"},   {"当前", "current"}, {"最佳", "best"},   {"最优", "best"},
      {"最良", "best"},   {"최고", "best"},  {"최적", "best"},    {"保存", "saving"}, {"저장", "saving"},
      {"梯度", "grad"},   {"勾配", "grad"},  {"范数", "norm"},    {"ノルム", "norm"}, {"权重", "weight"},
      {"集", ""},         {"上的", ""},      {"的", ""},          {"为", ""},         {"值", ""}};
  std::string unknown;
  while (!phrase.empty()) {
    const auto* const part = std::ranges::find_if(parts, [&](const auto& p) { return phrase.starts_with(p.first); });
    if (part == std::end(parts)) {
      unknown += phrase[0];
      phrase.remove_prefix(1);
      continue;
    }
    if (!unknown.empty()) words.push_back(std::exchange(unknown, {}));
    if (!part->second.empty()) words.emplace_back(part->second);
    phrase.remove_prefix(part->first.size());
  }
  if (!unknown.empty()) words.push_back(unknown);
}

// Whether the character that begins with this byte is of an alphabet, as Latin and Cyrillic letters are.
bool is_alphabetic(char lead) { return static_cast<unsigned char>(lead) < 0xE0; }
bool continues_a_character(char c) { return (static_cast<unsigned char>(c) & 0xC0) == 0x80; }

// Only ASCII is put in lower case, so a word that begins otherwise stands here twice.
std::string in_english(std::string lower) {
  static const std::pair<const char*, WordSet> translations[] = {
      {"loss", WordSet{"verlust perte pérdida perdida perda perdita потери Потери потеря Потеря лосс Лосс"}},
      {"step", WordSet{"schritt paso passo étape Étape itération iteración iteração шаг Шаг итерация Итерация"}},
      {"epoch", WordSet{"epoche époque Époque época Época epoca эпоха Эпоха"}},
      {"train", WordSet{"entraînement entrenamiento treino treinamento обучение Обучение обучении обучения"}},
      {"val",
       WordSet{"validierung validación validacion validação prueba teste валидация Валидация валидации тест Тест "
               "тесте"}}};
  for (const auto& [english, foreign] : translations) {
    if (foreign.has(lower)) return english;
  }
  return lower;
}

void add_word(std::vector<std::string>& words, std::string_view word) {
  if (word.empty()) return;
  const Vocabulary& known = vocabulary();
  if (!is_alphabetic(word[0]) && !known.steps.has(word) && !known.steps_or_totals.has(word) &&
      !known.totals.has(word)) {
    return translate_into(words, word);
  }
  const std::string lower = lowercase(word);
  // "Trainingsverlust"
  if (constexpr std::string_view ending = "sverlust"; lower.ends_with(ending)) {
    words.push_back(in_english(lower.substr(0, lower.size() - ending.size())));
    words.emplace_back("loss");
    return;
  }
  words.push_back(in_english(lower));
}

bool is_loss_word(std::string_view word) {
  while (!word.empty() && is_digit(word.back())) word.remove_suffix(1);
  return vocabulary().loss.has(word) || (word.ends_with("loss") && !word.ends_with("logloss"));
}

std::optional<Meaning> as_loss(std::span<const std::string> words, Meaning meaning) {
  const Vocabulary& known = vocabulary();
  const bool named = std::ranges::any_of(words, is_loss_word);
  // The two generators of a CycleGAN.
  if (words.size() == 2 && words[0] == "g" && is_one_of(words[1], {"a", "b"}))
    return Meaning{.role = Role::loss, .fit = doubtful_loss_fit, .wanders = true};
  if (!named && !known.possible_loss.has_any(words)) return std::nullopt;
  if (known.about_a_loss.has_any(words)) return Meaning{};

  meaning.role = Role::loss;
  meaning.wanders = known.wandering.has_any(words);
  const auto is = [&](std::initializer_list<std::string_view> choices) {
    return std::ranges::any_of(words, [&](const std::string& word) { return is_one_of(word, choices); });
  };
  meaning.validation |= is({"tel", "valloss", "vloss", "testloss", "validloss", "evalloss"});
  const auto has_only = [&](const WordSet& also, const WordSet& or_else) {
    return std::ranges::all_of(words, [&](const std::string& word) {
      return known.loss.has(word) || known.training.has(word) || known.validation.has(word) ||
             known.whole_loss.has(word) || (!named && (is_digit(word[0]) || is_one_of(word, {"binary", "multi"}))) ||
             also.has(word) || or_else.has(word);
    });
  };
  const double total_first = is({"total", "tot"}) ? 0.1 : 0;
  if (!named) {
    // "batch_cost" is a time, and "l" needs company, as in "l_pix".
    const bool plausible = is({"l"}) ? words[0] == "l" && (words.size() == 2 || (words.size() == 3 && meaning.wanders))
                                     : has_only(known.possible_loss, known.wandering) && !is({"batch", "total"});
    meaning.fit = is({"obj"}) ? doubtful_loss_fit : possible_loss_fit;
    if (!plausible) meaning.role = Role::none;
  } else if (has_only(known.loss, known.whole_loss)) {
    meaning.fit = whole_loss_fit + total_first + (is({"lm"}) ? 0 : 0.05);
  } else if (has_only(known.loss, known.averaged)) {
    meaning.fit = averaged_loss_fit + total_first;
  } else {
    meaning.fit = partial_loss_fit + 3 * total_first + (known.preferred_part.has_any(words) ? 0.2 : 0) +
                  (is({"policy", "pg"}) ? 0.05 : 0);
  }
  return meaning;
}

double grad_norm_fit(std::span<const std::string> words, std::string_view leaf) {
  const auto has = [&](std::string_view word) { return contains(words, word); };
  if (has("max") || has("clip") || has("clipping") || has("min") || has("param") || has("weight") || has("z")) return 0;
  const bool says_gradient = has("grad") || has("gradient") || has("grads") || has("gradients") || has("g");
  if ((says_gradient && has("norm")) || has("gnorm") || has("gradnorm")) {
    return has("total") ? 4 : 2 + 1 / static_cast<double>(words.size());
  }
  const bool is_of_a_layer = std::ranges::any_of(words, [](const std::string& word) { return is_digit(word[0]); });
  return !is_of_a_layer && is_one_of(leaf, {"norm", "total_norm", "gn", "grdn", "grad"}) ? 1 : 0;
}

std::optional<Meaning> as_time(std::vector<std::string> words, Meaning meaning) {
  const Vocabulary& known = vocabulary();
  if (words.size() > 1 && is_one_of(words.back(), {"ms", "s", "sec", "seconds"}) &&
      !known.step_rates.has(join(words, "_"))) {
    meaning.seconds = *seconds_per_unit(words.back());
    words.pop_back();
  } else if (words.size() > 1) {
    meaning.seconds = seconds_per_unit(words.front()).value_or(1);
  }
  const std::string name = join(words, "_");
  if (known.step_times.has(name)) meaning.role = Role::step_time;
  if (known.step_rates.has(name)) meaning.role = Role::step_rate;
  if (known.elapsed.has(name)) meaning.role = Role::elapsed;
  if (known.timestamps.has(name)) meaning.role = Role::timestamp;
  meaning.fit = 1;
  return meaning.role == Role::none ? std::nullopt : std::optional{meaning};
}

// `leaf` is the name without its group, like "global_step" in "trainer/global_step".
Meaning as_counter(std::string_view leaf, bool plain_group, Meaning meaning) {
  const Vocabulary& known = vocabulary();
  const struct {
    const WordSet& names;
    Role role;
    double fit;
    bool in_any_group;
  } counters[] = {{known.totals, Role::total_steps, 2, true},
                  {known.total_epochs, Role::total_epochs, 1, true},
                  {known.global_steps, Role::step, 3, true},
                  {known.steps, Role::step, 2, false},
                  {known.steps_or_totals, Role::step_or_total, 1.5, false},
                  {known.lesser_steps, Role::step, 1, false},
                  {known.epochs, Role::epoch, 1, false}};
  for (const auto& counter : counters) {
    if (counter.names.has(leaf) && (plain_group || counter.in_any_group)) {
      meaning.role = counter.role;
      // Beside "iter", a step is the optimizer's; and beside "epoch", "ep" counts episodes.
      meaning.fit = counter.fit + (is_one_of(leaf, {"step", "epoch", "epch"}) ? 0.1 : 0);
      break;
    }
  }
  return meaning;
}

}  // namespace

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  std::size_t begin = 0;
  for (std::size_t at = 0; at <= name.size(); ++at) {
    const char c = at < name.size() ? name[at] : ' ';
    if (is_ascii(c) && !is_letter(c) && !is_digit(c)) {
      add_word(words, name.substr(begin, at - begin));
      begin = at + 1;
    } else if (at > begin && !continues_a_character(c) &&
               ((is_upper(c) && is_lower(name[at - 1])) || is_alphabetic(c) != is_alphabetic(name[begin]))) {
      add_word(words, name.substr(begin, at - begin));
      begin = at;
    }
  }
  return words;
}

Meaning meaning_of(std::string_view name) {
  const Vocabulary& known = vocabulary();
  const std::string lower = lowercase(name);
  const std::vector<std::string> words = known.possible_loss.has(lower) ? std::vector{lower} : words_of(name);
  if (words.empty()) return {};
  Meaning meaning{.validation = known.validation.has_any(words), .training = known.training.has_any(words)};
  if (const auto time = as_time(words, meaning)) return *time;
  if (const auto loss = as_loss(words, meaning)) return *loss;

  const std::size_t cut = name.find_last_of("/.");
  const bool grouped = cut != std::string_view::npos && cut + 1 < name.size();
  const std::string leaf = join(grouped ? words_of(name.substr(cut + 1)) : words, "_");
  if (const double fit = grad_norm_fit(words, leaf); fit > 0) {
    meaning.role = Role::grad_norm;
    meaning.fit = fit;
    return meaning;
  }
  if (is_one_of(leaf, {"reward", "reward_std", "mean_reward", "ep_rew_mean", "episode_reward", "approx_kl"})) {
    meaning.role = Role::reward;
    return meaning;
  }
  return as_counter(leaf, !grouped || known.groups.has(words.front()), meaning);
}

double fit_of_name(std::string_view field, std::string_view given) {
  const std::vector<std::string> wanted = words_of(given);
  if (words_of(field) == wanted) return 1;
  const bool is_of_training = field.contains('/') && !meaning_of(field).validation;
  return is_of_training && words_of(field.substr(field.rfind('/') + 1)) == wanted ? 0.5 : 0;
}

std::optional<std::pair<std::string, std::string>> two_names_in(std::string_view name) {
  const std::size_t slash = name.find('/');
  if (slash == std::string_view::npos || name.rfind('/') != slash) return std::nullopt;
  const std::size_t begin = name.find_last_of(" (_", slash) + 1;
  const std::size_t end = std::min(name.find_first_of(" )_", slash), name.size());
  const std::string first{name.substr(begin, slash - begin)};
  const std::string second{name.substr(slash + 1, end - slash - 1)};
  const auto is_phase = [](const std::string& word) {
    return cue_of(lowercase(word)) == Cue::training || cue_of(lowercase(word)) == Cue::validation;
  };
  if (is_phase(first) != is_phase(second)) return std::nullopt;
  if (!is_phase(first)) return std::pair{std::string{name.substr(0, slash)}, std::string{name.substr(slash + 1)}};
  const auto with = [&](const std::string& word) {
    return std::string{name.substr(0, begin)} + word + std::string{name.substr(end)};
  };
  return std::pair{with(first), with(second)};
}

Cue cue_of(std::string_view word) {
  const Vocabulary& known = vocabulary();
  if (!std::ranges::all_of(word, is_ascii)) {
    const std::vector<std::string> words = words_of(word);
    if (known.aside.has_any(words)) return Cue::aside;
    if (known.validation.has_any(words)) return Cue::validation;
    return known.training.has_any(words) ? Cue::training : Cue::none;
  }
  if (known.training.has(word)) return Cue::training;
  if (known.validation.has(word)) return Cue::validation;
  if (known.summary.has(word)) return Cue::summary;
  if (known.aside.has(word)) return Cue::aside;
  return known.filler.has(word) ? Cue::filler : Cue::none;
}

Cue cue_of_heading(std::string_view line) {
  constexpr std::size_t longest = 48;
  static const WordSet plain{"running results result metrics performance on the set data epoch step"};
  const auto is_decimal = [](char before, char after) { return before == '.' && is_digit(after); };
  if (line.size() > longest || std::ranges::adjacent_find(line, is_decimal) != line.end()) return Cue::none;
  const std::size_t colon = line.find_first_of(":=");
  if (line.find_first_of("0123456789", colon) != std::string_view::npos && line[0] != '=') return Cue::none;
  Cue found = Cue::none;
  std::size_t others = 0;
  const std::vector<std::string> words = words_of(line);
  for (const std::string& word : words) {
    const Cue cue = cue_of(word);
    const bool is_phase = cue == Cue::training || cue == Cue::validation;
    if (is_phase && found == Cue::none) found = cue;
    // Any one word may follow it, as in "Test Error:".
    const bool is_second = words.size() == 2 && found != Cue::none && cue != Cue::summary;
    others += is_phase || is_second || plain.has(word) || std::ranges::all_of(word, is_digit) ? 0 : 1;
  }
  return others == 0 ? found : Cue::none;
}

bool is_qualifier(std::string_view word) {
  const Cue cue = cue_of(word);
  return cue == Cue::training || cue == Cue::validation || vocabulary().qualifier.has(word);
}

bool is_number_wrapper(std::string_view word) {
  return is_one_of(word, {"tensor", "array", "devicearray", "tf.tensor", "metatensor", "float", "decimal"}) ||
         word.starts_with("np.") || word.starts_with("numpy.");
}

bool is_unit(std::string_view word) { return vocabulary().units.has(word); }

double scale_of_suffix(std::string_view word) { return word == "k" ? 1e3 : (word == "m" ? 1e6 : 1); }

std::optional<double> seconds_per_unit(std::string_view word) {
  if (word == "us") return 1e-6;
  if (word == "ms") return 1e-3;
  if (is_one_of(word, {"s", "sec", "secs", "second", "seconds"})) return 1;
  return std::nullopt;
}

bool is_byte_rate(std::string_view word) {
  return is_one_of(word, {"b/s", "kb/s", "mb/s", "gb/s", "ib/s", "kib/s", "mib/s", "gib/s"});
}

bool names_work_on_data(std::span<const std::string> label) {
  const Vocabulary& known = vocabulary();
  // The first word that tells decides: "Loading training data" is not training, and "Training on shard 3" is.
  for (std::size_t at = 0; at < label.size(); ++at) {
    const std::string& word = label[at];
    const bool is_file = word.contains('.') && known.data_file_endings.has(split(word, '.').back());
    if (known.work_on_data.has(word) || is_file || is_byte_rate(word)) return true;
    const std::vector<std::string> parts = words_of(word);
    const bool data_follows = known.data.has_any(parts) || (at + 1 < label.size() && known.data.has(label[at + 1]));
    if (known.training.has_any(parts) && data_follows) return true;
    if ((known.training.has(word) && word.ends_with("ing")) || meaning_of(word).role == Role::epoch) return false;
  }
  return false;
}

bool names_a_metric(std::string_view key) { return is_one_of(key, {"key", "name", "metric", "tag", "metric_name"}); }

bool names_a_rank(std::string_view key) { return is_one_of(key, {"rank", "local_rank", "global_rank", "local rank"}); }

bool names_a_phase(std::string_view key) {
  return is_one_of(key, {"mode", "split", "phase", "stage", "subset", "set", "type", "event"});
}

}  // namespace trainsitter
