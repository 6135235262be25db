#pragma once

namespace embcache::detail::cpu {

// The same value, but one that the compiler knows nothing of. It then cannot turn a selection back
// into a branch, nor hoist and spill the addresses that follow from a pointer.
template <typename T>
[[gnu::always_inline]] inline T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

}  // namespace embcache::detail::cpu
