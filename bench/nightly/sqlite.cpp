
#include "bench/nightly/sqlite.h"

#include <sqlite3.h>

#include <cstring>

#include "base/error.h"

namespace embcache::bench::sqlite {
namespace {

constexpr int kLockWaitMs = 5 * 60 * 1000;

struct Binder {
  sqlite3_stmt* statement;
  int index;

  int operator()(std::monostate) const { return sqlite3_bind_null(statement, index); }
  int operator()(std::int64_t value) const { return sqlite3_bind_int64(statement, index, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, index, value); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, text.empty() ? "" : text.data(), text.size(),
                               SQLITE_TRANSIENT, SQLITE_UTF8);
  }
  int operator()(Blob blob) const {
    return sqlite3_bind_blob64(statement, index, blob.bytes.data(), blob.bytes.size(),
                               SQLITE_TRANSIENT);
  }
};

}  // namespace

Database::Database() : name_(":memory:"), handle_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open(name_.c_str(), &opened);
  handle_.reset(opened);
  check(status);
}

Database::Database(const std::filesystem::path& file, IfMissing if_missing)
    : name_(file.string()), handle_(nullptr, sqlite3_close) {
  std::error_code ignored;
  if (std::filesystem::is_directory(file, ignored)) refuse("{} is a folder", name_);
  // SQLite would take a file of one byte for an empty database, and overwrite it.
  if (std::filesystem::is_other(file, ignored) || std::filesystem::file_size(file, ignored) == 1) {
    check(SQLITE_NOTADB);
  }
  // A reader asks to write too, so that it can roll back what a killed writer left. An absolute
  // path is never taken for ":memory:" or a URI.
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(
      std::filesystem::absolute(file).c_str(), &opened,
      SQLITE_OPEN_READWRITE | (if_missing == IfMissing::kCreate ? SQLITE_OPEN_CREATE : 0), nullptr);
  handle_.reset(opened);
  check(status);
  check(sqlite3_busy_timeout(opened, kLockWaitMs));
}

void Database::execute(const char* sql) const {
  check(sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr));
}

std::int64_t Database::integer(const char* query) const {
  Statement statement(*this, query);
  return statement.next() ? statement.integer(0) : 0;
}

void Database::check(int status) const {
  switch (status) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
      return;
    case SQLITE_NOTADB:
      refuse("{} is not a history: it is not an SQLite database", name_);
    case SQLITE_CORRUPT:
    case SQLITE_ERROR:  // Such as a table that is missing.
      refuse("{} is damaged: {}", name_, sqlite3_errmsg(handle_.get()));
    case SQLITE_CANTOPEN:
      refuse("cannot open {}: {}", name_, std::strerror(sqlite3_system_errno(handle_.get())));
    case SQLITE_READONLY:
      refuse("cannot write {}: it or its folder is read-only", name_);
    default:
      throw std::runtime_error(fmt::format("{}: {}", name_, sqlite3_errmsg(handle_.get())));
  }
}

Statement::Statement(const Database& database, const char* sql)
    : database_(database), handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  database.check(sqlite3_prepare_v2(database.handle_.get(), sql, -1, &prepared, nullptr));
  handle_.reset(prepared);
}

Statement& Statement::with(std::initializer_list<Parameter> parameters) {
  database_.check(sqlite3_reset(handle_.get()));
  int index = 0;
  for (const Parameter& parameter : parameters) {
    database_.check(std::visit(Binder{handle_.get(), ++index}, parameter));
  }
  return *this;
}

bool Statement::next() {
  const int status = sqlite3_step(handle_.get());
  database_.check(status);
  return status == SQLITE_ROW;
}

bool Statement::is_null(int column) const {
  return sqlite3_column_type(handle_.get(), column) == SQLITE_NULL;
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(handle_.get(), column);
}

double Statement::real(int column) const { return sqlite3_column_double(handle_.get(), column); }

std::string Statement::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return bytes == nullptr ? "" : std::string(bytes, sqlite3_column_bytes(handle_.get(), column));
}

}  // namespace embcache::bench::sqlite
