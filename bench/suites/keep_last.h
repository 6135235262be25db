#pragma once

#include <optional>

namespace embcache::bench {

// Lets consecutive configurations share something large, while only one is ever in memory.
template <typename Key, typename T>
class KeepLast {
 public:
  template <typename Build>
  T& get(const Key& key, const Build& build) {
    if (!value_ || key_ != key) {
      value_.reset();
      value_.emplace(build());
      key_ = key;
    }
    return *value_;
  }

  void drop() { value_.reset(); }

  void drop_unless(const Key& key) {
    if (key_ != key) value_.reset();
  }

 private:
  std::optional<Key> key_;
  std::optional<T> value_;
};

}  // namespace embcache::bench
