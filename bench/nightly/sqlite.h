// As much of SQLite as the history needs. A file that is no database, is damaged or cannot be
// opened throws UsageError, and a full disk or a lock that never clears std::runtime_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace embcache::bench::sqlite {

struct Blob {
  std::string_view bytes;
};
using Parameter = std::variant<std::monostate, std::int64_t, double, std::string_view, Blob>;

// Closing it rolls back a transaction that is still open.
class Database {
 public:
  enum class IfMissing { kRefuse, kCreate };

  Database();  // In memory.
  Database(const std::filesystem::path& file, IfMissing if_missing);

  void execute(const char* sql) const;
  std::int64_t integer(const char* query) const;
  const std::string& name() const { return name_; }

 private:
  friend class Statement;
  void check(int status) const;

  std::string name_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class Statement {
 public:
  Statement(const Database& database, const char* sql);

  // Starts it afresh. The parameters are copied.
  Statement& with(std::initializer_list<Parameter> parameters);

  // False once there are no more rows.
  bool next();

  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  double real(int column) const;
  std::string text(int column) const;  // Or a blob's bytes. Empty for null.

 private:
  const Database& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace embcache::bench::sqlite
