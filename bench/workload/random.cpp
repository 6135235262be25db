#include "bench/workload/random.h"

#include <algorithm>
#include <cmath>

namespace embcache::bench {

Zipf::Zipf(std::int64_t size, double alpha)
    : size_(static_cast<double>(size)),
      alpha_(alpha),
      first_area_(area_to(1.5) - 1),
      last_area_(area_to(size_ + 0.5)),
      always_accepted_(2 - inverse_area(area_to(2.5) - std::pow(2, -alpha))) {}

// From 1 to x. expm1 and log1p keep it accurate as alpha nears 1.
double Zipf::area_to(double x) const {
  const double exponent = 1 - alpha_;
  return exponent == 0 ? std::log(x) : std::expm1(exponent * std::log(x)) / exponent;
}

double Zipf::inverse_area(double area) const {
  const double exponent = 1 - alpha_;
  return std::exp(exponent == 0 ? area : std::log1p(std::max(exponent * area, -1.0)) / exponent);
}

std::int64_t Zipf::operator()(Random& random) const {
  while (true) {
    const double area = first_area_ + random.unit() * (last_area_ - first_area_);
    const double x = inverse_area(area);
    const double rank = std::clamp(std::floor(x + 0.5), 1.0, size_);
    if (rank - x <= always_accepted_ || area >= area_to(rank + 0.5) - std::pow(rank, -alpha_)) {
      return static_cast<std::int64_t>(rank) - 1;
    }
  }
}

}  // namespace embcache::bench
