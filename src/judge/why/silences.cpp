#include "judge/why/silences.hpp"

#include "base/secrets.hpp"
#include "base/text.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t longest_kept_line = 600;

std::optional<StartupPhase> phase_named_in(std::string_view line) {
  using enum StartupPhase;
  const auto has = [&](std::initializer_list<std::string_view> words) { return contains_any(line, words); };
  if (has({"tip:", "hint:", "try installing", "consider installing", "please install"})) return std::nullopt;
  if (has({"docker build", "building image", "build image", "image build", "pulling image", "pulling from",
           "pulled image", "pulling fs layer", "build context", "successfully tagged", " : from ", " : copy ", "---> ",
           "importing docker", "creating sif"}))
    return image_build;
  if (has({"pip install", "installing", "successfully installed", "requirement already", "building wheel", "apt-get",
           "conda install", "solving environment", ".whl"}) ||
      line.starts_with("collecting "))
    return package_install;
  if (has({"dynamic library", "dlopen", "loading librar", "loaded librar", "loaded cudnn", "loading extension"}))
    return library_loading;
  if (has({"compil", "inductor", "dynamo", "autotun", "triton", "building extension", "ninja", "cuda graph", " jit ",
           "tracing"}))
    return compilation;
  if (has({"dataset", "data set", "dataloader", "data loader", " data", "tokeniz", "tokenis", "preprocess",
           " examples/s", "index map", "annotations", "caching", "scanning"}))
    return data_preparation;
  if (has({"checkpoint", "weights", "pretrained", "loading model", "model loaded", "building model"}))
    return model_loading;
  if (has({"import"}) && !has({"important"})) return imports;
  if (has({"device", "gpu", "cuda", "nccl", "process group", "distributed", "rendezvous"})) return device_setup;
  return std::nullopt;
}

bool tells_of_the_past(std::string_view line) {
  return contains_any(line, {"success", "created", "loaded", "done", "finished", "complete", "took", "found",
                             "installed", "compiled", "imported", "initialized", "prepared", "built", "ready", "100%"});
}

// A silence belongs to what the line before it announced, or else to what the line after it reports as done.
StartupPhase phase_between(std::string_view before_text, std::string_view after_text) {
  const std::string before = lowercase(before_text);
  const std::string after = lowercase(after_text.substr(0, longest_kept_line));
  const auto announced = tells_of_the_past(before) ? std::nullopt : phase_named_in(before);
  const auto reported = tells_of_the_past(after) ? phase_named_in(after) : std::nullopt;
  // "device: cuda" states a fact, where "Loading data" begins some work.
  const bool begins_work = contains_any(before, {"ing ", "ing.", "ing:", "...", "%", "step ", "install", "build"}) ||
                           before.ends_with("ing");
  if (announced && begins_work) return *announced;
  return reported.value_or(before.empty() ? StartupPhase::imports : StartupPhase::other);
}

}  // namespace

void Silences::note_start(Time time) { began_ = last_time_ = time; }

void Silences::take_line(std::string_view line, std::optional<Time> time) {
  // A stamped message may go on over a few lines. More than that, or readings, are output.
  constexpr int most_continuation_lines = 5;
  if (!time) {
    if (++unstamped_lines_ > most_continuation_lines || contains_any(line, {"loss", "Loss", "it/s"}))
      last_time_.reset();
    return;
  }
  unstamped_lines_ = 0;
  // Such a jump is between stamps of two kinds, or between two runs.
  if (last_time_ && abs(*time - *last_time_) > std::chrono::days{1}) {
    last_time_.reset();
    if (!is_training_) {
      began_.reset();
      stretches_.clear();
    }
  }
  if (!began_) began_ = time;
  if (last_time_ && time > last_time_) {
    note_gap(*time - *last_time_, line);
    constexpr std::size_t most_stretches = 4096;
    if (!is_training_ && stretches_.size() < most_stretches) {
      const StartupPhase phase = phase_between(last_line_, line);
      if (stretches_.empty() || stretches_.back().phase != phase || stretches_.back().to != *last_time_)
        stretches_.push_back({*last_time_, *time, phase});
      stretches_.back().to = *time;
    }
  }
  last_time_ = time;
  last_line_.assign(line.substr(0, longest_kept_line));
}

void Silences::note_gap(Seconds length, std::string_view after) {
  if (length <= (gaps_.size() < most_gaps ? Seconds{1} : gaps_.back().length)) return;
  const auto shown = [](std::string_view line) {
    // A word that was cut short may be a secret that has lost what marks it as one.
    if (line.size() >= longest_kept_line)
      line = line.substr(0, std::min(line.rfind(' ', longest_kept_line), longest_kept_line));
    return printable(mask_secrets(line), 300);
  };
  gaps_.insert(std::ranges::upper_bound(gaps_, length, std::greater{}, &Gap::length),
               {length, shown(last_line_), shown(after)});
  if (gaps_.size() > most_gaps) gaps_.pop_back();
}

StartupTimes Silences::startup(std::optional<Time> first_step) const {
  StartupTimes times;
  // The readings' times may be on another clock, such as a bar's.
  if (first_step && began_ && *first_step >= *began_ && *first_step - *began_ < std::chrono::days{1})
    times.total = *first_step - *began_;
  const Time until = times.total ? *first_step : Time::max();
  Seconds named{0};
  for (const auto& [from, to, phase] : stretches_) {
    if (phase == StartupPhase::other || from >= until) continue;
    auto entry = std::ranges::find(times.phases, phase, &PhaseTime::phase);
    if (entry == times.phases.end()) entry = times.phases.insert(entry, {phase});
    entry->time += std::min(to, until) - from;
    named += std::min(to, until) - from;
  }
  if (times.total) times.phases.push_back({StartupPhase::other, *times.total - named});
  const Seconds least = std::max(Seconds{0.1}, times.total.value_or(named) / 100);
  std::erase_if(times.phases, [&](const PhaseTime& phase) { return phase.time < least; });
  std::ranges::stable_sort(times.phases, std::greater{}, &PhaseTime::time);
  return times;
}

}  // namespace trainsitter
