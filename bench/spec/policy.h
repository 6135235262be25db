// The library's table of policies, by name.
#pragma once

#include <embcache/cache.h>

#include <functional>
#include <string>
#include <vector>

#include "bench/spec/names.h"
#include "embcache/detail/policies.h"

namespace embcache::bench {

using detail::info_of;
using detail::PolicyInfo;

inline constexpr NameTable kPolicies = {detail::kPolicyTable};

// The names of those for which `has` is true, for help and messages.
template <typename Predicate>
std::vector<std::string> policies_with(Predicate has) {
  std::vector<std::string> names;
  for (const PolicyInfo& policy : kPolicies.entries) {
    if (std::invoke(has, policy)) names.emplace_back(policy.name);
  }
  return names;
}

}  // namespace embcache::bench
