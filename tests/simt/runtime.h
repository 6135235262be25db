// The stand-in runtime's own entry points, and what tests may ask of it.
//
// Work runs as late as CUDA allows: it waits in its stream until the host synchronises, and streams
// then advance in a seeded random order. So a missing wait gives a wrong result here too.
#pragma once

#include <cuda_runtime_api.h>
#include <embcache/device.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>

namespace embcache::testing {
inline constexpr Device kExecutor = {.backend = Backend::kCuda};
}  // namespace embcache::testing

namespace simt {

inline constexpr std::size_t kDeviceBytes = std::size_t{8} << 30;

struct Activity {
  std::int64_t launches = 0;    // A CUB call counts as one.
  std::int64_t cub_extras = 0;  // The kernels and memsets of CUB's calls, beyond that one.
  std::int64_t allocations = 0;
  std::int64_t waits = 0;
  std::int64_t copies = 0;
  std::int64_t memsets = 0;
  std::int64_t captures = 0;
  std::int64_t graph_launches = 0;
  std::int64_t host_functions = 0;
  std::set<cudaStream_t> launch_streams;
  std::size_t device_bytes = 0;  // Allocated now.

  std::int64_t stream_operations() const { return launches + cub_extras + copies + memsets; }
};
Activity& activity();

// One unless it is set, so that tests reach the kernels' grid-stride loops.
void set_multiprocessors(int count);

// Called before each allocation of device memory; true makes it fail.
void set_allocation_fault(std::function<bool(std::size_t bytes)> should_fail);
// Called before each launch; true drops it without a word.
void set_launch_fault(std::function<bool()> should_drop);
// Called for each kernel as it is queued, also by a replay, with the stream that it was launched
// on.
void set_launch_observer(std::function<void(cudaStream_t)> observer);
// Gives each event its time as it is recorded, in place of the host's clock.
void set_event_clock(std::function<std::chrono::nanoseconds()> clock);

cudaError_t launch(dim3 grid, dim3 block, cudaStream_t stream, std::function<void()> thread_body);

// Queues work that may touch device memory.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);

// Whether an address is in an allocation, and on which side of the link.
enum class Residence { kNeither, kDevice, kHost };
Residence residence_of(const void* address);

// Faults if a word of a kernel argument points into the host's stack or heap.
void refuse_host_pointers(const void* argument, std::size_t bytes);

// Device memory is unreadable at any other time, so host code that touches it crashes.
void set_device_memory_open(bool is_open);

// Sets the last error.
cudaError_t fail(cudaError_t error);

// For a call that CUDA deems unsafe in a capture on any thread. It fails, and spoils the capture,
// unless the calling thread's mode is relaxed.
cudaError_t forbid_during_capture();

// Runs all that is queued, as a free does. Captured work is not queued.
void drain_streams();

}  // namespace simt
