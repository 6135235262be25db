#pragma once

#include <embcache/group_index_select.h>

#include <cstddef>
#include <functional>
#include <vector>

namespace embcache::python {

// One select, or its gradient, over arrays that are only borrowed. Groups whose indices lie back to
// back in memory share a launch.
struct SelectCall {
  // Gives that many bytes of device memory, which last until the call's work is done.
  using Allocate = std::function<std::byte*(std::size_t bytes)>;

  // Throws std::out_of_range for an index outside its group's source. Waits for a GPU.
  void check() const;

  void forward() const;
  void backward(const Allocate& allocate) const;

  Device device;
  DType dtype = DType::kFp32;
  std::vector<SelectGroup> groups;
  std::vector<IndexSpan> indices;  // For each group, and all of one type.
  Stream stream = nullptr;
};

}  // namespace embcache::python
