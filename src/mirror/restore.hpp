#pragma once

#include "mirror/manifest.hpp"
#include "mirror/store.hpp"
#include "model/checkpoint.hpp"

namespace trainsitter {

struct RestoreRequest {
  Path run_folder;  // What is in the way is set aside there.
  Path directory;   // What lay in the job's working folder goes into this one.
  std::function<void(std::string_view)> remark = [](std::string_view) {};
  // Gives the watch for a download of that many bytes.
  std::function<TransferWatch(std::uint64_t)> watch = [](std::uint64_t) { return [](std::uint64_t) { return true; }; };
};

// Puts the newest copy that matches its manifest where the job had saved it, with the best and the exports, and returns
// the run's claims on those. A copy that is damaged is passed over; one that cannot be fetched is an error.
Result<std::vector<Claim>> restore_saves(const MirrorStore& store, std::span<const Manifest> manifests,
                                         const RestoreRequest& request);

}  // namespace trainsitter
