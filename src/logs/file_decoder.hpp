#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/utf8_converter.hpp"
#include "logs/event_reader.hpp"
#include "logs/gunzip.hpp"
#include "logs/json_document.hpp"
#include "logs/trackers/wandb_reader.hpp"

namespace trainsitter {

enum class LogFormat : std::uint8_t { undecided, text, table, json_document, events, wandb, binary };

// Reads the bytes of one file, whose first few say what it is.
class FileDecoder {
 public:
  // `run` is filled in if the file turns out to be W&B's.
  FileDecoder(Interpreter& interpreter, WandbRun& run, bool may_be_packed = true)
      : interpreter_{interpreter}, run_{run}, may_be_packed_{may_be_packed} {}
  explicit FileDecoder(Interpreter& interpreter) : FileDecoder{interpreter, own_run_} {}

  void feed(std::string_view bytes);
  // No more has been written for now.
  void settle();
  void finish();

  LogFormat format() const;
  // For a binary file: what it seems to be, such as "a zip archive".
  std::string_view binary_kind() const { return inner_ ? inner_->binary_kind() : binary_kind_; }

 private:
  void decide();
  void pass_on(std::string_view bytes);

  Interpreter& interpreter_;
  WandbRun own_run_;
  WandbRun& run_;
  bool may_be_packed_;
  LogFormat format_ = LogFormat::undecided;
  std::string start_;
  std::string_view binary_kind_;

  // What is packed or in UTF-16 goes on to a decoder of its own.
  std::optional<Gunzip> gunzip_;
  std::optional<Utf8Converter> utf16_;
  std::unique_ptr<FileDecoder> inner_;

  std::optional<TextReader> text_;
  std::optional<JsonDocument> document_;
  std::optional<EventReader> events_;
  std::unique_ptr<WandbReader> wandb_;
};

}  // namespace trainsitter
