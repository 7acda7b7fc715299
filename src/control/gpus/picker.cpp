#include "control/gpus/picker.hpp"

#include <sys/mman.h>

#include <thread>

#include "base/contains.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "control/gpus/earlier_pick.hpp"
#include "gpu/gpu_reader.hpp"
#include "gpu/visible_gpus.hpp"
#include "host/environment.hpp"

namespace trainsitter {
namespace {

template <typename Name>
std::vector<std::string> names_of(std::span<const Gpu> gpus, Name name) {
  std::vector<std::string> names;
  names.reserve(gpus.size());
  for (const Gpu& gpu : gpus) names.push_back(std::invoke(name, gpu));
  return names;
}

// One look at the machine, with the leases locked from choosing to reserving.
class Picker {
 public:
  Picker(const PickOptions& options, LeaseKind kind, GpuReader& reader)
      : options_{options},
        kind_{kind},
        needs_{options.count.value_or(1), options.min_free_bytes, kind == LeaseKind::run && !options.min_free_bytes},
        survey_{reader.survey()},
        inherited_{EarlierPick::from_environment().value_or(EarlierPick{})} {
    if (needs_.count > 1 && survey_.gpus.size() > needs_.count) add_closeness(reader.survey(ReadingDepth::topology));
    const bool repeats = kind == LeaseKind::pick && !inherited_.among.empty() && EarlierPick::was_made_in_this_shell();
    if (repeats && !inherited_.leases.empty()) {
      replaced_ = inherited_.leases.back();
      inherited_.leases.pop_back();
    }
    // A value that the user has set since then stands.
    if (repeats && own_variable(selecting_variable(survey_.vendor)) == inherited_.chosen) {
      std::ranges::copy_if(survey_.gpus, std::back_inserter(candidates_),
                           [&](const Gpu& gpu) { return contains(inherited_.among, gpu.id()); });
    } else {
      candidates_ = visible_gpus(survey_, own_variable, cuda_order);
    }
    if (!options.no_reserve && !candidates_.empty()) read_leases();
  }

  const std::optional<std::string>& lease_trouble() const { return lease_trouble_; }
  bool is_worth_waiting() const { return candidates_.size() >= needs_.count; }

  Pick pick() {
    if (candidates_.empty() && options_.allow_cpu && !survey_.trouble) return {};
    Pick pick = choose(needs_, {});
    if (pick.shortfall) return pick;
    const std::vector<std::string> uuids = names_of(pick.gpus, &Gpu::uuid);
    EarlierPick record{inherited_.leases, *pick.variables[std::string{selecting_variable(survey_.vendor)}]};
    if (kind_ == LeaseKind::pick) record.among = names_of(candidates_, &Gpu::id);
    // The last place is this pick's, even if it has no lease.
    record.leases.emplace_back("none");
    if (auto lease = folder_ ? folder_->add(kind_, uuids) : fail("")) {
      if (replaced_) folder_->remove(*replaced_);
      record.leases.back() = lease->name;
      pick.lease = std::move(lease->file);
    } else {
      if (folder_) lease_trouble_ = lease.error().message;
      pick.lease = Fd{::memfd_create("trainsitter-gpus", MFD_CLOEXEC)};
      std::ignore = rewrite_lease(pick.lease.get(), uuids);
    }
    pick.variables[std::string{picked_variable}] = record.encoded();
    return pick;
  }

  Pick replace(int lease, const std::set<std::string>& suspect, const std::set<std::string>& excused) {
    std::vector<Gpu> kept;
    for (const std::string& uuid : leased_uuids(lease)) {
      const Gpu* const gpu = survey_.find(uuid);
      Gpu judged = gpu != nullptr ? *gpu : Gpu{.state = GpuState::lost};
      if (excused.contains(uuid)) judged.uncorrected_ecc_errors.reset();
      if (!suspect.contains(uuid) && !judged.unhealthy_because()) kept.push_back(judged);
      barred_[uuid] = "the run has it";
    }
    if (kept.size() >= needs_.count) return {};
    for (const std::string& uuid : suspect) barred_[uuid] = "it failed under this run";
    GpuNeeds needs = needs_;
    needs.count -= kept.size();
    if (!kept.empty()) std::erase_if(candidates_, [](const Gpu& gpu) { return gpu.slice.has_value(); });
    Pick pick = choose(needs, kept);
    if (!pick.shortfall) std::ignore = rewrite_lease(lease, names_of(pick.gpus, &Gpu::uuid));
    return pick;
  }

