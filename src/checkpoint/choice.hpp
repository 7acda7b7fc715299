#pragma once

#include "checkpoint/checkpoint_index.hpp"

// Which checkpoint a job should resume from.
namespace trainsitter {

// What a series is for.
enum class Purpose : std::uint8_t {
  unknown,     // It may be data, or a part of something else.
  by_product,  // An export, a moving average, or the best weights alone.
  resuming,
};

Purpose purpose_of(const CheckpointIndex& index, std::size_t series);

// Those that a job may resume from: of the highest purpose that any has, and with the optimizer's state if any has it.
std::vector<std::size_t> main_series(const CheckpointIndex& index);

using Acceptance = std::function<bool(const CheckpointReport&)>;

// The newest good checkpoint of a main series that `accepts`, after reading all of it. With none, the newest that is
// sound in itself.
std::optional<CheckpointPlace> choose_checkpoint(CheckpointIndex& index, const Inspection& inspection,
                                                 const Acceptance& accepts = {});

std::vector<CheckpointReport> reports_of(const CheckpointIndex& index, std::span<const CheckpointPlace> places);

// Of the current series it has up to `most`.
CheckpointSurvey survey_of(const CheckpointIndex& index, const std::optional<CheckpointPlace>& chosen,
                           std::size_t most);

}  // namespace trainsitter
