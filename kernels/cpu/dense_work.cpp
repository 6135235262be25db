#include "embcache/detail/dense_work.h"

#include <algorithm>

#include "embcache/detail/parallel.h"
#include "kernels/cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dense_work.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace embcache::detail::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Each step adds one. `one` comes from the caller, so that the compiler cannot know it.
std::uint32_t run_piece(float one) {
  const hn::CappedTag<float, 16> d;
  const auto ones = hn::Set(d, one);
  hn::Vec<decltype(d)> chains[kDenseChains];
  for (int c = 0; c < kDenseChains; ++c) chains[c] = hn::Set(d, static_cast<float>(c));
  for (std::size_t step = 0; step < std::size_t{32} * kDenseSteps / hn::Lanes(d); ++step) {
#pragma GCC unroll 8
    for (auto& chain : chains) chain = hn::MulAdd(chain, ones, ones);
  }
  auto steps = hn::Zero(d);
  for (int c = 0; c < kDenseChains; ++c) {
    steps = hn::Add(steps, hn::Sub(chains[c], hn::Set(d, static_cast<float>(c))));
  }
  return static_cast<std::uint32_t>(hn::GetLane(hn::SumOfLanes(d, steps)));
}

}  // namespace embcache::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace embcache::detail::cpu {

HWY_EXPORT(run_piece);

void dense_work(const Device& device, std::span<std::uint32_t> counts, Stream /*stream*/) {
  constexpr std::int64_t kPiecesPerTask = 64;
  const std::int64_t pieces = std::ssize(counts);
  const std::int64_t tasks = ceil_div(pieces, kPiecesPerTask);
  const auto run = HWY_DYNAMIC_DISPATCH(run_piece);
  parallel_for(thread_count(device), tasks, [&](std::int64_t task) {
    const Range share = piece_of(pieces, tasks, task);
    const volatile float one = 1;
    for (std::int64_t piece = share.begin; piece < share.end; ++piece) counts[piece] = run(one);
  });
}

}  // namespace embcache::detail::cpu
#endif
