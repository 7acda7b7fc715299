#include "logs/file_decoder.hpp"

namespace trainsitter {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t bytes_to_decide = 4096;

std::string_view binary_kind_of(std::string_view start) {
  constexpr std::pair<std::string_view, std::string_view> magics[] = {
      {"PK\x03\x04", "a zip archive, such as a checkpoint or a spreadsheet"},
      {"\177ELF", "a program"},
      {"\x89PNG", "an image"},
      {"\xFF\xD8\xFF", "an image"},
      {"\x89HDF", "an HDF5 file"},
      {"\x93NUMPY", "a NumPy array"},
      {"%PDF", "a PDF document"},
      {"PAR1", "a Parquet file"},
      {"SQLite format", "an SQLite database; MLflow's is read by its path, and not from a pipe or packed"},
      {Gunzip::magic, "packed with gzip more than once"},
      {"\x28\xB5\x2F\xFD", "packed with zstd; unpack it into `trainsitter check -`"},
      {"\3757zXZ", "packed with xz; unpack it into `trainsitter check -`"},
      {"BZh9", "packed with bzip2; unpack it into `trainsitter check -`"}};
  for (const auto& [magic, kind] : magics) {
    if (start.starts_with(magic)) return kind;
  }
  // Runs of zeros are holes that a crash or a truncation left in a text.
  std::size_t strange = 0;
  std::size_t counted = 0;
  for (std::size_t at = 0; at < start.size(); ++at) {
    const auto byte = static_cast<unsigned char>(start[at]);
    if (byte == 0 && at > 0 && start[at - 1] == '\0') continue;
    ++counted;
    strange += byte < 0x20 && !"\t\n\r\b\f\a\x1b"sv.contains(start[at]) ? 1 : 0;
  }
  if (strange < 4 || strange * 25 <= counted) return "";
  return "of no kind that is known; if it is UTF-16 without a byte-order mark, convert it with `iconv -f UTF-16LE -t "
         "UTF-8`";
}

}  // namespace

void FileDecoder::feed(std::string_view bytes) {
  if (format_ == LogFormat::undecided) {
    const std::string_view wanted = bytes.substr(0, bytes_to_decide - start_.size());
    start_ += wanted;
    bytes.remove_prefix(wanted.size());
    if (start_.size() < bytes_to_decide) return;
    decide();
  }
  pass_on(bytes);
}

void FileDecoder::decide() {
  format_ = LogFormat::text;
  std::string_view start = start_;
  if (is_event_header(start)) {
    format_ = LogFormat::events;
    events_.emplace(interpreter_);
  } else if (start.starts_with(WandbRecords::magic)) {
    format_ = LogFormat::wandb;
    wandb_ = std::make_unique<WandbReader>(interpreter_, run_);
  } else if (may_be_packed_ && start.starts_with(Gunzip::magic)) {
    gunzip_.emplace();
    inner_ = std::make_unique<FileDecoder>(interpreter_, run_, false);
  } else if (utf16_ = Utf8Converter::for_marked(start); utf16_) {
    inner_ = std::make_unique<FileDecoder>(interpreter_, run_, false);
  } else if (binary_kind_ = binary_kind_of(start); !binary_kind_.empty()) {
    format_ = LogFormat::binary;
  } else {
    text_.emplace(interpreter_);
    if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
    if (JsonDocument::begins(start) && !interpreter_.options().pattern) document_.emplace(*text_, interpreter_);
  }
  pass_on(start);
}

void FileDecoder::pass_on(std::string_view bytes) {
  if (gunzip_) {
    const auto fed = gunzip_->feed(bytes, [&](std::string_view unpacked) { inner_->feed(unpacked); });
    if (!fed) interpreter_.remark("The gzip data is damaged; it was read up to there.");
  } else if (utf16_) {
    inner_->feed(utf16_->convert(bytes));
  } else if (events_) {
    events_->feed(bytes);
  } else if (wandb_) {
    wandb_->feed(bytes);
  } else if (document_) {
    if (const auto rest = document_->feed(bytes)) {
      document_.reset();
      text_->feed(*rest);
    }
  } else if (text_) {
    text_->feed(bytes);
  }
}

void FileDecoder::settle() {
  if (format_ == LogFormat::undecided && (start_.size() >= event_header_bytes || start_.ends_with('\n'))) decide();
  if (inner_) inner_->settle();
  if (events_) events_->settle();
  if (wandb_) wandb_->settle();
  if (text_) text_->settle();
}

void FileDecoder::finish() {
  if (format_ == LogFormat::undecided) decide();
  if (gunzip_ && gunzip_->is_torn()) interpreter_.remark("The gzip data is cut short; it was read up to there.");
  if (document_ && document_->is_torn()) interpreter_.remark("The JSON is cut short; it was read up to there.");
  if (inner_) inner_->finish();
  if (events_) events_->finish();
  if (wandb_) wandb_->finish();
  if (text_) text_->finish();
}

LogFormat FileDecoder::format() const {
  if (inner_) return inner_->format();
  if (document_) return LogFormat::json_document;
  return text_ && text_->is_table() ? LogFormat::table : format_;
}

}  // namespace trainsitter
