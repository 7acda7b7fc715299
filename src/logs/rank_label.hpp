#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace trainsitter {

struct LabelledLine {
  std::string_view text;
  std::optional<int> rank;
};

// Takes off what launchers put before a line: "[rank3]:", "3: " (srun -l), "[1,3]<stdout>:" (mpirun),
// "[default3]:" (torchrun --tee, a local rank) and "(Worker pid=71)" (Ray).
LabelledLine without_rank_label(std::string_view line);

// Whether a label may stand behind a time stamp or a host's name.
bool may_hold_inner_label(std::string_view line);
// Takes such labels out, and keeps what stood before them. The result may point into `room`.
LabelledLine without_inner_labels(LabelledLine line, std::string& room);

// Tells whether the number in "300: loss 0.5" is a step or srun's label. srun labels every line, and its numbers come
// round again; steps only rise.
class LeadingNumber {
 public:
  // Takes note of a line, and gives it without its labels.
  LabelledLine read(std::string_view line);

 private:
  bool is_step(int number, std::string_view text);

  std::optional<int> last_;
  int rises_ = 0;
  int repeats_ = 0;
  bool seems_a_label_ = false;
};

}  // namespace trainsitter
