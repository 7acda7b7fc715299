#include "logs/trackers/wandb_reader.hpp"

#include <fmt/format.h>

#include <csignal>

#include "logs/protobuf_fields.hpp"
#include "logs/rank_label.hpp"
#include "logs/trackers/wandb_history.hpp"

namespace trainsitter {
namespace {

// Field numbers, from wandb_internal.proto.
constexpr unsigned record_history = 2, record_output = 4, record_config = 5, record_stats = 7, record_metric = 12,
                   record_raw_output = 13, record_run = 17, record_exit = 18, record_logger_output = 27;
constexpr unsigned run_config = 4, run_start_time = 17;
constexpr unsigned config_update = 1, config_key = 1, config_value_json = 16;
constexpr unsigned output_stream = 1, output_time = 2, output_text = 3, logger_output_line = 1;
constexpr unsigned stats_time = 2, metric_axis = 4, exit_code = 1, exit_not_complete = 3;
constexpr unsigned timestamp_seconds = 1, timestamp_nanoseconds = 2;

}  // namespace

WandbReader::WandbReader(Interpreter& interpreter, WandbRun& run)
    : interpreter_{interpreter},
      run_{run},
      records_{[this](std::string_view record) { take(record); }},
      rows_{interpreter},
      readers_{TextReader{interpreter}, TextReader{interpreter}} {}

void WandbReader::feed(std::string_view bytes) {
  records_.feed(bytes);
  // Recent versions write every 15 s. Older ones write whenever a buffer is full, and so stop within a record.
  run_.write_delay = Seconds{records_.is_torn() || records_.ends_with_block() ? 600 : 20};
}

void WandbReader::settle() {
  if (records_.found_damage()) interpreter_.remark("A W&B file has damaged records, which were skipped.");
  if (records_.found_oversized()) interpreter_.remark("A W&B file has records of over 8 MiB, which were skipped.");
  for (TextReader& reader : readers_) reader.settle();
}

void WandbReader::finish() {
  settle();
  finish_console();
  if (records_.is_torn()) interpreter_.remark("A W&B file ends within a record; it was read up to there.");
}

void WandbReader::take(std::string_view record) {
  for_each_field(record, [&](const WireField& field) {
    switch (field.number) {
      case record_run:
        return take_run(field.bytes);
      case record_config:
        return take_config(field.bytes);
      case record_metric:
        return rows_.declare_axis(field_in(field.bytes, metric_axis).bytes);
      case record_history:
        return take_history(field.bytes);
      case record_output:
      case record_raw_output:
        return take_output(field.bytes);
      case record_logger_output:
        return take_printed(1, std::string{field_in(field.bytes, logger_output_line).bytes} + '\n');
      case record_stats:
        note_activity(field_in(field.bytes, stats_time).bytes);
        return;
      case record_exit:
        return take_exit(field.bytes);
      default:
        return;
    }
  });
}

std::optional<Time> WandbReader::note_activity(std::string_view timestamp) {
  if (timestamp.empty()) return std::nullopt;
  const Time time = time_at(static_cast<double>(field_in(timestamp, timestamp_seconds).integer) +
                            static_cast<double>(field_in(timestamp, timestamp_nanoseconds).integer) / 1e9);
  run_.last_active = std::max(run_.last_active.value_or(time), time);
  return time;
}

void WandbReader::take_run(std::string_view run) {
  take_config(field_in(run, run_config).bytes);
  const std::optional<Time> started = note_activity(field_in(run, run_start_time).bytes);
  // The record comes again when the run is renamed or tagged.
  if (!started || step_offset_) return;
  run_.end.reset();
  // The same start is the same file, copied over again.
  if (std::exchange(run_.started, started) != started) run_.first_step = run_.next_step;
}

void WandbReader::take_config(std::string_view config) {
  for_each_field(config, [&](const WireField& item) {
    if (item.is(config_update, Wire::bytes))
      rows_.take_setting(field_in(item.bytes, config_key).bytes, field_in(item.bytes, config_value_json).bytes);
  });
}

void WandbReader::take_history(std::string_view history) {
  TrackerRow row = decode_wandb_history(history);
  if (row.time > 0) run_.last_active = std::max(run_.last_active.value_or(Time{}), time_at(row.time));
  if (run_.reads_console) return;
  constexpr std::int64_t most_steps = std::int64_t{1} << 50;
  if (row.step < 0 || row.step > most_steps) row.step.reset();
  if (row.step) {
    // A count of calls leaves no gaps.
    has_gaps_ |= last_step_ && *row.step > *last_step_ + 1;
    if (has_gaps_) rows_.trust_steps();
    last_step_ = row.step;
    // It starts again with each launch, unless a server tells it how far it had got.
    if (!step_offset_) step_offset_ = row.step == 0 ? run_.first_step : 0;
    *row.step += *step_offset_;
    run_.next_step = has_gaps_ ? 0 : std::min(*row.step + 1, most_steps);
  }
  rows_.take(row);
}

void WandbReader::take_output(std::string_view output) {
  note_activity(field_in(output, output_time).bytes);
  take_printed(field_in(output, output_stream).integer == 0 ? 0 : 1, field_in(output, output_text).bytes);
}

void WandbReader::take_printed(std::size_t stream, std::string_view text) {
  if (run_.reads_console) return readers_[stream].feed(text);
  splitters_[stream].feed(text, [this](std::string_view line) { take_line(line); });
}

void WandbReader::take_line(std::string_view line) {
  const auto [text, rank] = without_rank_label(line);
  if (!text.empty()) interpreter_.take_text(text, rank);
}

void WandbReader::finish_console() {
  for (TextReader& reader : readers_) reader.finish();
  for (LineSplitter& splitter : splitters_) splitter.finish([this](std::string_view line) { take_line(line); });
}

void WandbReader::take_exit(std::string_view exit) {
  finish_console();
  if (field_in(exit, exit_not_complete).integer != 0) return;
  const auto status = static_cast<std::int32_t>(field_in(exit, exit_code).integer);
  run_.end = {{.status = status}, fmt::format("W&B recorded exit status {}", status)};
  if (constexpr int interrupted = 255; status == interrupted) run_.end->exit.status = 128 + SIGINT;
}

}  // namespace trainsitter