 private:
  void add_closeness(const GpuSurvey& topology) {
    for (Gpu& gpu : survey_.gpus) {
      if (const Gpu* const same = topology.find(gpu.uuid)) gpu.closeness = same->closeness;
    }
  }

  void read_leases() {
    auto folder = LeaseFolder::open(options_.lease_folder);
    if (!folder) {
      lease_trouble_ = folder.error().message;
      return;
    }
    folder_ = std::move(*folder);
    const Time now = wall_now();
    for (const Lease& lease : folder_->live(now)) {
      if (lease.name == replaced_ && (!lease.lapses || EarlierPick::has_a_job(lease))) replaced_.reset();
      if (lease.name == replaced_ || contains(inherited_.leases, lease.name)) continue;
      const std::string owner = lease.owner == ::getuid() ? "you" : user_name(lease.owner);
      for (const std::string& uuid : lease.uuids) {
        barred_[uuid] = lease.lapses ? fmt::format("picked by {}, and reserved for {} more", owner,
                                                   format_duration(*lease.lapses - now))
                                     : fmt::format("reserved by a run started by {}", owner);
      }
    }
  }

  Pick choose(const GpuNeeds& needs, std::vector<Gpu> kept) const {
    GpuChoice choice = choose_gpus(candidates_, needs, barred_);
    Pick pick{.reasons = std::move(choice.reasons)};
    if (choice.chosen.empty()) {
      pick.shortfall = shortfall(needs.count, choice.usable);
      return pick;
    }
    pick.gpus = std::move(kept);
    pick.gpus.insert(pick.gpus.end(), choice.chosen.begin(), choice.chosen.end());
    pick.variables = variables_for(survey_, pick.gpus, cuda_order);
    return pick;
  }

  std::string shortfall(std::size_t wanted, std::size_t usable) const {
    if (survey_.trouble) return *survey_.trouble;
    if (survey_.gpus.empty()) return "no NVIDIA or AMD GPU was found; --allow-cpu goes on without one";
    const std::string_view variable = selecting_variable(survey_.vendor);
    const auto value = own_variable(variable);
    const std::string within = value && candidates_.size() < survey_.gpus.size()
                                   ? fmt::format(" within {}={}", variable, shell_quoted(printable(*value)))
                                   : "";
    return fmt::format("{} {} needed, and {} of {}{} can be used", counted(static_cast<std::int64_t>(wanted), "GPU"),
                       wanted == 1 ? "is" : "are", usable, candidates_.size(), within);
  }

  const PickOptions& options_;
  LeaseKind kind_;
  GpuNeeds needs_;
  GpuSurvey survey_;
  EarlierPick inherited_;  // Its leases were taken for us, and are not in our way.
  std::optional<std::string> replaced_;
  std::vector<Gpu> candidates_;
  std::optional<LeaseFolder> folder_;
  std::optional<std::string> lease_trouble_;
  std::map<std::string, std::string> barred_;
};

}  // namespace

Pick pick_gpus(const PickOptions& options, LeaseKind kind, const Remark& remark) {
  GpuReader reader{remark};
  const Time deadline = steady_now() + options.wait.value_or(Seconds{0});
  for (bool has_waited = false;; has_waited = true) {
    std::optional<Picker> picker{std::in_place, options, kind, reader};
    Pick pick = picker->pick();
    const auto trouble = picker->lease_trouble();
    const bool is_final = !pick.shortfall || !picker->is_worth_waiting() || steady_now() >= deadline;
    // A remark may block, and must not do so under the lock.
    picker.reset();
    if (trouble && is_final) remark(*trouble + "; nothing is reserved, so jobs started together may choose alike");
    if (is_final) return pick;
    if (!has_waited) remark("waiting: " + *pick.shortfall);
    std::this_thread::sleep_for(std::min(Seconds{1}, deadline - steady_now()));
  }
}

Pick replace_gpus(const PickOptions& options, int lease, const std::set<std::string>& suspect,
                  const std::set<std::string>& excused) {
  GpuReader reader;
  return Picker{options, LeaseKind::run, reader}.replace(lease, suspect, excused);
}

}  // namespace trainsitter
