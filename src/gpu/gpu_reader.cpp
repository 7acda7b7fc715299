#include "gpu/gpu_reader.hpp"

#include "base/units.hpp"
#include "model/gpu_json.hpp"

namespace trainsitter {

constexpr Seconds patience_with_driver{15};

// Eight boards that are not kept loaded take half a minute to start.
Seconds GpuReader::patience() const { return has_started_ ? patience_with_driver : Seconds{60}; }

void GpuReader::ask(ReadingDepth depth, const std::vector<int>& boards) {
  if (asked_) return;
  asked_ = steady_now();
  if (!process_) {
    auto started = DriverProcess::start("read");
    if (!started) {
      start_trouble_ = started.error().message;
      return;
    }
    process_ = std::move(*started);
  }
  process_->link().send({{"depth", static_cast<int>(depth)}, {"boards", boards.empty() ? Json{} : Json(boards)}});
}

std::optional<GpuSurvey> GpuReader::take(Time deadline) {
  if (!asked_) return std::nullopt;
  GpuSurvey survey{.time = *asked_};
  if (!process_) {
    survey.trouble = start_trouble_;
  } else if (const auto answer = process_->link().receive(std::min(deadline, *asked_ + patience()))) {
    survey = survey_from(*answer);
    has_started_ = true;
    survey.time = *asked_;
  } else if (process_->link().is_closed()) {
    process_.reset();
    survey.trouble = "the GPU driver's library crashed";
  } else if (steady_now() >= *asked_ + patience()) {
    // The question stays open, since a second process would only get stuck beside the first.
    survey.trouble = fmt::format("the GPU driver has not answered in {}", format_duration(patience()));
    asked_ = steady_now();
    return survey;
  } else {
    return std::nullopt;
  }
  asked_.reset();
  return survey;
}

GpuSurvey GpuReader::survey(ReadingDepth depth) {
  ask(depth);
  for (bool is_first = true;; is_first = false) {
    if (auto answer = take(steady_now() + Seconds{3})) return std::move(*answer);
    if (is_first && !has_started_ && remark_)
      remark_("waiting for the GPU driver to start, which takes up to a minute without persistence mode");
  }
}

std::vector<std::string> cuda_order(bool by_bus) {
  const auto process = DriverProcess::start("order", {{"CUDA_VISIBLE_DEVICES", std::nullopt},
                                                      {"CUDA_DEVICE_ORDER", by_bus ? "PCI_BUS_ID" : "FASTEST_FIRST"}});
  const auto answer = process ? (*process)->link().receive(steady_now() + patience_with_driver) : std::nullopt;
  return answer ? strings_in(member(*answer, "uuids")) : std::vector<std::string>{};
}

}  // namespace trainsitter
