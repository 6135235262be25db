#pragma once

#include <memory>

#include "embcache/detail/policies.h"
#include "kernels/backend.h"
#include "kernels/cuda/cache_arrays.h"

namespace embcache::detail::cuda {

#define EMBCACHE_DECLARE_MAKER(enumerator, name, ...) \
  std::unique_ptr<CacheEngine> make_##name(const CacheSetup& setup, const CacheArrays& arrays);
EMBCACHE_POLICIES(EMBCACHE_DECLARE_MAKER)
#undef EMBCACHE_DECLARE_MAKER

void lookup(const Device& device, const LookupView& view, Stream stream);
std::unique_ptr<BackwardEngine> make_backward(const BackwardSetup& setup, Storage& storage);

std::unique_ptr<SideEngine> make_side_stream(const Device& device);
void dense_work(const Device& device, std::span<std::uint32_t> counts, Stream stream);

std::unique_ptr<SelectEngine> make_select(const SelectSetup& setup);
std::size_t select_workspace_bytes(const SelectSetup& setup);

}  // namespace embcache::detail::cuda
