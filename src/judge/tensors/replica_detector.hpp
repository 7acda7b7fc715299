#pragma once

#include <map>
#include <set>
#include <span>

#include "judge/finding_book.hpp"
#include "model/tensor_looks.hpp"

namespace trainsitter {

// Compares the ranks' copies of a model: their weights should be the same, and their batches should not.
class ReplicaDetector {
 public:
  explicit ReplicaDetector(FindingBook& book) : book_{book} {}

  void judge(std::span<const ReplicaLook> looks);
  void begin_attempt();

 private:
  // The looks of one step.
  struct Round {
    std::map<int, ReplicaLook> by_rank;
    bool is_mixed = false;  // Two processes have claimed one rank, so they are of different jobs.
  };

  struct Model {
    explicit Model(FindingBook& book) : drift{book}, same_batch{book} {}

    std::map<std::int64_t, Round> rounds;  // Those that still lack a rank.
    std::string first_process;
    int apart_in_a_row = 0;
    std::int64_t apart_since = 0;
    bool is_averaged = false;  // Its copies have been apart, and have come together again.
    std::optional<std::int64_t> collectives;
    std::int64_t collectives_since = 0;
    std::set<std::int64_t> shared_batches;  // Since the ranks last had different ones.
    Incident drift, same_batch;
  };

  void judge_round(Model& model, const Round& round);
  static void judge_weights(Model& model, const Round& round);
  static void judge_batches(Model& model, const Round& round);

  FindingBook& book_;
  std::map<std::string, Model> models_;
};

}  // namespace trainsitter
