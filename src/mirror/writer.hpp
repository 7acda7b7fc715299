#pragma once

#include "mirror/owner.hpp"
#include "mirror/wanted_saves.hpp"

namespace trainsitter {

// The manifests in a mirror. `scratch` is a folder that it may make and delete.
Result<std::vector<Manifest>> fetch_manifests(const MirrorStore& store, const Path& scratch);

// Puts a run's checkpoints and folder into the mirror that it has claimed. Each call returns when it is done.
class MirrorWriter {
 public:
  MirrorWriter(std::unique_ptr<MirrorStore> store, Path run_folder, MirrorWriterId id);

  // Says in the mirror that we live, if that is due. It fails if another has taken over.
  Result<> stay_owner();
  bool is_lost() const { return is_lost_; }
  bool holds(const Manifest& save) const;
  // The path of the last one that a job can resume from.
  std::string newest() const;

  // Returns false if the job has changed or deleted it meanwhile.
  Result<bool> send(const WantedSave& save, const TransferWatch& watch);
  Result<> prune();
  Result<> send_run_folder(const TransferWatch& watch);
  // After that, the same command may go on with the run at once, anywhere.
  Result<> leave();

 private:
  Result<> write_as_owner(bool stays);
  Result<> begin_copy(Manifest& manifest);
  Result<bool> send_from(const Path& folder, Manifest manifest, const TransferWatch& watch);
  void drop_staged_copy() const;

  std::unique_ptr<MirrorStore> store_;
  Path run_folder_;
  MirrorWriterId id_;
  std::optional<MirrorOwner> owner_;
  Time confirmed_;
  bool is_lost_ = false;
  std::optional<std::vector<Manifest>> manifests_;
  bool is_overwritten_in_place_ = false;
};

}  // namespace trainsitter
