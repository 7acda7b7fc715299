#include "logs/block_assembler.hpp"

#include <fmt/format.h>

#include <cmath>

namespace trainsitter {
namespace {

constexpr std::size_t max_members = 1024;

bool is_indented(std::string_view line) { return !line.empty() && is_space(line[0]); }

}  // namespace

std::optional<BlockLine> BlockLine::of(std::string_view skeleton, RecordOutline outline, const Layout& layout) {
  const std::size_t counters = (layout.count != no_slot ? 1 : 0) + (layout.epoch != no_slot ? 1 : 0);
  const bool is_boxed = trim(skeleton).starts_with('|') && trim(skeleton).ends_with('|');
  const bool is_total = layout.declared_steps != no_slot || (counters == 0 && layout.total_epochs != no_slot);
  if (layout.bar || layout.summary || layout.columns.size() + counters != 1 || (is_total && !is_boxed) ||
      (outline.keyed && trim(skeleton).ends_with('}')))
    return std::nullopt;
  const Slot slot = counters == 0 ? layout.columns[0].slot : std::max(layout.count, layout.epoch);
  std::erase_if(outline.fields,
                [&](const auto& field) { return field.slot != slot && field.slot != layout.stamp.slot; });
  const OutlineField& field = *std::ranges::find(outline.fields, slot, &OutlineField::slot);
  // "Killed: 9" is no field.
  const bool is_plain = field.kind == ValueKind::real || counters > 0 || is_indented(skeleton) || is_boxed;
  if (!field.assigned || field.quoted_aside || field.name.empty() || !is_plain) return std::nullopt;
  BlockLine line{
      .name = counters == 0 ? layout.columns[0].name : field.name, .is_counter = counters > 0, .is_boxed = is_boxed};
  line.outline = std::move(outline);
  return line;
}

// Outside a box, whichever comes first of a counter and its loss begins the record.
bool BlockAssembler::is_heading(const BlockLine& line) const {
  return line.is_counter && !line.is_boxed && (!has_loss_ || has_heading_);
}

void BlockAssembler::note_heading(const Layout& layout) {
  if (layout.loss == no_slot && layout.names_a_step()) has_heading_ = true;
}

void BlockAssembler::take(BlockLine& line, Layout& alone, std::span<const double> values, std::optional<int> rank) {
  if (passed_alone_ != nullptr && passed_alone_ != &line && !line.is_counter) passed_alone_->times_alone = 0;
  passed_alone_ = nullptr;
  if (is_heading(line)) {
    close();
    interpreter_.take(alone, values, rank);
    return note_heading(alone);
  }
  std::string name = line.is_boxed ? group_ + line.name : line.name;
  if (rank != rank_ || names_.contains(name) || members_.size() == max_members) {
    std::string group = group_;
    close();
    group_ = std::move(group);
  }
  // A line that keeps coming alone is not kept waiting for company.
  const bool is_validation = interpreter_.is_under_validation_heading();
  if (members_.empty() && line.times_alone >= 2 && !line.is_boxed && !is_validation) {
    is_busy_ = true;
    passed_alone_ = &line;
    return interpreter_.take(alone, values, rank);
  }
  if (members_.empty()) {
    is_validation_ = is_validation;
    rank_ = rank;
  }
  is_busy_ = true;
  is_validation_ &= !line.is_counter;
  has_loss_ |= alone.loss != no_slot && !is_validation_;
  fmt::format_to(std::back_inserter(key_), "{}{},", group_, line.id);
  names_[name] = true;
  members_.push_back({&line, &alone, line.is_boxed ? group_ : "", static_cast<Slot>(values_.size())});
  values_.insert(values_.end(), values.begin(), values.end());
}

bool BlockAssembler::take_other_line(std::string_view line) {
  const std::string_view text = trim(line);
  const bool is_row = text.starts_with('|') && std::ranges::any_of(text, is_letter);
  if (const std::string_view name = is_row ? trim(split(text, '|')[1]) : ""; name.ends_with('/')) {
    group_ = name;
    return is_busy_ = true;
  }
  // A field that holds no number does not end the block.
  const bool is_field = is_row || (is_indented(line) && text.contains(": "));
  if (is_busy_ && (!is_field || contains_any(text, {"rror", "Exception"}))) release();
  return false;
}

void BlockAssembler::settle() {
  // A file's buffer may have been written out in the middle of it.
  const bool may_go_on = key_.size() < last_key_.size() && last_key_.starts_with(key_);
  if (!may_go_on || !std::ranges::all_of(values_, [](double value) { return std::isfinite(value); })) close();
}

void BlockAssembler::release() {
  is_busy_ = false;
  passed_alone_ = nullptr;
  group_.clear();
  if (members_.empty()) return;
  BlockLine& first = *members_[0].line;
  first.times_alone = members_.size() == 1 ? first.times_alone + 1 : 0;
  if (std::exchange(has_loss_, false)) {
    has_heading_ = false;
    last_key_ = key_;
  }
  if (is_validation_) key_ += 'v';
  const bool is_as_written = members_.size() == 1 && !is_validation_ && members_[0].group.empty();
  interpreter_.take(is_as_written ? *members_[0].alone : layouts_.find(key_, [&] { return outline(); }), values_,
                    rank_);
  members_.clear();
  names_.clear();
  values_.clear();
  key_.clear();
}

RecordOutline BlockAssembler::outline() const {
  RecordOutline whole{.validation = is_validation_};
  for (const Member& member : members_) {
    for (OutlineField field : member.line->outline.fields) {
      if (field.slot != member.alone->stamp.slot) field.name.insert(0, member.group);
      field.slot += member.first_slot;
      if (field.total != no_slot) field.total += member.first_slot;
      whole.fields.push_back(std::move(field));
    }
  }
  return whole;
}

void BlockAssembler::forget_lines() {
  close();
  layouts_.clear();
}

}  // namespace trainsitter
