#pragma once

#include <embcache/device.h>

#include <cstdint>

namespace embcache::detail::cpu {

int thread_count(const Device& device);

// From now on, the calling thread runs its tasks itself. A second team would fight the first for
// the cores.
void run_tasks_alone();

// Sees the threads that work for the calling thread, for as long as it lives.
class TeamObserver {
 public:
  TeamObserver();
  TeamObserver(const TeamObserver&) = delete;
  TeamObserver& operator=(const TeamObserver&) = delete;
  virtual ~TeamObserver();

  // On the calling thread, before the others start.
  virtual void fork() noexcept = 0;
  // On each of the others, numbered from 1.
  virtual void enter(int worker) noexcept = 0;
  virtual void leave(int worker) noexcept = 0;
};

void run_tasks(int threads, std::int64_t tasks, void (*run)(const void* body, std::int64_t task),
               const void* body);

// Calls body(task) for each task in [0, tasks), in any order, and waits. `body` must not throw.
template <typename Body>
void parallel_for(int threads, std::int64_t tasks, const Body& body) {
  run_tasks(
      threads, tasks,
      [](const void* erased, std::int64_t task) { (*static_cast<const Body*>(erased))(task); },
      &body);
}

struct Range {
  std::int64_t begin;
  std::int64_t end;
};

// One of `parts` nearly equal pieces of [0, total).
inline Range piece_of(std::int64_t total, std::int64_t parts, std::int64_t part) {
  const auto edge = [&](std::int64_t i) {
    return static_cast<std::int64_t>(static_cast<__int128>(total) * i / parts);
  };
  return {edge(part), edge(part + 1)};
}

// How many tasks to cut `bytes` of memory traffic into: a few per thread, so that a slow thread
// does not hold up the rest, and only one where waking the threads would cost more than it saves.
std::int64_t tasks_for_bytes(int threads, std::int64_t bytes);

}  // namespace embcache::detail::cpu
