#include "bench/nightly/history/listing.h"

#include "base/json.h"
#include "base/text.h"
#include "bench/results/aligned.h"
#include "profiling/analysis/text.h"

namespace embcache::bench {

void write_runs_table(std::span<const ListedRun> runs, std::ostream& out) {
  std::vector<Cells> rows;
  for (const auto& [id, context, results, failures] : runs) {
    const char* dirty = context.git_commit.ends_with("-dirty") ? "-dirty" : "";
    rows.push_back({{"run", std::to_string(id)},
                    {"date", context.date},
                    {"commit", printable(context.git_commit.substr(0, 12)) + dirty},
                    {"processor", printable(context.gpu.value_or(context.cpu))},
                    {"results", std::to_string(results)},
                    {"failed", std::to_string(failures)}});
  }
  if (!rows.empty()) write_aligned(std::move(rows), out);
}

void write_runs_json(std::span<const ListedRun> runs, std::ostream& out) {
  Json json = {{"schema_version", kResultSchemaVersion}, {"runs", Json::array()}};
  for (const auto& [id, context, results, failures] : runs) {
    json["runs"].push_back({{"id", id},
                            {"date", context.date},
                            {"git_commit", context.git_commit},
                            {"cpu", context.cpu},
                            {"gpu", context.gpu ? Json(*context.gpu) : Json()},
                            {"results", results},
                            {"failed", failures}});
  }
  out << text_of(json, 2) << '\n';
}

}  // namespace embcache::bench
