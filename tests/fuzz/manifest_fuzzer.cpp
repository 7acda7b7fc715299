#include <cstdlib>

#include "mirror/manifest.hpp"

// Whatever is accepted names only files within its own copy, and is accepted again.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace trainsitter;
  const auto manifest = decode_manifest({reinterpret_cast<const char*>(data), size});
  if (!manifest) return 0;
  for (const std::string& name : manifest->file_names()) {
    if (!is_within((Path{"/" + manifest->files_folder()} / name).lexically_normal(), "/saves")) std::abort();
  }
  if (!decode_manifest(encode(*manifest))) std::abort();
  std::ignore = superfluous_in(std::vector(5, *manifest));
  return 0;
}
