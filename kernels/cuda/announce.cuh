// Enters a batch in the lookahead's window. No kernel may read a stamp that it also writes, so the
// new one passes from the first to the second through `stamp`.
#pragma once

#include "kernels/cuda/block_map.cuh"
#include "kernels/cuda/cache_steps.cuh"
#include "kernels/lookahead_window.h"

namespace embcache::detail::cuda {

// A thread per word.
static __global__ void __launch_bounds__(kBlockThreads)
    clear_window_kernel(const LookaheadWindow window, const BatchView batch,
                        const std::uint64_t* now, std::uint64_t* stamp) {
  if (batch.live_count() == 0 || thread_id() >= window.word_count) return;
  const std::uint64_t next = window.next_stamp(*now);
  window.words[thread_id()] &= ~window.bits_of(next);
  if (thread_id() == 0) *stamp = next;
}

// A thread per index.
static __global__ void __launch_bounds__(kBlockThreads)
    mark_window_kernel(const LookaheadWindow window, const CacheView cache, const BatchView batch,
                       const std::uint64_t* stamp) {
  using Keys = BlockMap<bool, 2 * kBlockThreads>;
  Keys::clear();
  const Request request = request_at(cache.tables, batch, thread_id());
  if (thread_id() == 0 && request.is_live) *window.announced = *stamp;
  // A popular key would otherwise queue an atomic for each of its occurrences.
  if (request.key == kNoKey ||
      !Keys::enter(tag_of(request.key), static_cast<unsigned>(mix(request.key) >> 32)).is_new) {
    return;
  }
  const LookaheadWindow::Word bit = LookaheadWindow::Word{1} << window.bit_of(*stamp);
  window.for_each_cell(
      request.key, set_of(request.key, cache.sets),
      [bit](LookaheadWindow::Word& word, int shift) { atomicOr(&word, bit << shift); });
}

}  // namespace embcache::detail::cuda
