// A user's program, written against the released headers. It names every public function, class and
// field, so it must not be edited to follow a change in them.
#include <embcache/buffer.h>
#include <embcache/cache.h>
#include <embcache/counters.h>
#include <embcache/device.h>
#include <embcache/group_index_select.h>
#include <embcache/optimizer.h>
#include <embcache/rows.h>
#include <embcache/side_stream.h>
#include <embcache/tables.h>
#include <embcache/types.h>

#include <array>
#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

namespace released_program {
namespace {

using namespace embcache;
using Floats = std::vector<float>;

int failures = 0;

void expect(bool holds, int line) {
  if (holds) return;
  std::printf("program.cpp:%d does not hold\n", line);
  ++failures;
}
#define RELEASED(...) expect((__VA_ARGS__), __LINE__)

template <typename Call>
bool is_refused(const Call& call) {
  try {
    call();
  } catch (const std::invalid_argument&) {
    return true;
  }
  return false;
}

template <typename... Enum>
constexpr bool count_from_zero(Enum... values) {
  int next = 0;
  return ((static_cast<int>(values) == next++) && ...);
}

static_assert(count_from_zero(Backend::kCpu, Backend::kCuda));
static_assert(count_from_zero(Placement::kDevice, Placement::kHost, Placement::kManaged));
static_assert(count_from_zero(DType::kFp32, DType::kFp16, DType::kBf16, DType::kFp8, DType::kInt8,
                              DType::kInt4, DType::kInt2));
static_assert(count_from_zero(Pooling::kSum, Pooling::kMean));
static_assert(count_from_zero(Policy::kDirect, Policy::kLru, Policy::kLfu, Policy::kAdaptive,
                              Policy::kLookahead));
static_assert(count_from_zero(WriteBack::kNever, WriteBack::kNearest, WriteBack::kStochastic));
static_assert(count_from_zero(PrefetchAlgorithm::kSortFree, PrefetchAlgorithm::kSorted));
static_assert(count_from_zero(UpdateRule::kSgd, UpdateRule::kRowwiseAdagrad));
static_assert(ways_of(Policy::kDirect) == 1 && ways_of(Policy::kLfu) == 32);
static_assert(stages_rows(Policy::kAdaptive) && !stages_rows(Policy::kLru));
static_assert(kMaxLookahead == 64 && kMaxDim == 1 << 20);
static_assert(kMaxIndices == INT32_MAX && kMaxSlots == INT32_MAX);
static_assert(std::is_same_v<Stream, CUstream_st*>);
static_assert(std::is_same_v<ValueSpan, BasicValueSpan<std::byte>>);
static_assert(std::is_same_v<ConstValueSpan, BasicValueSpan<const std::byte>>);

constexpr Device kCpu = {.backend = Backend::kCpu, .ordinal = 0, .threads = 1};
CUstream_st* const kStream = nullptr;

// Two tables and two samples: the bags are {1, 2}, {1} and {3, pruned}, {}.
constexpr std::array<std::int64_t, 5> kIndices = {1, 2, 1, 3, -1};
constexpr std::array<std::int32_t, 5> kOffsets = {0, 2, 3, 5, 5};
Batch made_batch() {
  return {{kIndices.data(), kIndices.size()}, {kOffsets.data(), kOffsets.size()}};
}
Floats pooled() { return {6, 8, 3, 2, 3, 0}; }

std::span<float> weights_of(const Tables& tables, std::size_t table) {
  const std::span<std::byte> bytes = tables.weights(table);
  return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
}

// Each table's elements count from 0.
Tables made_tables() {
  Tables tables(kCpu, {{{100, 2}, {60, 1}}});
  for (const std::size_t table : {0, 1}) {
    const std::span<float> weights = weights_of(tables, table);
    std::iota(weights.begin(), weights.end(), 0.0F);
  }
  return tables;
}

// Fields keep their order, their names and their defaults.
void initialise_options() {
  const Device device = {Backend::kCuda, 1, 2};
  RELEASED(device.backend == Backend::kCuda && device.ordinal == 1 && device.threads == 2);
  RELEASED(Device().backend == Backend::kCpu && Device().ordinal == 0 && Device().threads == 0);
  RELEASED(Fp8Format{.exponent_bits = 4, .exponent_bias = 7} == Fp8Format());
  RELEASED(Fp8Format{5, 15} == Fp8Format{.exponent_bits = 5, .exponent_bias = 15});
  RELEASED(TableSpec{0, 0, Placement::kHost, true} == TableSpec());
  RELEASED(TableSpec{9, 4, Placement::kDevice, false} ==
           TableSpec{.rows = 9, .dim = 4, .placement = Placement::kDevice, .is_cached = false});
  RELEASED(TablesOptions{{}, DType::kFp32, {}, true} == TablesOptions());
  RELEASED(TablesOptions{{{9, 4}}, DType::kFp8, {5, 15}, false} ==
           TablesOptions{
               .tables = {{9, 4}}, .dtype = DType::kFp8, .fp8 = {5, 15}, .has_weights = false});

  const auto cache_fields = [](const CacheOptions& o) {
    return std::tuple(o.policy, o.sets, o.max_indices, o.counting, o.max_distinct_rows, o.dtype,
                      o.write_back, o.pipeline_depth, o.lookahead, o.max_staging_bytes,
                      o.prefetch_algorithm);
  };
  RELEASED(cache_fields({}) ==
           cache_fields({Policy::kLru, 1, 0, true, 0, std::nullopt, WriteBack::kNever, 0, 8,
                         std::nullopt, PrefetchAlgorithm::kSortFree}));
  RELEASED(cache_fields({Policy::kLfu, 2, 3, false, 4, DType::kFp16, WriteBack::kStochastic, 5, 6,
                         7, PrefetchAlgorithm::kSorted}) ==
           cache_fields({.policy = Policy::kLfu,
                         .sets = 2,
                         .max_indices = 3,
                         .counting = false,
                         .max_distinct_rows = 4,
                         .dtype = DType::kFp16,
                         .write_back = WriteBack::kStochastic,
                         .pipeline_depth = 5,
                         .lookahead = 6,
                         .max_staging_bytes = 7,
                         .prefetch_algorithm = PrefetchAlgorithm::kSorted}));

  const auto optimizer_fields = [](const OptimizerOptions& o) {
    return std::tuple(o.rule, o.learning_rate, o.eps, o.stochastic_rounding, o.seed, o.max_indices);
  };
  RELEASED(optimizer_fields({}) == optimizer_fields({UpdateRule::kSgd, 0.01F, 1e-8F, false, 0, 0}));
  RELEASED(optimizer_fields({UpdateRule::kRowwiseAdagrad, 1, 2, true, 3, 4}) ==
           optimizer_fields({.rule = UpdateRule::kRowwiseAdagrad,
                             .learning_rate = 1,
                             .eps = 2,
                             .stochastic_rounding = true,
                             .seed = 3,
                             .max_indices = 4}));
}

void initialise_figures() {
  const TablesMemory tables = {1, 2, 3};
  RELEASED(tables.device_bytes == 1 && tables.host_bytes == 2 && tables.managed_bytes == 3);
  const CacheMemory cache = {
      .row_bytes = 1, .metadata_bytes = 2, .scratch_bytes = 3, .staging_bytes = 4};
  RELEASED(cache == CacheMemory{1, 2, 3, 4} && cache.total() == 10);
  const Counters named = {.uvm_cache_stats = {.num_calls = 1,
                                              .num_requested_indices = 2,
                                              .num_unique_indices = 3,
                                              .num_unique_misses = 4,
                                              .num_conflict_unique_misses = 5,
                                              .num_conflict_misses = 6},
                          .traffic = {.lookups = 1,
                                      .hits = 2,
                                      .misses = 3,
                                      .pruned = 4,
                                      .out_of_range = 5,
                                      .rows_inserted = 6,
                                      .rows_evicted = 7,
                                      .rows_staged = 8,
                                      .inserts_blocked = 9,
                                      .rows_written_back = 10,
                                      .host_rows_read = 11,
                                      .host_bytes_read = 12,
                                      .host_bytes_written = 13,
                                      .tables = {{.hits = 14, .misses = 15}}}};
  RELEASED(named ==
           Counters{UvmCacheStats{1, 2, 3, 4, 5, 6},
                    Traffic{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, {TableTraffic{14, 15}}}});
}

void use_memory() {
  RELEASED(!why_unavailable(kCpu).has_value());
  RELEASED(Buffer().data() == nullptr && Buffer().size() == 0);
  Buffer first(kCpu, Placement::kManaged, 8);
  const Buffer buffer = std::move(first);
  const std::int32_t seven = 7;
  fill_bytes(kCpu, buffer.data(), std::byte{0}, 8);
  fill_bytes(kCpu, buffer.data(), std::byte{1}, 1, kStream);
  copy_bytes(kCpu, buffer.data() + 4, buffer.data(), 4);
  copy_bytes(kCpu, buffer.data(), &seven, 4, kStream);
  synchronize(kCpu);
  synchronize(kCpu, kStream);
  const std::span<std::int32_t> words = buffer.as<std::int32_t>();
  RELEASED(buffer.size() == 8 && words.size() == 2 && words[0] == 7 && words[1] == 1);

  const IndexSpan narrow(words.data(), words.size());
  RELEASED(narrow.data() == buffer.data() && narrow.size() == 2 && !narrow.is_int64());
  RELEASED(IndexSpan().size() == 0 && made_batch().indices.is_int64());
  const ValueSpan halves(DType::kFp16, buffer.as<std::byte>());
  RELEASED(halves.dtype() == DType::kFp16 && halves.bytes().size() == 8);
  RELEASED(ConstValueSpan().dtype() == DType::kFp32 && ValueSpan().bytes().empty());

  SideStream made(kCpu);
  SideStream side(std::move(made));
  side = SideStream(kCpu);
  std::array<int, 2> calls = {};
  const auto beside = [&](Stream) { calls[0] += 1; };
  const auto ahead = [&](Stream) { calls[1] += 2; };
  side.overlap(beside, ahead);
  side.overlap(beside, ahead, kStream);
  RELEASED(calls == std::array{2, 4});
}

void use_rows() {
  RELEASED(row_bytes(DType::kBf16, 3) == 6 && row_bytes(DType::kInt4, 32) == 32);
  RELEASED(is_refused([] { row_bytes(DType::kInt2, 3); }));
  const Floats values = {0, 0.5, 1, 1.5};
  Floats decoded(4);
  std::vector<std::byte> row(row_bytes(DType::kFp8, 4));
  encode_row(DType::kFp8, values, row);
  decode_row(DType::kFp8, row, decoded);
  RELEASED(decoded == values && row[2] == std::byte{0x38});
  encode_row(DType::kFp8, values, row, {5, 15});
  decode_row(DType::kFp8, row, decoded, {5, 15});
  RELEASED(decoded == values && row[2] == std::byte{0x3c});
}

void use_tables() {
  const Tables tables = made_tables();
  RELEASED(tables.device().threads == 1 && tables.total_dim() == 3);
  RELEASED(Tables::memory_needed(tables.options()).host_bytes >= 260 * sizeof(float));
  RELEASED(Tables(tables).weights(1).data() == tables.weights(1).data());
  Floats output(6);
  tables.lookup(made_batch(), output);
  RELEASED(output == pooled());
  const Floats twos(5, 2);
  const auto [indices, offsets, weights, pooling] = made_batch();
  RELEASED(weights.empty() && pooling == Pooling::kSum);
  tables.lookup(
      {.indices = indices, .offsets = offsets, .weights = twos, .pooling = Pooling::kMean}, output,
      kStream);
  RELEASED(output == Floats{6, 8, 3, 4, 6, 0});
}

void use_cache(Policy policy) {
  const Tables tables = made_tables();
  const Batch batch = made_batch();
  CacheOptions options = {.policy = policy, .max_indices = 5, .lookahead = 2};
  options.sets = sets_for_load_factor(tables.options(), policy, 1.0);
  RELEASED(options.sets * ways_of(policy) == 160);
  RELEASED(announced_ahead(options) == (policy == Policy::kLookahead ? 2 : 0));
  RELEASED(sets_for_bytes(tables.options(), options, 1 << 20) > options.sets);

  Cache made(tables, options);
  Cache cache(std::move(made));
  cache = Cache(tables, options);
  RELEASED(cache.memory() == Cache::memory_needed(kCpu, tables.options(), options));
  std::vector<std::int32_t> slots(5);
  Floats output(6);
  cache.announce(batch);
  cache.announce(batch, kStream);
  cache.prefetch(batch, slots);
  cache.refresh_slots(batch, slots);
  cache.lookup(batch, slots, output);
  RELEASED(output == pooled() && slots[0] >= 0 && slots[0] == slots[2] && slots[4] == -1);
  RELEASED(cache.counters().traffic.tables == std::vector<TableTraffic>{{0, 3}, {0, 1}});
  cache.reset_counters();
  cache.prefetch(batch, slots, kStream);
  cache.refresh_slots(batch, slots, kStream);
  cache.lookup(batch, slots, output, kStream);
  // Two of the rows share a direct-mapped slot.
  RELEASED(cache.counters(kStream).traffic.hits == (policy == Policy::kDirect ? 3 : 4));
  RELEASED(output == pooled());
  cache.reset();
  cache.reset(kStream);
  cache.reset_counters(kStream);
  RELEASED(cache.counters().uvm_cache_stats == UvmCacheStats());
}

void train() {
  const Tables tables = made_tables();
  const Batch batch = made_batch();
  const Floats gradient(6, 1);
  Optimizer made(tables, {.learning_rate = 0.5, .max_indices = 5});
  Optimizer optimizer(std::move(made));
  optimizer.backward(batch, gradient);
  optimizer.backward(batch, gradient, kStream);
  RELEASED(weights_of(tables, 1)[3] == 2 && optimizer.momentum(0).empty());

  Cache cache(tables, {.max_indices = 5, .write_back = WriteBack::kNearest});
  std::vector<std::int32_t> slots(5);
  cache.prefetch(batch, slots);
  optimizer.backward(cache, batch, gradient);
  RELEASED(weights_of(tables, 1)[3] == 2);
  cache.flush();
  RELEASED(weights_of(tables, 1)[3] == 1.5);

  const OptimizerOptions adagrad = {.rule = UpdateRule::kRowwiseAdagrad, .max_indices = 5};
  RELEASED(Optimizer::memory_needed(kCpu, tables.options(), adagrad) >= 160 * sizeof(float));
  optimizer = Optimizer(tables, adagrad);
  optimizer.backward(cache, batch, gradient, kStream);
  cache.flush(kStream);
  RELEASED(optimizer.momentum(0)[1] == 4);
  optimizer.reset();
  optimizer.reset(kStream);
  RELEASED(optimizer.momentum(0)[1] == 0);
}

void select_rows() {
  const Floats source = {1, 2, 0, 3, 4, 0};
  const std::array<std::int32_t, 3> picks = {1, 1, 0};
  Floats picked(6);
  const std::array groups = {SelectGroup{source.data(), picked.data(), 2, 3, 2, 3, 2}};
  const GroupIndexSelect forward(kCpu, DType::kFp32, groups);
  forward.run({picks.data(), picks.size()});
  GroupIndexSelect(forward).run({picks.data(), picks.size()}, kStream);
  RELEASED(picked == Floats{3, 4, 3, 4, 1, 2});

  Floats sums(4);
  const std::array back = {SelectGroup{.source = picked.data(),
                                       .destination = sums.data(),
                                       .source_rows = 3,
                                       .destination_rows = 2,
                                       .columns = 2,
                                       .source_stride = 2,
                                       .destination_stride = 2}};
  const Buffer workspace(kCpu, Placement::kDevice,
                         GroupIndexSelectBackward::workspace_bytes(kCpu, back));
  const GroupIndexSelectBackward backward(kCpu, DType::kFp32, back);
  backward.run({picks.data(), picks.size()}, workspace.as<std::byte>());
  backward.run({picks.data(), picks.size()}, workspace.as<std::byte>(), kStream);
  RELEASED(sums == Floats{1, 2, 6, 8});
}

int run() {
  initialise_options();
  initialise_figures();
  use_memory();
  use_rows();
  use_tables();
  for (const Policy policy :
       {Policy::kDirect, Policy::kLru, Policy::kLfu, Policy::kAdaptive, Policy::kLookahead}) {
    use_cache(policy);
  }
  train();
  select_rows();
  if (failures == 0) std::puts("[       OK ] ReleasedProgram");  // As scripts/test counts.
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace released_program

int main() { return released_program::run(); }  // NOLINT(bugprone-exception-escape)
