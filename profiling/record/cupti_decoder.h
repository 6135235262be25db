#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "profiling/record/cupti_graph_nodes.h"
#include "profiling/record/trace.h"

namespace embcache::profiling {

// Turns CUPTI's activity buffers into Kineto's events. Needs libcupti, but no GPU.
class CuptiDecoder {
 public:
  // `unified_memory_device` is the one that the unified-memory counters were set up for.
  CuptiDecoder(std::vector<Fields> devices, NodeOperations node_operations,
               int unified_memory_device)
      : devices_(std::move(devices)),
        node_operations_(std::move(node_operations)),
        unified_memory_device_(unified_memory_device) {}

  void decode(std::span<std::uint8_t> buffer);

  // A kernel's record can come before its launch's, so the two are joined only here, once.
  void finish(Trace& trace);

 private:
  struct Record {
    std::uint32_t correlation;
    Event event;
  };

  template <typename Activity>
  void add_device_work(const Activity& activity, Event event);

  std::vector<Fields> devices_;
  NodeOperations node_operations_;
  int unified_memory_device_;
  std::vector<Event> unified_memory_;
  std::vector<Record> calls_;
  std::vector<Record> device_work_;
  std::map<std::uint32_t, std::int64_t> external_ids_;
  std::int64_t lost_ = 0;
};

}  // namespace embcache::profiling
