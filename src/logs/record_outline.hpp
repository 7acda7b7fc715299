#pragma once

#include <optional>
#include <string>
#include <vector>

#include "logs/value_scanner.hpp"

namespace trainsitter {

// A place in a record's array of values.
using Slot = int;
inline constexpr Slot no_slot = -1;

struct OutlineField {
  std::string name;  // Empty if the text gives none.
  Slot slot = no_slot;
  Slot total = no_slot;  // The 500 of "20/500".
  ValueKind kind = ValueKind::real;
  std::string unit;
  std::string total_unit;   // The k of "500/100k".
  bool assigned = true;     // By a colon, an equals sign or a column, and not only by standing after a word.
  bool validation = false;  // By the words around it.
  bool quoted_aside = false;
  bool in_prefix = false;     // The logger wrote it, not the job.
  bool opens_record = false;  // Nothing stands before it but brackets, other bare numbers and a logger's prefix.
};

// The names and values of one record, before any is given a meaning. Every format is reduced to this.
struct RecordOutline {
  std::vector<OutlineField> fields;
  std::vector<std::string> nulls;  // The names whose value is null or None.
  int switches = 0;                // Values that are true or false.
  bool bar = false;
  bool labelled_bar = false;
  bool says_progress = false;  // "Training Progress"
  bool foreign_bar = false;    // Labelled as something other than training, like "Loading shards".
  bool keyed = false;          // JSON, a Python dictionary or a table.
  bool summary = false;
  bool validation = false;
  bool from_event_file = false;
};

}  // namespace trainsitter
