#pragma once

#include <map>

#include "base/window.hpp"
#include "judge/finding_book.hpp"
#include "model/reading.hpp"

namespace trainsitter {

// A run that goes on stepping, and has learnt nothing since its start. The finding is withdrawn if it then does.
class NotLearningDetector {
 public:
  explicit NotLearningDetector(FindingBook& book) : book_{&book}, gradient_{book}, chance_{book} {}

  void judge(const Reading& reading, bool wanders);
  void judge_part(const Metric& part, double value, const Position& position);

 private:
  struct Part {
    Incident incident;
    std::int64_t zeros = 0;
    bool has_moved = false;
  };

  void judge_gradient(const Reading& reading);
  void judge_chance(double loss, const Position& position);
  bool has_fallen() const;

  FindingBook* book_;
  Incident gradient_;
  Incident chance_;
  std::vector<double> first_;
  Window<double, 16> recent_;
  double sum_ = 0;
  double chance_level_ = 0;
  std::int64_t readings_ = 0;
  std::int64_t zero_gradients_ = 0;
  std::int64_t first_index_ = 0;
  bool has_had_gradient_ = false;
  bool has_left_chance_ = false;
  std::map<std::string, Part, std::less<>> parts_;
};

}  // namespace trainsitter
