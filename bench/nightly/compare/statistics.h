#pragma once

#include <span>
#include <vector>

namespace embcache::bench {

// Two-sided. Exact, ties included, up to 50 samples in all, and from the normal curve above that.
double mann_whitney_p(std::span<const double> a, std::span<const double> b);

// Each p-value's q-value: the lowest false discovery rate at which it counts.
std::vector<double> benjamini_hochberg(std::span<const double> p_values);

}  // namespace embcache::bench
