#pragma once

namespace simt {

// False makes open_cupti() throw, as it does where another profiler holds CUPTI.
void set_tracer_available(bool is_available);

}  // namespace simt
