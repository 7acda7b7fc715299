#include "present/checkup_report.hpp"

#include "model/json.hpp"

namespace trainsitter {

std::string checkup_text(std::span<const MachineCheck> checks, const Style& style) {
  constexpr Status colours[] = {Status::ok, Status::unknown, Status::warning, Status::critical};
  std::string text;
  for (const MachineCheck& check : checks) {
    const std::string state = fmt::format("{:<8}", name_of(check.state));
    text += fmt::format("{}  {:<13}  {}\n", style.of(colours[static_cast<std::size_t>(check.state)], state), check.name,
                        check.message);
    if (!check.advice.empty()) text += fmt::format("{:25}{}\n", "", style.dim(check.advice));
  }
  return text;
}

Json checkup_json(std::span<const MachineCheck> checks) {
  Json list = Json::array();
  for (const MachineCheck& check : checks) {
    list.push_back({{"name", check.name},
                    {"state", name_of(check.state)},
                    {"message", check.message},
                    {"advice", check.advice.empty() ? Json{} : Json(check.advice)}});
  }
  return {{"status", name_of(status_of(checks))}, {"checks", list}};
}

}  // namespace trainsitter
