#include "numerics/special.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace featureflow {
namespace {

constexpr double root_half = std::numbers::sqrt2 / 2;
constexpr double density_at_zero = std::numbers::inv_sqrtpi * root_half;
/// Below this Phi nears underflow, and a short continued fraction is exact to rounding.
constexpr double far_tail = -20;

/// phi(t) / Phi(-t) - t, by Laplace's continued fraction.
double mills_excess(double t) {
  double excess = 0;
  for (int k = 10; k >= 1; --k) excess = k / (t + excess);
  return excess;
}

}  // namespace

double log_ndtr(double z) {
  if (z > 0) return std::log1p(-0.5 * std::erfc(z * root_half));
  if (z > far_tail) return std::log(0.5 * std::erfc(-z * root_half));
  return -0.5 * z * z - std::log((mills_excess(-z) - z) / density_at_zero);
}

LogNdtrSlopes log_ndtr_slopes(double z) {
  if (z > 40) return {0, 0};
  if (z > far_tail) {
    const double slope = 2 * density_at_zero * std::exp(-0.5 * z * z) / std::erfc(-z * root_half);
    return {slope, slope * (z + slope)};
  }
  const double excess = mills_excess(-z);
  return {excess - z, (excess - z) * excess};
}

double polygamma(int order, double x) {
  if (order < 0 || order > 20 || !(x > -1000) || (x <= 0 && x == std::floor(x))) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  // The Hurwitz zeta function at s = order + 1: sum its first terms, then use Euler-Maclaurin.
  const double s = order + 1;
  double sum = 0;
  while (x < 12 + 2 * order) {
    sum += order == 0 ? 1 / x : std::pow(x, -s);
    x += 1;
  }
  double power = std::pow(x, -s);
  sum += (order == 0 ? -std::log(x) : power * x / order) + power / 2;
  constexpr std::array bernoulli{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                 5.0 / 66, -691.0 / 2730, 7.0 / 6};
  power *= s / (2 * x);
  double k = 2;
  for (const double number : bernoulli) {
    sum += number * power;
    power *= (s + k - 1) * (s + k) / ((k + 1) * (k + 2) * x * x);
    k += 2;
  }
  return (order % 2 == 0 ? -1 : 1) * std::tgamma(s) * sum;
}

}  // namespace featureflow
