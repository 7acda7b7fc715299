#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "model/gpu_json.hpp"
#include "observe/machine_facts.hpp"
#include "present/gpu_report.hpp"

namespace trainsitter {

CommandResult gpus_command(const Invocation& invocation) {
  const GpuSurvey survey = survey_with_owners(print_remark);
  if (invocation.settings.json) {
    print(to_text(survey_json(survey)) + "\n");
  } else if (!survey.gpus.empty()) {
    print(survey_text(survey, Style::for_descriptor(STDOUT_FILENO)));
  }
  if (survey.gpus.empty()) print_remark(survey.trouble.value_or("no NVIDIA or AMD GPU was found"));
  if (survey.trouble) return static_cast<int>(Status::unknown);
  const bool any_unhealthy =
      std::ranges::any_of(survey.gpus, [](const Gpu& gpu) { return gpu.unhealthy_because().has_value(); });
  return static_cast<int>(any_unhealthy ? Status::warning : Status::ok);
}

}  // namespace trainsitter
