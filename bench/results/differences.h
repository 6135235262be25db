// Whether two results can be set side by side, and if not, why.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/results/result.h"

namespace embcache::bench {

// Each is a list of "name (a against b)", empty if the two agree.
std::vector<std::string> hardware_differences(const Context& a, const Context& b, bool uses_gpu);
std::vector<std::string> build_differences(const Context& a, const Context& b);

// What else the contexts record, such as the driver.
std::vector<std::string> other_differences(const Context& a, const Context& b);

// Among the fields that `counts`. It is told whether both have the field.
std::vector<std::string> field_differences(
    const Fields& a, const Fields& b,
    const std::function<bool(std::string_view name, bool is_in_both)>& counts);

}  // namespace embcache::bench
