#include "bench/nightly/compare/baseline.h"

#include <map>
#include <set>

#include "bench/results/differences.h"

namespace embcache::bench::compare {

Report next_baseline(const ReportFile& before, const ReportFile& after,
                     const Comparison& comparison, const std::filesystem::path& path) {
  std::set<std::string> in_doubt;
  for (const Finding& finding : comparison.findings) {
    if (finding.verdict == Verdict::kInconclusive && finding.time->may_be_slower)
      in_doubt.insert(finding.name);
  }
  const Context& context = after.report.context;
  std::map<std::string, const Result*> usable;
  if (hardware_differences(before.report.context, context, context.gpu.has_value()).empty()) {
    for (const Result& result : before.report.results) {
      if (result.error.empty()) usable[result.name] = &result;
    }
  }

  Report baseline = {context};
  for (const Result& result : after.report.results) {
    const bool keeps_old =
        usable.contains(result.name) && (!result.error.empty() || in_doubt.contains(result.name));
    Result& kept = baseline.results.emplace_back(keeps_old ? *usable[result.name] : result);
    if (const auto trace = find_trace(kept, keeps_old ? before.path : after.path)) {
      kept.trace = std::filesystem::proximate(*trace, std::filesystem::absolute(path).parent_path())
                       .string();
    }
  }
  return baseline;
}

}  // namespace embcache::bench::compare
