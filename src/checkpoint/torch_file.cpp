#include "checkpoint/torch_file.hpp"

#include "base/contains.hpp"
#include "base/little_endian.hpp"
#include "checkpoint/hdf5.hpp"
#include "checkpoint/tensor_names.hpp"
#include "checkpoint/torch_index.hpp"
#include "checkpoint/zip_archive.hpp"

namespace trainsitter {
namespace {

std::string label_of(const TorchStorage& storage) {
  return storage.name.empty() ? "tensor " + storage.key : storage.name;
}

class ZipCheck {
 public:
  ZipCheck(const FileSpan& file, std::vector<ZipEntry> entries, const Inspection& inspection, Facts& facts,
           std::string_view name)
      : name_{name},
        file_{file},
        entries_{std::move(entries)},
        inspection_{inspection},
        facts_{facts},
        index_{facts},
        has_crcs_{std::ranges::any_of(entries_, [](const ZipEntry& entry) { return entry.crc != 0; })} {}

  Checked<> run() {
    if (auto indexed = read_index(); !indexed) return indexed;
    if (auto matched = match_storages(); !matched) return matched;
    if (has("config.json") && has("metadata.json") && !has("model.weights.h5") && !has("model.weights.npz")) {
      return fault(Flaw::damaged, "is a Keras archive without weights");
    }
    facts_.has_parameters |= has("policy.pth");
    for (const ZipEntry& entry : entries_) {
      if (!entry.can_be_read()) facts_.unchecked = "is packed in a way that cannot be read here";
      if (!entry.can_be_read() || inspection_.depth == Depth::structure) continue;
      if (auto checked = check_contents(entry); !checked) return checked;
    }
    if (!has_crcs_) facts_.unchecked = "was saved without checksums";
    facts_.has_checksums |= has_crcs_;
    facts_.verified = true;
    return {};
  }

 private:
  bool has(std::string_view name) const { return contains(entries_, name, &ZipEntry::name); }

  Checked<> read(const ZipEntry& entry, std::string_view label,
                 const std::function<void(std::string_view)>& on_piece) const {
    const auto crc = stream_zip_entry(file_, entry, inspection_, on_piece);
    if (!crc) return std::unexpected(crc.error());
    if (has_crcs_ && *crc != entry.crc) return fault(Flaw::damaged, "fails its checksum (CRC) in {}", printable(label));
    return {};
  }

  Checked<> read_index() {
    const auto pickle = std::ranges::find_if(entries_, [](const ZipEntry& entry) {
      return entry.name.ends_with("/data.pkl") && std::ranges::count(entry.name, '/') == 1 && entry.can_be_read();
    });
    if (pickle == entries_.end()) return {};
    std::string bytes;
    if (pickle->size <= max_pickle_bytes) {
      if (auto whole = read(*pickle, pickle->name, [&](std::string_view piece) { bytes += piece; }); !whole)
        return whole;
    }
    if (walk_pickle(bytes, index_)) {
      facts_.has_index = true;
      storage_prefix_ = pickle->name.substr(0, pickle->name.size() - 4) + "/";
    } else {
      facts_.remark("its index is too large or too unusual to read, so its weights were not scanned for NaN");
    }
    return {};
  }

  const TorchStorage* storage_of(const ZipEntry& entry) const {
    return storage_prefix_ && entry.name.starts_with(*storage_prefix_)
               ? index_.find(entry.name.substr(storage_prefix_->size()))
               : nullptr;
  }

  Checked<> match_storages() const {
    std::vector<bool> present(storage_prefix_ ? index_.storages().size() : 0);
    for (const ZipEntry& entry : entries_) {
      const TorchStorage* const storage = storage_of(entry);
      if (storage == nullptr) continue;
      if (entry.size < storage->elements * storage->width)
        return fault(Flaw::damaged, "has too few bytes for {}", printable(label_of(*storage)));
      present[static_cast<std::size_t>(storage - index_.storages().data())] = true;
    }
    const auto absent = std::find(present.begin(), present.end(), false);
    if (absent == present.end()) return {};
    return fault(Flaw::damaged, "lacks the data of {}",
                 printable(label_of(index_.storages()[static_cast<std::size_t>(absent - present.begin())])));
  }

