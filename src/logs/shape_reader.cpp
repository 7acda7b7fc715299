#include "logs/shape_reader.hpp"

#include "logs/aligned_table.hpp"
#include "logs/column_lists.hpp"
#include "logs/line_grammar.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t max_shape_bytes = std::size_t{48} << 20;

bool may_be_header(std::string_view skeleton) {
  constexpr std::size_t longest = 2000;
  return skeleton.size() < longest &&
         contains_any(skeleton, {"loss", "Loss", "LOSS", "损失", "poch", "mse", "Deviance", "mAP"});
}

// The numbers in a name such as "epoch=3-step=500.ckpt" are no readings.
std::string_view before_checkpoint_name(std::string_view skeleton) {
  for (const std::string_view word : split_at_spaces(skeleton)) {
    const std::string_view last = word.substr(std::min(word.rfind('='), word.size()));
    const bool ends_in_value = last.size() > 2 && last[1] < ' ' && is_ascii(last[1]);
    if (ends_in_value && !word.contains(',') && contains_any(last, {"ckpt", ".pt", "safetensors", "keras"}))
      return skeleton.substr(0, static_cast<std::size_t>(word.data() - skeleton.data()));
  }
  return skeleton;
}

}  // namespace

void ShapeReader::take(std::string_view line, std::optional<int> rank) {
  Shape* shape = last_ != nullptr ? last_->next : nullptr;
  if (shape == nullptr || !shape->example.read(line, lexed_.values)) {
    lex_line(line, lexed_);
    if (lexed_.skeleton.empty()) {
      blocks_.close();
      return interpreter_.note_bar_wiped();
    }
    if (lexed_.values.empty() && !may_be_header(lexed_.skeleton)) {
      if (!blocks_.take_other_line(line)) interpreter_.take_text(line, rank);
      return;
    }
    shape = &shape_of(line);
    if (last_ != nullptr) last_->next = shape;
  }
  take_shape(*shape, line, rank);
}

void ShapeReader::take_shape(Shape& shape, std::string_view line, std::optional<int> rank) {
  last_ = &shape;
  if (shape.holds_lists) return take_lists(line, rank);
  if (shape.block_line) {
    blocks_.take(*shape.block_line, shape.layouts[0], lexed_.values, rank);
  } else {
    const bool is_reading = !shape.layouts.empty() && (shape.layouts[0].loss != no_slot || !shape.is_text);
    if (is_reading) blocks_.close();
    if (!is_reading && blocks_.take_other_line(line)) return;
    for (Layout& layout : shape.layouts) interpreter_.take(layout, lexed_.values, rank);
    if (!is_reading && !shape.layouts.empty()) blocks_.note_heading(shape.layouts[0]);
  }
  if (shape.is_text) interpreter_.take_text(line, rank);
  if (shape.header && *shape.header != header_) {
    header_ = *shape.header;
    forget_shapes();
  }
}

void ShapeReader::take_lists(std::string_view line, std::optional<int> rank) {
  std::vector<std::string> rows = rows_of_columns(line);
  // A job may print its lists whole each time that they grow.
  const bool has_grown = std::ranges::mismatch(listed_rows_, rows).in1 == listed_rows_.end();
  for (std::size_t row = has_grown ? listed_rows_.size() : 0; row < rows.size(); ++row) take(rows[row], rank);
  blocks_.close();
  listed_rows_ = std::move(rows);
}

void ShapeReader::take_unfinished(std::string_view line, std::optional<int> rank, bool is_status_line) {
  lex_line(line, lexed_);
  if (lexed_.values.empty()) return;
  Shape& shape = shape_of(line);
  if (shape.layouts.size() != 1) return;
  Layout& layout = shape.layouts[0];
  if (!layout.bar && !(is_status_line && layout.counter >= CounterKind::fraction)) return;
  blocks_.close();
  interpreter_.take(layout, lexed_.values, rank);
}

ShapeReader::Shape& ShapeReader::shape_of(std::string_view line) {
  auto found = shapes_.find(lexed_.skeleton);
  if (found == shapes_.end()) {
    if (shape_bytes_ > room_) make_room();
    found = shapes_.emplace(lexed_.skeleton, analyse(lexed_.skeleton)).first;
    shape_bytes_ += sizeof(Shape) + lexed_.skeleton.size() + line.size() +
                    lexed_.values.size() * sizeof(Layout::Column) + found->second.layouts.size() * sizeof(Layout);
  }
  found->second.example.learn(line, lexed_.spans);
  return found->second;
}

ShapeReader::Shape ShapeReader::analyse(std::string_view skeleton) {
  const std::vector<Token> tokens = tokens_of(before_checkpoint_name(skeleton));
  Shape shape;
  shape.may_open_with_label = tokens.size() > 1 && tokens[0].is_number() && tokens[1].is_mark(":");
  if (may_be_header(skeleton)) shape.header = aligned_header(tokens);
  LineOutline outline = outline_line(tokens, header_);
  for (const RecordOutline& record : outline.records)
    shape.layouts.push_back(make_layout(record, interpreter_.options()));
  const bool is_error = contains_any(skeleton, {"Error", "Exception", "error:", "Killed", "fault", "Traceback"});
  if (shape.layouts.size() == 1 && !is_error) {
    shape.holds_lists = outline.has_lists && shape.layouts[0].count == no_slot && shape.layouts[0].epoch == no_slot &&
                        std::max(shape.layouts[0].loss, shape.layouts[0].validation_loss) != no_slot;
    shape.block_line = BlockLine::of(skeleton, std::move(outline.records[0]), shape.layouts[0]);
    if (shape.block_line) shape.block_line->id = ++block_lines_;
  }
  const auto is_routine = [](const Layout& layout) {
    return layout.bar || (layout.loss != no_slot && !layout.closing && (layout.count != no_slot || layout.keyed));
  };
  // Errors can quote a step and a loss too.
  shape.is_text =
      shape.layouts.empty() || outline.text_after_bar || !std::ranges::all_of(shape.layouts, is_routine) || is_error;
  return shape;
}

// Chatter that never comes again is forgotten. Shapes that do, as of thousands of metrics, earn more room.
void ShapeReader::make_room() {
  constexpr std::size_t places = 1 << 16;
  forgotten_.resize(places);
  std::size_t came_again = 0;
  for (const auto& [skeleton, shape] : shapes_) {
    const std::size_t hash = std::hash<std::string>{}(skeleton);
    const auto part = static_cast<std::uint16_t>(hash / places);
    came_again += std::exchange(forgotten_[hash % places], part) == part ? 1 : 0;
  }
  if (4 * came_again > shapes_.size() && room_ < max_shape_bytes) {
    room_ *= 4;
  } else {
    forget_shapes();
  }
}

void ShapeReader::forget_shapes() {
  blocks_.forget_lines();
  shapes_.clear();
  shape_bytes_ = 0;
  last_ = nullptr;
}

}  // namespace trainsitter
