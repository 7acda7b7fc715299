#include "mirror/store.hpp"

#include "base/secrets.hpp"
#include "base/text.hpp"

namespace trainsitter {

bool is_remote(std::string_view destination) { return destination.find(':') < destination.find('/'); }

std::string shown_destination(std::string_view destination) {
  const std::size_t comma = destination.find(',');
  const std::size_t colon = destination.rfind(':');
  const bool has_parameters = is_remote(destination) && comma < colon;
  const std::string shown = has_parameters
                                ? fmt::format("{},***{}", destination.substr(0, comma), destination.substr(colon))
                                : std::string{destination};
  return printable(mask_secrets(shown), 1000);
}

std::unique_ptr<MirrorStore> open_store(const std::string& destination) {
  return is_remote(destination) ? open_rclone_store(destination) : open_folder_store(real_path(destination));
}

}  // namespace trainsitter