  // Keras and Stable-Baselines3 keep their weights in a file within the archive.
  Checked<> check_inner_file(const ZipEntry& entry) {
    const bool is_policy = entry.name == "policy.pth" && !is_inner_;
    if (entry.method != 0 || (!is_policy && entry.name != "model.weights.h5")) return {};
    const auto inner = locate_zip_entry(file_, entry);
    if (!inner) return std::unexpected(inner.error());
    if (!is_policy) return check_hdf5(*inner, inspection_, facts_);
    auto entries = read_zip_directory(*inner);
    if (!entries) return {};
    ZipCheck policy{*inner, std::move(*entries), inspection_, facts_, "policy"};
    policy.is_inner_ = true;
    return policy.run();
  }

  Checked<> check_contents(const ZipEntry& entry) {
    const TorchStorage* const storage = storage_of(entry);
    if (storage == nullptr) {
      if (auto whole = read(entry, entry.name, [](std::string_view) {}); !whole) return whole;
      return check_inner_file(entry);
    }
    FloatScan scan = storage->scan();
    if (auto whole = read(entry, label_of(*storage), [&](std::string_view piece) { scan.take(piece); }); !whole)
      return whole;
    // A lone tensor is known only by the name of what holds it.
    const std::string_view tensor = storage->name.empty() ? name_ : storage->name;
    return scan.judge(tensor, is_weight_or_moment(tensor, name_), facts_);
  }

  std::string_view name_;
  const FileSpan& file_;
  std::vector<ZipEntry> entries_;
  const Inspection& inspection_;
  Facts& facts_;
  TorchIndex index_;
  bool has_crcs_;
  bool is_inner_ = false;
  std::optional<std::string> storage_prefix_;
};

struct StorageOrder final : PickleVisitor {
  void on_list_element(const PickleValue& value) override { keys.push_back(value.text); }
  std::vector<std::string_view> keys;
};

}  // namespace

Checked<> check_zip(const FileSpan& file, const Inspection& inspection, Facts& facts, std::string_view name) {
  auto entries = read_zip_directory(file);
  if (!entries) return std::unexpected(entries.error());
  return ZipCheck{file, std::move(*entries), inspection, facts, name}.run();
}

// Three pickles about the file, the object, and the keys of its storages; then each storage after its length.
Checked<> check_legacy_torch(const FileSpan& file, const Inspection& inspection, Facts& facts) {
  facts.unchecked = "is in torch.save's old format, which has no checksums";
  const auto start = file.read(0, std::min(file.size(), max_pickle_bytes / 4));
  if (!start) return std::unexpected(start.error());
  PickleVisitor ignored;
  TorchIndex index{facts};
  StorageOrder order;
  std::uint64_t offset = 0;
  for (PickleVisitor* visitor : std::initializer_list<PickleVisitor*>{&ignored, &ignored, &ignored, &index, &order}) {
    const auto length = walk_pickle(std::string_view{*start}.substr(offset), *visitor);
    if (!length && start->size() == file.size()) return fault(Flaw::cut_short, "is cut short within its index");
    if (!length) return {};
    offset += *length;
  }
  for (const std::string_view key : order.keys) {
    const TorchStorage* const storage = index.find(key);
    if (storage == nullptr || storage->width == 0) return {};
    const std::uint64_t size = storage->elements * storage->width;
    offset += sizeof(std::uint64_t);
    if (!file.holds(offset, size)) return fault(Flaw::cut_short, "is cut short at {}", printable(label_of(*storage)));
    if (inspection.depth == Depth::contents) {
      FloatScan scan = storage->scan();
      if (auto whole = file.part(offset, size).stream(inspection, [&](std::string_view piece) { scan.take(piece); });
          !whole)
        return whole;
      if (auto finite = scan.judge(label_of(*storage), is_weight_or_moment(storage->name, ""), facts); !finite)
        return finite;
    }
    offset += size;
  }
  return {};
}

}  // namespace trainsitter
