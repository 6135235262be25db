// Looks one bag up twice through a cache, and prints its sum and the counters.
#include <embcache/cache.h>

#include <array>
#include <cstring>
#include <iostream>

int main() {
  const embcache::Tables tables({}, {.tables = {{.rows = 4, .dim = 1}}});
  const std::array<float, 4> weights = {1, 20, 300, 4000};
  std::memcpy(tables.weights(0).data(), weights.data(), sizeof(weights));
  embcache::Cache cache(tables, {.policy = embcache::Policy::kLru, .sets = 1, .max_indices = 2});

  const std::array<std::int32_t, 2> indices = {1, 3};
  const std::array<std::int32_t, 2> offsets = {0, 2};
  const embcache::Batch batch{{indices.data(), indices.size()}, {offsets.data(), offsets.size()}};
  std::array<std::int32_t, 2> slots{};
  std::array<float, 1> sum{};
  for (int pass = 0; pass < 2; ++pass) {
    cache.prefetch(batch, slots);
    cache.lookup(batch, slots, sum);
  }
  const embcache::Traffic traffic = cache.counters().traffic;
  std::cout << "sum " << sum[0] << ", hits " << traffic.hits << ", misses " << traffic.misses
            << '\n';
}
