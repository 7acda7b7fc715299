#include "observe/tensor_facts.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace trainsitter {
namespace {

std::int64_t tally_of(const Json& fact, std::string_view key) {
  return std::clamp<std::int64_t>(member_as<std::int64_t>(fact, key).value_or(0), 0, std::int64_t{1} << 50);
}

ParameterNames parameter_names_from(const Json& json) {
  constexpr std::size_t most = 8;
  ParameterNames names{.count = tally_of(json, "count")};
  for (const std::string& name : strings_in(member(json, "first"))) {
    if (names.first.size() < most) names.first.push_back(printable(name, 200));
  }
  return names;
}

OptimizerLook optimizer_look_from(const Json& fact, const std::string& process) {
  return {.process = process,
          .optimizer = tally_of(fact, "optimizer"),
          .name = text_member(fact, "name"),
          .step = tally_of(fact, "step"),
          .earlier_steps = tally_of(fact, "earlier_steps"),
          .rate = member_as<double>(fact, "rate"),
          .is_alone = member_as<bool>(fact, "is_alone").value_or(false),
          .unread = tally_of(fact, "unread"),
          .compared = tally_of(fact, "compared"),
          .changed = tally_of(fact, "changed"),
          .with_gradient = tally_of(fact, "with_gradient"),
          .with_nonzero_gradient = tally_of(fact, "with_nonzero_gradient"),
          .with_broken_gradient = tally_of(fact, "with_broken_gradient"),
          .in_16_bits = tally_of(fact, "in_16_bits"),
          .kept_gradients = member_as<bool>(fact, "kept_gradients"),
          .without_gradient = parameter_names_from(member(fact, "without_gradient")),
          .rounded_away = parameter_names_from(member(fact, "rounded_away")),
          .without_optimizer = parameter_names_from(member(fact, "without_optimizer"))};
}

ReplicaLook replica_look_from(const Json& fact, const std::string& process) {
  constexpr std::size_t most_samples = 64;
  ReplicaLook look{.process = process,
                   .model = text_member(fact, "model"),
                   .rank = member_as<int>(fact, "rank").value_or(0),
                   .ranks = tally_of(fact, "ranks"),
                   .step = tally_of(fact, "step"),
                   .earlier_steps = tally_of(fact, "earlier_steps"),
                   .is_wrapped = member_as<bool>(fact, "is_wrapped").value_or(false),
                   .is_bypassed = member_as<bool>(fact, "is_bypassed").value_or(false),
                   .has_subgroups = member_as<bool>(fact, "has_subgroups").value_or(false),
                   .batch = member_as<std::int64_t>(fact, "batch"),
                   .collectives = member_as<std::int64_t>(fact, "collectives"),
                   .weights_at_step = member_as<std::int64_t>(fact, "weights_at_step")};
  for (const Json& sample : member(fact, "samples")) {
    if (look.samples.size() == most_samples) break;
    look.samples.push_back({text_member(sample, "name"), member_as<double>(sample, "sum").value_or(NAN),
                            member_as<double>(sample, "magnitude").value_or(NAN)});
  }
  return look;
}

}  // namespace

bool add_tensor_fact(TensorLooks& looks, const Json& fact, const std::string& process) {
  const Json& kind = member(fact, "fact");
  if (kind == "optimizer") {
    looks.optimizers.push_back(optimizer_look_from(fact, process));
  } else if (kind == "replica") {
    looks.replicas.push_back(replica_look_from(fact, process));
  } else if (kind == "nan") {
    looks.traces.push_back({member_as<int>(fact, "rank").value_or(0), tally_of(fact, "step"),
                            text_member(fact, "last_good"), text_member(fact, "first_bad"),
                            member_as<bool>(fact, "is_in_weights").value_or(false)});
  } else {
    return false;
  }
  return true;
}

}  // namespace trainsitter
