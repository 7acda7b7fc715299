#include "logs/trackers/sqlite.hpp"

#include <dlfcn.h>

namespace trainsitter {
namespace {

// These have been the same since SQLite 3.5.
struct SqliteLibrary {
  static constexpr int ok = 0, has_row = 100, done = 101, read_only = 1, float_type = 2;

  template <typename Function>
  Function find(const char* name) const {
    return library != nullptr ? reinterpret_cast<Function>(::dlsym(library, name)) : nullptr;
  }

  void* library = ::dlopen("libsqlite3.so.0", RTLD_NOW);
  int (*open)(const char*, void**, int, const char*) = find<decltype(open)>("sqlite3_open_v2");
  int (*close)(void*) = find<decltype(close)>("sqlite3_close");
  int (*busy_timeout)(void*, int) = find<decltype(busy_timeout)>("sqlite3_busy_timeout");
  const char* (*message)(void*) = find<decltype(message)>("sqlite3_errmsg");
  int (*prepare)(void*, const char*, int, void**, const char**) = find<decltype(prepare)>("sqlite3_prepare_v2");
  int (*bind)(void*, int, const char*, int, void (*)(void*)) = find<decltype(bind)>("sqlite3_bind_text");
  int (*step)(void*) = find<decltype(step)>("sqlite3_step");
  int (*columns)(void*) = find<decltype(columns)>("sqlite3_column_count");
  int (*type)(void*, int) = find<decltype(type)>("sqlite3_column_type");
  double (*number)(void*, int) = find<decltype(number)>("sqlite3_column_double");
  const char* (*text)(void*, int) = find<decltype(text)>("sqlite3_column_text");
  int (*finalize)(void*) = find<decltype(finalize)>("sqlite3_finalize");
};

const SqliteLibrary& sqlite_library() {
  static const SqliteLibrary loaded;
  return loaded;
}

}  // namespace

Result<Sqlite> Sqlite::open(const Path& file) {
  const SqliteLibrary& sqlite = sqlite_library();
  if (sqlite.open == nullptr) return fail("libsqlite3.so.0 is not installed");
  void* connection = nullptr;
  // A relative name could be taken for a URI.
  const int status = sqlite.open(real_path(file).c_str(), &connection, SqliteLibrary::read_only, nullptr);
  Sqlite database;
  database.connection_ = {connection, sqlite.close};
  if (status != SqliteLibrary::ok) return fail("{}", sqlite.message(connection));
  constexpr int patience_milliseconds = 1000;
  sqlite.busy_timeout(connection, patience_milliseconds);
  return database;
}

Result<std::vector<Sqlite::Row>> Sqlite::query(const char* sql, const std::vector<std::string>& arguments) const {
  const SqliteLibrary& sqlite = sqlite_library();
  void* statement = nullptr;
  if (sqlite.prepare(connection_.get(), sql, -1, &statement, nullptr) != SqliteLibrary::ok)
    return fail("{}", sqlite.message(connection_.get()));
  const std::unique_ptr<void, int (*)(void*)> owner{statement, sqlite.finalize};
  for (int at = 0; const std::string& argument : arguments) sqlite.bind(statement, ++at, argument.c_str(), -1, nullptr);

  std::vector<Row> rows;
  int status = 0;
  while ((status = sqlite.step(statement)) == SqliteLibrary::has_row) {
    Row& row = rows.emplace_back(sqlite.columns(statement));
    for (int at = 0; Cell & cell : row) {
      const bool is_float = sqlite.type(statement, at) == SqliteLibrary::float_type;
      cell.number = sqlite.number(statement, at);
      if (const char* const text = is_float ? nullptr : sqlite.text(statement, at)) cell.text = text;
      ++at;
    }
  }
  if (status != SqliteLibrary::done) return fail("{}", sqlite.message(connection_.get()));
  return rows;
}

}  // namespace trainsitter
