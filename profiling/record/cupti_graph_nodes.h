#pragma once

#include <cupti_callbacks.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace embcache::profiling {

using NodeOperations = std::map<std::uint64_t, std::string>;

// Remembers which operation was open when each node of a graph was captured. A replay's records
// name only the node, and an executable graph's nodes are clones of the captured ones, so both are
// kept.
class GraphNodes {
 public:
  // A CUpti_CallbackFunc, for the two callbacks below and with a GraphNodes as its data.
  static void CUPTIAPI on_callback(void* nodes, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                   const void* data) noexcept;
  static constexpr CUpti_CallbackId kCallbacks[] = {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                                                    CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED};

  // They are kept for further traces, until the next capture. So a long sweep holds one graph's.
  NodeOperations for_trace();

 private:
  void add(CUpti_CallbackId id, const CUpti_GraphData& data);

  std::mutex mutex_;
  NodeOperations operations_;
  bool has_been_traced_ = false;
};

}  // namespace embcache::profiling
