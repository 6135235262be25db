// The seam between the public classes, which check arguments and own memory, and a back end.
#pragma once

#include <embcache/buffer.h>
#include <embcache/cache.h>
#include <embcache/device.h>
#include <embcache/side_stream.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "kernels/lookahead_window.h"
#include "kernels/staging.h"
#include "kernels/storage.h"
#include "kernels/tally.h"
#include "kernels/update.h"
#include "kernels/views.h"

namespace embcache::detail {

struct CacheSetup {
  Device device;
  CacheOptions options;
  TablesView tables;
  CachedRows cached;
  Count* tally;  // Null unless counting.
  StagingView staging;
  LookaheadWindow window;
};

enum class Probe {
  kAll,      // Every index gets its slot in the cache, and nothing is counted.
  kMissing,  // Only those outside the cache. A find at kNoSlot is counted as a read spared.
};

class CacheEngine {
 public:
  virtual ~CacheEngine() = default;

  // A prefetch is these two. The first may leave the second nothing to do.
  virtual void fill(const BatchView& batch, std::int32_t* slots, Stream stream) = 0;
  virtual void assign_slots(const BatchView& batch, std::int32_t* slots, Stream stream) = 0;

  virtual void map_keys(const BatchView& batch, std::int64_t* keys, Stream stream) = 0;
  virtual void probe(const BatchView& batch, std::int32_t* slots, Probe which, Stream stream) = 0;
  virtual void flush(Stream stream) = 0;

  // Only for a cache with a window.
  virtual void announce(const BatchView& batch, Stream stream) = 0;
  // After a backward pass: the staged rows that it updated go to the weights and their other
  // copies.
  virtual void write_back_staged(Stream stream) = 0;
};

struct BackwardSetup {
  Device device;
  TablesView tables;
  std::int64_t max_indices;
};

class BackwardEngine {
 public:
  virtual ~BackwardEngine() = default;
  // `cache` is null, or this back end's.
  virtual void run(const BackwardView& view, CacheEngine* cache, Stream stream) = 0;
};

class SideEngine {
 public:
  virtual ~SideEngine() = default;
  virtual void fork(const StreamTask& task, Stream from) = 0;
  // The task has been run by the time that this returns. Throws what it threw.
  virtual void join(Stream into) = 0;
};

struct SelectSetup {
  Device device;
  DType dtype;
  std::span<const SelectGroupView> groups;  // In host memory, and only for the call.
  std::int64_t source_rows;
  std::int64_t destination_rows;
};

class SelectEngine {
 public:
  virtual ~SelectEngine() = default;
  virtual void forward(const IndexView& indices, Stream stream) const = 0;
  virtual void backward(const IndexView& indices, std::byte* workspace, Stream stream) const = 0;
};

struct BackendOps {
  std::optional<std::string> (*why_unavailable)(const Device&);
  void (*synchronize)(const Device&, Stream);
  std::byte* (*allocate)(const Device&, Placement, std::size_t bytes);
  void (*release)(Placement, std::byte* memory, std::size_t bytes) noexcept;
  void (*copy)(const Device&, void* destination, const void* source, std::size_t bytes, Stream);
  void (*fill)(const Device&, void* destination, std::byte value, std::size_t bytes, Stream);
  std::unique_ptr<CacheEngine> (*make_cache)(const CacheSetup&, Storage&);
  void (*lookup)(const Device&, const LookupView&, Stream);
  std::unique_ptr<BackwardEngine> (*make_backward)(const BackwardSetup&, Storage&);
  std::unique_ptr<SideEngine> (*make_side_stream)(const Device&);
  void (*dense_work)(const Device&, std::span<std::uint32_t> counts, Stream);
  std::unique_ptr<SelectEngine> (*make_select)(const SelectSetup&);
  std::size_t (*select_workspace_bytes)(const SelectSetup&);
};

const BackendOps* cpu_ops();
// Null in a build without CUDA. The linker picks: nvcc's build, the tests' executor, or none.
const BackendOps* cuda_ops();

const BackendOps& ops_for(Backend backend);

}  // namespace embcache::detail
