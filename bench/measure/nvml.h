// What the driver's management library knows of a GPU. It is loaded at run time, where it exists.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/value.h"

namespace embcache::bench {

class Nvml {
 public:
  // Gives a function of the library by name, or null.
  using Symbols = std::function<void*(const char*)>;
  static Symbols installed_library();

  // Without the library, or the GPU in it, there are no details and there is no throttling.
  Nvml(Symbols symbols, const std::string& pci_bus_id);
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  // The driver, the highest clocks, the power limit and the link, under their names in results.
  Fields details() const;

  std::optional<unsigned> sm_clock_mhz() const;

  // What holds the clock well below its highest just now; empty if nothing does.
  std::string throttling() const;

 private:
  template <typename... Args>
  bool call(const char* name, Args... arguments) const;
  template <typename T = unsigned, typename... Args>
  std::optional<T> ask(const char* name, Args... arguments) const;

  Symbols symbols_;
  bool has_started_ = false;
  void* device_ = nullptr;
};

}  // namespace embcache::bench
