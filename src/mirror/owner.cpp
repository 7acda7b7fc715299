#include "mirror/owner.hpp"

#include "host/machine.hpp"
#include "mirror/manifest.hpp"
#include "model/json_fields.hpp"

namespace trainsitter {

constexpr const char* owner_file = "mirror.json";

void list_fields(MirrorWriterId& writer, auto field) {
  field("host", writer.host);
  field("pid_space", writer.pid_space);
  field("pid", writer.pid);
  field("start_ticks", writer.start_ticks);
}

void list_fields(MirrorOwner& owner, auto field) {
  field("mirror_version", owner.version);
  field("command", owner.command);
  field("array_task", owner.array_task);
  field("run", owner.run);
  field("started", owner.started);
  field("attempts", owner.attempts);
  field("has_stepped", owner.has_stepped);
  field("has_finished", owner.has_finished);
  field("writer", owner.writer);
  field("updated", owner.updated);
}

MirrorWriterId writer_id_of(const ProcessId& front) { return {host_name(), pid_space(), front.pid, front.start_ticks}; }

Result<std::optional<MirrorOwner>> read_owner(const MirrorStore& store) {
  const auto text = store.read(owner_file);
  if (!text) return std::unexpected(text.error());
  if (!*text) return std::nullopt;
  auto owner = fields_from<MirrorOwner>(parse_object(**text));
  if (owner.version > MirrorOwner{}.version) return fail("a later version of trainsitter has written it");
  if (owner.version < 1 || (!owner.run.empty() && !is_plain_name(owner.run)))
    return fail("its {} is damaged, or another program's", owner_file);
  return owner;
}

Result<> write_owner(const MirrorStore& store, MirrorOwner owner) {
  owner.updated = wall_now();
  return store.write(owner_file, to_text(fields_json(owner), 1) + "\n");
}

}  // namespace trainsitter
