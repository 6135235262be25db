#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "bench/cli/run_options.h"
#include "bench/suites/suite.h"

namespace embcache::bench {

// Says "embcache: <text>" on `log`, once for each text, since a line may be planned again.
Warn warn_on(std::ostream& log);

// Takes jobs, of one suite or of several, through one back end and into one report.
class Runner {
 public:
  // Chooses the back end. Results go to `out` and progress to `log`.
  Runner(RunOptions options, std::ostream& out, std::ostream& log);

  // A job that does not fit in memory comes back with an error.
  std::vector<Job> plan(const Suite& suite, const Arguments& arguments) const;

  // Measures every job and then traces them, unless the run is dry. The results of a `part` are
  // saved as they come.
  Report run(std::vector<Job> jobs, std::optional<SweepPart> part = {});

  // Writes the JSON and the tables. `epilogue` follows the tables. False if any job failed.
  bool publish(const Report& report, const std::string& epilogue = "") const;

  // For what people read: `out`, unless the JSON has it.
  std::ostream& text() const { return options_.json == "-" ? log_ : out_; }

 private:
  RunOptions options_;
  std::ostream& out_;
  std::ostream& log_;
  Run run_;
};

}  // namespace embcache::bench
