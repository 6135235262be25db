#include "profiling/record/cupti_graph_nodes.h"

#include <cupti_activity.h>

#include <new>
#include <utility>

#include "profiling/record/scope.h"

namespace embcache::profiling {

void GraphNodes::on_callback(void* nodes, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void* data) noexcept {
  if (domain != CUPTI_CB_DOMAIN_RESOURCE) return;
  const void* descriptor = static_cast<const CUpti_ResourceData*>(data)->resourceDescriptor;
  try {
    if (descriptor != nullptr)
      static_cast<GraphNodes*>(nodes)->add(id, *static_cast<const CUpti_GraphData*>(descriptor));
  } catch (const std::bad_alloc&) {
    // The node's work then goes to the operation that replays the graph.
  }
}

void GraphNodes::add(CUpti_CallbackId id, const CUpti_GraphData& data) {
  const bool is_clone = id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED;
  std::uint64_t node = 0;
  std::uint64_t original = 0;
  if (cuptiGetGraphNodeId(data.node, &node) != CUPTI_SUCCESS) return;
  if (is_clone && cuptiGetGraphNodeId(data.originalNode, &original) != CUPTI_SUCCESS) return;

  const std::lock_guard lock(mutex_);
  if (is_clone) {
    if (const auto known = operations_.find(original); known != operations_.end())
      operations_[node] = known->second;
  } else if (const char* operation = Scope::current_operation()) {
    if (std::exchange(has_been_traced_, false)) operations_.clear();
    operations_[node] = operation;
  }
}

NodeOperations GraphNodes::for_trace() {
  const std::lock_guard lock(mutex_);
  has_been_traced_ = true;
  return operations_;
}

}  // namespace embcache::profiling
