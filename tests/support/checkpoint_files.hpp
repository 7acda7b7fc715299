#pragma once

#include <isa-l/crc.h>

#include "base/little_endian.hpp"
#include "base/text.hpp"
#include "checkpoint/conventions.hpp"
#include "checkpoint/file_names.hpp"

// The smallest files that pass for what frameworks save.
namespace trainsitter {

inline std::string safetensors_with(std::string_view header, std::initializer_list<float> values) {
  std::string file;
  append_little<std::uint64_t>(file, header.size());
  file += header;
  for (const float value : values) append_little(file, value);
  return file;
}

inline std::string two_weights(float second) {
  return safetensors_with(R"({"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})", {1, second});
}

inline std::string zip_of(std::initializer_list<std::pair<std::string_view, std::string>> entries) {
  std::string file;
  std::string directory;
  for (const auto& [name, data] : entries) {
    std::string fields(10, '\0');
    append_little(fields, crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(data.data()), data.size()));
    for (const std::size_t size : {data.size(), data.size(), name.size()})
      append_little(fields, static_cast<std::uint32_t>(size));
    directory += std::string{"PK\1\2\0\0", 6} + fields + std::string(10, '\0');
    append_little(directory, static_cast<std::uint32_t>(file.size()));
    directory += name;
    file += fmt::format("PK\3\4{}{}{}", fields, name, data);
  }
  std::string end{"PK\5\6\0\0\0\0", 8};
  for (int twice = 0; twice < 2; ++twice) append_little(end, static_cast<std::uint16_t>(entries.size()));
  for (const std::size_t size : {directory.size(), file.size()}) append_little(end, static_cast<std::uint32_t>(size));
  return file + directory + end + std::string(2, '\0');
}

inline std::string pickled(std::string_view text) {
  std::string bytes = "X";
  append_little(bytes, static_cast<std::uint32_t>(text.size()));
  return bytes.append(text);
}

inline std::string pickled(std::int64_t number) {
  std::string bytes = "J";
  append_little(bytes, static_cast<std::int32_t>(number));
  return bytes;
}

// What torch.save makes of {key: tensor, "global_step": step}.
inline std::string torch_file(std::string_view key, float value, std::int64_t step) {
  std::string data;
  append_little(data, value);
  const std::string storage =
      fmt::format("({}ctorch\nFloatStorage\n{}{}K\1tQ", pickled("storage"), pickled("0"), pickled("cpu"));
  return zip_of(
      {{"a/data.pkl", fmt::format("\x80\2}}({}{}{}{}u.", pickled(key), storage, pickled("global_step"), pickled(step))},
       {"a/data/0", data}});
}

inline std::string content_of(std::string_view file, float weight, std::int64_t step) {
  if (file.ends_with(".safetensors")) return two_weights(weight);
  if (file.ends_with(".pkl")) return "\x80\2}.";
  if (file.ends_with(".keras")) return zip_of({{"model.weights.npz", "arrays"}});
  if (file.ends_with(".zip")) return zip_of({{"policy.pth", torch_file("fc.weight", weight, step)}});
  if (file == ".metadata") {
    return fmt::format("\x80\2}}({}{}{}{}{}{}{}{}u.", pickled("fqn"), pickled("fc.weight"), pickled("relative_path"),
                       pickled("__0_0.distcp"), pickled("offset"), pickled(0), pickled("length"),
                       pickled(std::ssize(torch_file("fc.weight", weight, step))));
  }
  if (!is_state_file(file) && !file.ends_with(".distcp")) return fmt::format(R"({{"global_step": {}}})", step);
  return torch_file(names_optimizer(file) ? "exp_avg" : "fc.weight", weight, step);
}

// The example of a convention, at another step.
struct ExampleCheckpoint {
  ExampleCheckpoint(const Convention& row, std::int64_t step) {
    const std::vector<std::string_view> words = split(row.example, ' ');
    name = words[0];
    const std::string digits = fmt::format("{:03}", step);
    const std::size_t end = name.find("500") + 3;
    const std::size_t padding = name.contains("0500") ? digits.size() - 3 : 0;
    name.replace(end - 3 - padding, 3 + padding, digits);
    for (const std::string_view file : std::span{words}.subspan(1)) files.push_back(fmt::format("{}/{}", name, file));
    if (files.empty()) files = {name};
  }

  std::string name;
  std::vector<std::string> files;  // In the order in which they are written.
};

}  // namespace trainsitter
