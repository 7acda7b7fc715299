#include "script.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <mutex>
#include <sstream>

namespace stand_in {
namespace {

std::optional<std::string> look_up(const std::string& key) {
  static std::mutex mutex;
  static std::map<std::string, std::string> values;
  static std::tuple<ino_t, time_t, long> version;
  const char* const path = std::getenv("STAND_IN_SCRIPT");
  struct stat status{};
  if (path == nullptr || ::stat(path, &status) != 0) return std::nullopt;
  const std::lock_guard lock{mutex};
  if (const std::tuple now{status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec}; now != version) {
    version = now;
    values.clear();
    std::ifstream file{path};
    for (std::string name, value; std::getline(file, name, '=') && std::getline(file, value);) values[name] = value;
  }
  return values.contains(key) ? std::optional{values[key]} : std::nullopt;
}

}  // namespace

std::vector<unsigned long long> Answer::numbers() const {
  std::istringstream words{text};
  std::vector<unsigned long long> all;
  for (unsigned long long number = 0; words >> number;) all.push_back(number);
  return all;
}

Answer answer(const std::string& key) {
  constexpr int not_supported = 3;
  const auto value = look_up(key);
  if (!value) return {not_supported};
  while (value == "hang") ::pause();
  if (value->starts_with("sleep "))
    return {static_cast<int>(::sleep(static_cast<unsigned>(std::stoi(value->substr(6)))))};
  if (value == "crash") ::_exit(139);
  return value->starts_with("error ") ? Answer{std::stoi(value->substr(6))} : Answer{0, *value};
}

}  // namespace stand_in
