#pragma once

#include <embcache/types.h>

#include <functional>
#include <memory>
#include <vector>

#include "bench/spec/requests.h"
#include "bench/workload/request_log.h"

namespace embcache::python {

// Throws to end the work that calls it. Any thread may call it.
using Poll = std::function<void()>;

// Takes batches once, and keeps them on disk as a log that can be read any number of times.
class BatchSpool {
 public:
  // Goes by the num_tables, id_map and table_rows of `requests`.
  explicit BatchSpool(const bench::RequestSpec& requests);
  BatchSpool(BatchSpool&&) noexcept;
  BatchSpool& operator=(BatchSpool&&) noexcept;
  ~BatchSpool();

  // In host memory. `is_unsigned` says of each table whether its 64-bit ids are.
  void add(const Batch& batch, const std::vector<bool>& is_unsigned);

  // Leaves the spool empty. The log polls before it reads each batch.
  bench::RequestLog take_log(Poll poll);

 private:
  class Store;
  Store& store() const;

  std::unique_ptr<Store> store_;
};

}  // namespace embcache::python
