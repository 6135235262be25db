#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/simt/executor.h"
#include "tests/simt/runtime.h"
#include "tests/simt/sanitizer_hooks.h"

extern "C" char end;  // The linker's: where the program's data stops and the heap begins.

namespace simt {
namespace {

// Also keeps allocations from being aligned any better than CUDA promises.
constexpr std::size_t kGuardBytes = 256;

// Managed memory is plain host memory here: nothing migrates.
enum class MemoryKind { kDevice, kPinned, kManaged };

struct Allocation {
  char* start;
  std::size_t bytes;
  MemoryKind kind;

  char* mapping() const { return start - kGuardBytes; }
  std::size_t mapped_bytes() const { return bytes + 2 * kGuardBytes; }
};

std::map<const void*, Allocation> allocations;
std::function<bool(std::size_t)> allocation_fault;

const Allocation* allocation_at(const void* address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  const Allocation& before = (--after)->second;
  return address < before.start + before.bytes ? &before : nullptr;
}

bool overruns(const Allocation* allocation, const void* address, std::size_t bytes) {
  return allocation != nullptr &&
         static_cast<const char*>(address) + bytes > allocation->start + allocation->bytes;
}

cudaError_t allocate(void** memory, std::size_t bytes, MemoryKind kind) {
  const bool is_device = kind == MemoryKind::kDevice;
  ++activity().allocations;
  if (const cudaError_t error = forbid_during_capture(); error != cudaSuccess) return error;
  if (is_device && (bytes > kDeviceBytes - activity().device_bytes ||
                    (allocation_fault && allocation_fault(bytes)))) {
    return fail(cudaErrorMemoryAllocation);
  }
  void* mapping = mmap(nullptr, bytes + 2 * kGuardBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return fail(cudaErrorMemoryAllocation);
  const Allocation allocation = {static_cast<char*>(mapping) + kGuardBytes, bytes, kind};
  // Fresh memory is not zero on a GPU. A huge allocation is left alone, so that it costs nothing.
  if (bytes < std::size_t{64} << 20) std::memset(allocation.start, 0xA5, bytes);
  if (has_asan()) {
    __asan_poison_memory_region(mapping, kGuardBytes);
    __asan_poison_memory_region(allocation.start + bytes, kGuardBytes);
  }
  if (is_device) {
    mprotect(mapping, allocation.mapped_bytes(), PROT_NONE);
    activity().device_bytes += bytes;
  }
  allocations[allocation.start] = allocation;
  *memory = allocation.start;
  return cudaSuccess;
}

cudaError_t release(void* memory, bool is_pinned) {
  const auto found = allocations.find(memory);
  if (found == allocations.end() || (found->second.kind == MemoryKind::kPinned) != is_pinned) {
    fault("freeing memory that the matching call did not allocate");
  }
  if (const cudaError_t error = forbid_during_capture(); error != cudaSuccess) return error;
  drain_streams();
  const Allocation allocation = allocations.extract(found).mapped();
  if (has_asan()) {
    __asan_unpoison_memory_region(allocation.mapping(), kGuardBytes);
    __asan_unpoison_memory_region(allocation.start + allocation.bytes / 8 * 8, kGuardBytes + 8);
  }
  munmap(allocation.mapping(), allocation.mapped_bytes());
  if (allocation.kind == MemoryKind::kDevice) activity().device_bytes -= allocation.bytes;
  return cudaSuccess;
}

// Without AddressSanitizer this misses the large blocks that malloc maps by themselves.
bool is_stack_or_heap(char* address) {
  static const auto stack = [] {
    pthread_attr_t attributes;
    std::pair<void*, std::size_t> extent;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &extent.first, &extent.second);
    pthread_attr_destroy(&attributes);
    return extent;
  }();
  if (address >= stack.first && address < static_cast<char*>(stack.first) + stack.second)
    return true;
  if (address >= &end && address < sbrk(0)) return true;
  return has_asan() && reinterpret_cast<std::uintptr_t>(address) >> 44 == 6 &&
         std::string_view(__asan_locate_address(address, nullptr, 0, nullptr, nullptr)) == "heap";
}

}  // namespace

void set_allocation_fault(std::function<bool(std::size_t)> should_fail) {
  allocation_fault = std::move(should_fail);
}

Residence residence_of(const void* address) {
  const Allocation* allocation = allocation_at(address);
  if (allocation == nullptr) return Residence::kNeither;
  return allocation->kind == MemoryKind::kDevice ? Residence::kDevice : Residence::kHost;
}

void refuse_host_pointers(const void* argument, std::size_t bytes) {
  for (std::size_t at = 0; at + sizeof(char*) <= bytes; at += sizeof(char*)) {
    char* word = nullptr;
    std::memcpy(&word, static_cast<const char*>(argument) + at, sizeof(word));
    if (is_stack_or_heap(word)) fault("a kernel was given a pointer to unpinned host memory");
  }
}

void set_device_memory_open(bool is_open) {
  for (const auto& [start, allocation] : allocations) {
    if (allocation.kind != MemoryKind::kDevice) continue;
    mprotect(allocation.mapping(), allocation.mapped_bytes(),
             is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
}

}  // namespace simt

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  return simt::allocate(memory, bytes, simt::MemoryKind::kDevice);
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return simt::allocate(memory, bytes, simt::MemoryKind::kPinned);
}

cudaError_t cudaMallocManaged(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return simt::allocate(memory, bytes, simt::MemoryKind::kManaged);
}

cudaError_t cudaMemAdvise(const void* memory, std::size_t bytes, cudaMemoryAdvise /*advice*/,
                          cudaMemLocation /*location*/) {
  const simt::Allocation* allocation = simt::allocation_at(memory);
  const bool is_valid = allocation != nullptr && allocation->kind == simt::MemoryKind::kManaged &&
                        !simt::overruns(allocation, memory, bytes);
  return is_valid ? cudaSuccess : simt::fail(cudaErrorInvalidValue);
}

cudaError_t cudaFree(void* memory) { return simt::release(memory, /*is_pinned=*/false); }

cudaError_t cudaFreeHost(void* memory) { return simt::release(memory, /*is_pinned=*/true); }

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *total = simt::kDeviceBytes;
  *free = *total - simt::activity().device_bytes;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* destination, const void* source, std::size_t bytes,
                            cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  ++simt::activity().copies;
  const simt::Allocation* to = simt::allocation_at(destination);
  const simt::Allocation* from = simt::allocation_at(source);
  if (simt::overruns(to, destination, bytes) || simt::overruns(from, source, bytes)) {
    return simt::fail(cudaErrorInvalidValue);
  }
  // CUDA may return before it has finished with pageable memory, so this always does.
  return simt::enqueue(stream, [=] { std::memcpy(destination, source, bytes); });
}

cudaError_t cudaMemsetAsync(void* destination, int value, std::size_t bytes, cudaStream_t stream) {
  ++simt::activity().memsets;
  const simt::Allocation* to = simt::allocation_at(destination);
  if (to == nullptr || simt::overruns(to, destination, bytes)) {
    return simt::fail(cudaErrorInvalidValue);
  }
  return simt::enqueue(stream, [=] { std::memset(destination, value, bytes); });
}
