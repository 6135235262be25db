#include "base/json.h"

#include "bench/results/counter_names.h"
#include "bench/results/exporters.h"

namespace embcache::bench {
namespace {

Json json_of(const Timing& timing) {
  return {{"median", timing.median()}, {"samples", timing.samples}};
}

Json json_of(const MemoryNeed& memory) {
  Json json = {{"host_bytes", memory.host_bytes}};
  if (memory.device_bytes > 0) json["device_bytes"] = memory.device_bytes;
  if (memory.managed_bytes > 0) json["managed_bytes"] = memory.managed_bytes;
  if (memory.cache) {
    json["cache"] = {{"row_bytes", memory.cache->row_bytes},
                     {"metadata_bytes", memory.cache->metadata_bytes},
                     {"scratch_bytes", memory.cache->scratch_bytes},
                     {"staging_bytes", memory.cache->staging_bytes}};
  }
  return json;
}

void add_counters(const Counters& counters, Json& json) {
  for (const auto& [name, member] : kUvmCacheStats) {
    json["uvm_cache_stats"][name] = counters.uvm_cache_stats.*member;
  }
  for (const auto& [name, member] : kTraffic) json["traffic"][name] = counters.traffic.*member;
  if (const auto rate = hit_rate(counters.traffic)) json["hit_rate"] = *rate;
  for (const TableTraffic& table : counters.traffic.tables) {
    json["tables"].push_back({{"hits", table.hits}, {"misses", table.misses}});
  }
}

Json json_of(const Result& result) {
  Json json = {{"name", result.name}, {"backend", result.backend}};
  if (result.verified) json["verified"] = *result.verified;
  if (!result.error.empty()) json["error"] = result.error;
  json["config"] = embcache::json_of(result.config.fields());
  if (result.effective_load_factor) json["effective_load_factor"] = *result.effective_load_factor;
  if (const auto& workload = result.workload) {
    json["workload"] = {
        {"hash", workload->hash}, {"batches", workload->batches}, {"indices", workload->indices}};
  }
  json["memory"] = json_of(result.memory);
  if (result.time) json["time_us"] = json_of(*result.time);
  if (result.serial_time) json["serial_time_us"] = json_of(*result.serial_time);
  if (const auto& quality = result.quality) {
    Json part;
    if (quality->noise) part["noise"] = *quality->noise;
    if (quality->meets_noise_target) part["meets_noise_target"] = *quality->meets_noise_target;
    if (quality->sm_clock_mhz) part["sm_clock_mhz"] = *quality->sm_clock_mhz;
    for (const auto& [name, time] : quality->yardstick_us) part["yardstick_us"][name] = time;
    if (!quality->throttling.empty()) part["throttling"] = quality->throttling;
    if (!part.is_null()) json["quality"] = part;
  }
  if (result.prefetch_hidden) json["prefetch_hidden"] = *result.prefetch_hidden;
  for (const Stage& stage : result.stages) json["stage_time_us"][stage.name] = json_of(stage.time);
  for (const Bandwidth& bandwidth : result.bandwidths) {
    json["bandwidth"][bandwidth.name] = {{"bytes_per_batch", bandwidth.bytes_per_batch},
                                         {"gb_per_s", bandwidth.gb_per_s},
                                         {"ceiling", bandwidth.ceiling},
                                         {"ceiling_gb_per_s", bandwidth.ceiling_gb_per_s}};
  }
  if (result.lookups_per_second) json["lookups_per_second"] = *result.lookups_per_second;
  if (result.counters) add_counters(*result.counters, json);
  if (!result.trace.empty()) json["trace"] = result.trace;
  if (const auto& tracing = result.tracing) {
    json["tracing"] = {{"overhead", tracing->overhead},
                       {"lost_records", tracing->lost_records},
                       {"missing_kernels", tracing->missing_kernels},
                       {"hash", tracing->hash}};
  }
  return json;
}

Json json_of(const Context& context) {
  Json json = {{"version", context.version},
               {"git_commit", context.git_commit},
               {"date", context.date},
               {"cpu", context.cpu},
               {"cpu_vectors", context.cpu_vectors},
               {"gpu", context.gpu ? Json(*context.gpu) : Json()}};
  json.update(embcache::json_of(context.details));
  return json;
}

}  // namespace

void write_json(const Report& report, std::ostream& out) {
  Json json = {{"schema_version", kResultSchemaVersion}, {"context", json_of(report.context)}};
  if (const auto& sweep = report.sweep) {
    json["sweep"] = {{"id", sweep->id},
                     {"shard", sweep->shard},
                     {"shards", sweep->shards},
                     {"pending", sweep->pending}};
  }
  json["results"] = Json::array();
  for (const Result& result : report.results) json["results"].push_back(json_of(result));
  out << text_of(json, 2) << '\n';
}

}  // namespace embcache::bench
