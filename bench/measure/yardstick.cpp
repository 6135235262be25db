#include "bench/measure/yardstick.h"

#include <benchmark/benchmark.h>

#include <array>
#include <chrono>
#include <cstring>

#include "embcache/detail/parallel.h"

namespace embcache::bench {
namespace {

constexpr std::size_t kYardstickBytes = 32 << 20;
constexpr std::size_t kYardstickLine = 64;

std::uint64_t scrambled(std::uint64_t value) { return (value ^ value >> 29) * 0x9E3779B97F4A7C15; }

// Enough chains to fill a core, so that a neighbour on its other hardware thread shows.
void compute_a_while() {
  std::array<std::uint64_t, 6> chains = {1, 2, 3, 4, 5, 6};
  for (int step = 0; step < 20'000; ++step) {
    for (std::uint64_t& chain : chains) {
      chain = (chain ^ chain >> 7) + step;
      asm("" : "+r"(chain));
    }
  }
  benchmark::DoNotOptimize(chains);
}

template <typename Work>
double microseconds_of(int threads, int rounds, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  for (int round = 0; round < rounds; ++round) {
    detail::cpu::parallel_for(threads, threads, [&](std::int64_t thread) { work(round, thread); });
  }
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace

Yardstick::Yardstick() : memory_({}, Placement::kHost, kYardstickBytes) {
  std::memset(memory_.data(), 1, memory_.size());
}

std::map<std::string, double> Yardstick::time(int threads) {
  std::map<std::string, double> times;
  times["compute"] = microseconds_of(threads, 1, [](int, std::int64_t) { compute_a_while(); });

  constexpr std::uint64_t kReads = 8192;
  times["memory"] = microseconds_of(threads, 1, [&](int, std::int64_t thread) {
    std::byte sum{};
    for (std::uint64_t i = 0; i < kReads; ++i) {
      sum ^= memory_.data()[(scrambled(reads_ + thread * kReads + i) >> 32) % kYardstickBytes];
    }
    benchmark::DoNotOptimize(sum);
  });
  reads_ += threads * kReads;
  if (threads == 1) return times;

  // Each round, a thread takes over the lines that its neighbour wrote in the last.
  constexpr std::size_t kLines = 256;
  times["sharing"] = microseconds_of(threads, 16, [&](int round, std::int64_t thread) {
    std::byte* lines = memory_.data() + (thread + round) % threads * kLines * kYardstickLine;
    for (std::size_t i = 0; i < kLines; ++i)
      lines[i * 101 % kLines * kYardstickLine] ^= std::byte{1};
  });
  return times;
}

}  // namespace embcache::bench
