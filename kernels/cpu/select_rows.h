// The vector loops of group-index-select, over some destination rows of one group.
#pragma once

#include <cstdint>

#include "embcache/detail/parallel.h"
#include "kernels/views.h"

namespace embcache::detail::cpu {

// Destination row r sums the source rows sources[starts[r] .. starts[r + 1]).
struct Segments {
  const std::int32_t* starts;
  const std::int32_t* sources;
};

// With `may_stream`, the caller must fence the streaming stores.
void gather_rows(const SelectGroupView& group, const IndexView& indices, const Range& rows,
                 bool may_stream);
void sum_into_rows(const SelectGroupView& group, DType dtype, const Segments& segments,
                   const Range& rows, bool may_stream);

}  // namespace embcache::detail::cpu
