#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "profiling/record/trace.h"

namespace embcache::profiling {

// From the device events alone: a process for each GPU, a resource for each stream, labelled with
// the work that ran on it, and the ranges that show each event under its annotation and, in a graph
// replay, under the operation that was captured.
void add_device_tracks(Trace& trace);

// Where each annotation's work begins. If the trace has device work, that is on the device, since
// the host runs ahead; an annotation with none is then left out.
std::map<std::string, Point> annotation_starts(const Trace& trace);

}  // namespace embcache::profiling
