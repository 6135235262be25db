// A trace as a plain value. Recorders make one and the writer reads one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/value.h"

namespace embcache::profiling {

// A host thread is (process id, thread id), and a stream is (device ordinal, stream id).
struct Row {
  std::int64_t pid = 0;
  std::int64_t tid = 0;

  auto operator<=>(const Row&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

struct Point {
  Row row;
  std::int64_t time_ns = 0;  // Since the Unix epoch.
};

struct Event {
  std::string category;
  std::string name;
  Point start;
  std::int64_t duration_ns = 0;
  Fields args;
};

// From an API call to the device work that it caused.
struct Flow {
  std::int64_t id = 0;
  Point from;
  std::vector<Point> to;
};

struct Process {
  std::int64_t pid = 0;
  std::string label;
  std::int64_t sort_index = 0;
};

// A queue of work, which a trace shows as one labelled track. Its events' row is (device, id).
struct Resource {
  enum class Kind { kHostThread, kCudaStream, kSyclQueue, kOther };

  std::int64_t device = 0;  // The process, for a host thread.
  std::int64_t id = 0;
  Kind kind = Kind::kOther;
  std::string name;

  Row row() const { return {device, id}; }
};

// One moment of a counter track. A track may have several series.
struct Sample {
  std::string track;
  Point at;
  Fields values;
};

struct Trace {
  std::string name;
  Fields config;
  Fields metadata;
  std::vector<Fields> devices;
  std::vector<Fields> bandwidths;  // What an analysis needs to know of the bytes moved.
  std::vector<Process> processes;
  std::vector<Resource> resources;  // In the order of their tracks.
  std::vector<Event> events;
  std::vector<Flow> flows;
  std::vector<Sample> samples;
  std::int64_t lost_records = 0;  // Device activity that happened and is not here.
};

}  // namespace embcache::profiling
