#pragma once

#include "model/diagnosis.hpp"
#include "present/style.hpp"

namespace trainsitter {

std::string bottlenecks_text(std::span<const Bottleneck> findings, const Style& style);

// "backward 52%, forward 31%, data 17%, by 200 samples over 5 s"
std::string phases_text(const StepProfile& profile);
// The largest few.
std::vector<std::string> hot_lines_text(const StepProfile& profile);

std::string diagnosis_text(const Observations& run, const Diagnosis& diagnosis, const Style& style);
std::string diagnosis_json(const Observations& run, const Diagnosis& diagnosis);

std::string comparison_text(std::span<const Observations, 2> runs, std::span<const Diagnosis, 2> diagnoses,
                            const Comparison& comparison, const Style& style);
std::string comparison_json(std::span<const Observations, 2> runs, std::span<const Diagnosis, 2> diagnoses,
                            const Comparison& comparison);

}  // namespace trainsitter
