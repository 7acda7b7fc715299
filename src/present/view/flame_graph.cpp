#include "present/view/flame_graph.hpp"

#include <cmath>

#include "base/units.hpp"
#include "present/diagnosis_report.hpp"
#include "present/view/markup.hpp"

namespace trainsitter {
namespace {

// A call, with the samples that it was in and the calls that it made.
struct Flame {
  const Frame* frame = nullptr;
  std::int64_t count = 0;
  std::vector<Flame> callees;

  Flame& callee(const Frame& called) {
    const auto known = std::ranges::find_if(callees, [&](const Flame& one) { return *one.frame == called; });
    return known != callees.end() ? *known : callees.emplace_back(&called);
  }
};

void add_recording(Flame& root, const StackRecording& recording) {
  constexpr int deepest = 24;
  for (const SampledStack& stack : recording.stacks) {
    const auto begins_worker = [&](std::uint32_t place) { return recording.frames[place].function == "_worker_loop"; };
    const auto first = std::ranges::find_if(stack.frames, begins_worker);
    Flame* flame = &root;
    root.count += stack.count;
    int depth = 0;
    for (auto place = first == stack.frames.end() ? stack.frames.begin() : first; place != stack.frames.end();
         ++place) {
      const Frame& frame = recording.frames[*place];
      if ((is_plumbing(frame) && place != first) || ++depth > deepest) continue;
      flame = &flame->callee(frame);
      flame->count += stack.count;
    }
  }
}

std::string callees_html(Flame& caller, std::int64_t all) {
  std::ranges::stable_sort(caller.callees, std::greater{}, &Flame::count);
  std::string html;
  for (Flame& flame : caller.callees) {
    if (200 * flame.count < all) break;
    const Frame& frame = *flame.frame;
    const bool is_own = !is_library_file(frame.file);
    const auto percent_of = [&](std::int64_t whole) {
      return 100 * static_cast<double>(flame.count) / static_cast<double>(whole);
    };
    const std::string place = is_own ? fmt::format("{}:{}", frame.file, frame.line) : frame.file;
    html += fmt::format(R"html(<div style="width:{:.2f}%"><span{} title="{:.0f}% {} ({})">{}</span>{}</div>)html",
                        std::floor(100 * percent_of(caller.count)) / 100, is_own ? R"( class="own")" : "",
                        percent_of(all), html_text(frame.function), html_text(place),
                        html_text(is_own ? describe(frame) : frame.function), callees_html(flame, all));
  }
  return html;
}

std::string flame_figure(const Observations& run, const StepProfile& profile, bool of_workers) {
  Flame root;
  const auto add = [&](const StackSamples& samples) {
    for (const StackRecording& recording : samples.recordings) {
      const bool is_judged =
          contains(profile.samplings, recording.began) && (!profile.rank || recording.rank == profile.rank);
      if (is_judged && recording.is_worker == of_workers) add_recording(root, recording);
    }
  };
  add(run.stacks);
  for (const NodeObservations& node : run.nodes) add(node.stacks);
  if (root.count == 0) return "";
  return fmt::format(
      R"(<figure><figcaption><b>{}</b><small>{}. Each call is under its caller, as wide as its time, and coloured if it is your own.</small></figcaption><div class="flames">{}</div></figure>)",
      of_workers ? "Loader workers" : (profile.rank ? fmt::format("Rank {}", *profile.rank) : "Trainer"),
      counted(root.count, "sample"), callees_html(root, root.count));
}

}  // namespace

std::string stacks_html(const Observations& run, const Diagnosis& diagnosis) {
  if (!diagnosis.profile) return "";
  const StepProfile& profile = *diagnosis.profile;
  std::string facts = html_element("dt", "Step") + html_element("dd", html_text(phases_text(profile)));
  for (const std::string& line : hot_lines_text(profile))
    facts += fmt::format("<dt>{}</dt><dd>{}</dd>", facts.contains("<dt>Lines") ? "" : "Lines", html_text(line));
  return html_element("figure", html_element("dl", facts)) + flame_figure(run, profile, false) +
         flame_figure(run, profile, true);
}

}  // namespace trainsitter
