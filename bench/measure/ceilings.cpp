#include "bench/measure/ceilings.h"

#include <benchmark/benchmark.h>
#include <embcache/buffer.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "bench/measure/host.h"
#include "embcache/detail/memory_prefetch.h"
#include "embcache/detail/parallel.h"

namespace embcache::bench {
namespace {

using detail::cpu::kLineBytes;

constexpr int kRuns = 3;

template <typename Work>
double best_gb_per_s(Timer& timer, std::size_t bytes, const Work& work) {
  timer.mark();
  for (int run = 0; run < kRuns; ++run) {
    work();
    timer.mark();
  }
  return static_cast<double>(bytes) / std::ranges::min(timer.take_intervals()) / 1000;
}

// A word of each line brings the whole line in. Some CPUs need several streams and a software
// prefetch to reach their limit, and a low ceiling would flatter the kernels.
void read_lines(const std::byte* memory, std::size_t bytes, std::size_t streams) {
  constexpr std::size_t kAheadBytes = 2048;
  const std::size_t length = bytes / streams;
  std::byte sum{};
  for (std::size_t at = 0; at < length; at += kLineBytes) {
    const std::size_t ahead = std::min(at + kAheadBytes, length - 1);
    for (const std::byte* stream = memory; stream < memory + bytes; stream += length) {
      detail::cpu::prefetch_line(stream + ahead);
      sum ^= stream[at];
    }
  }
  benchmark::DoNotOptimize(sum);
}

Ceilings time_memory(int threads) {
  const std::size_t wanted = std::max(std::size_t{256} << 20, 8 * last_level_cache_bytes());
  const std::size_t share =
      (std::min(wanted, available_host_bytes() / 4) / threads / 4096 + 1) * 4096;
  const std::size_t bytes = share * threads;
  const Buffer source({}, Placement::kHost, bytes);
  const Buffer destination({}, Placement::kHost, bytes);
  const auto on_each_share = [&](const auto& work) {
    detail::cpu::parallel_for(threads, threads, [&](std::int64_t t) {
      work(source.data() + t * share, destination.data() + t * share);
    });
  };
  on_each_share([&](std::byte* from, std::byte* /*to*/) { std::memset(from, 1, share); });

  const std::unique_ptr<Timer> timer = make_cpu_timer();
  Ceilings ceilings = {.read = 0};
  ceilings.copy = best_gb_per_s(*timer, 2 * bytes, [&] {
    on_each_share([&](const std::byte* from, std::byte* to) { std::memcpy(to, from, share); });
  });
  for (const std::size_t streams : {1, 8}) {
    ceilings.read = std::max(*ceilings.read, best_gb_per_s(*timer, bytes, [&] {
      on_each_share(
          [&](const std::byte* from, std::byte* /*to*/) { read_lines(from, share, streams); });
    }));
  }
  return ceilings;
}

}  // namespace

Ceilings measure_cpu_ceilings(int threads) {
  // They are the machine's, so a process that makes several runs measures them once.
  static std::mutex mutex;
  static std::map<int, Ceilings> known;
  const std::lock_guard lock(mutex);
  if (!known.contains(threads)) known.emplace(threads, time_memory(threads));
  return known.at(threads);
}

Ceilings measure_gpu_ceilings(const Device& device, const Gpu& gpu, Timer& timer) {
  const std::size_t bytes = std::min(16 * gpu.info().l2_bytes, gpu.free_bytes() / 4) / 4096 * 4096;
  const Buffer source(device, Placement::kDevice, bytes);
  const Buffer destination(device, Placement::kDevice, bytes);
  const Buffer pinned(device, Placement::kHost, bytes / 4);
  std::memset(pinned.data(), 1, pinned.size());
  fill_bytes(device, source.data(), std::byte{1}, bytes, gpu.stream());
  const auto copy_from = [&](const Buffer& from) {
    return [&] { copy_bytes(device, destination.data(), from.data(), from.size(), gpu.stream()); };
  };
  // The link goes first, since its milliseconds also bring the GPU's clocks up.
  const double host_link = best_gb_per_s(timer, pinned.size(), copy_from(pinned));
  return {.copy = best_gb_per_s(timer, 2 * bytes, copy_from(source)), .host_link = host_link};
}

}  // namespace embcache::bench
