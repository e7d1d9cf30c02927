#include <hwy/targets.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "numerics/random.hpp"
#include "numerics/special.hpp"
#include "numerics/vector_math.hpp"
#include "support/catch.hpp"

using namespace featureflow;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Vector arguments() {
  Vector x{0,   -0.0,  1,      -1,     infinity, -infinity, std::nan(""), 700,   -700,
           706, 709.7, 709.79, -707.9, 1e308,    -1e308,    1e-310,       1e-17, -1e-17};
  Random random(1, Purpose::simulation);
  for (int i = 0; i < 3001; ++i) {
    x.insert(x.end(), {random.normal(), 300 * random.normal(), std::exp(150 * random.normal())});
  }
  return x;
}

/// The arguments at which `fast` is not within its tolerance of `plain`.
Vector faults(void (*fast)(std::span<const double>, std::span<double>),
              long double (*plain)(long double)) {
  const Vector x = arguments();
  Vector found = x, wrong;
  fast(found, found);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto expected = static_cast<double>(plain(x[i]));
    const bool same = found[i] == expected || (std::isnan(found[i]) && std::isnan(expected));
    const bool near = std::isfinite(expected) &&
                      std::abs(found[i] - expected) <= 1e-15 * std::abs(expected) + 1e-307;
    double alone = 0;
    fast({&x[i], 1}, {&alone, 1});
    if (!(same || near) || (alone != found[i] && !std::isnan(alone))) wrong.push_back(x[i]);
  }
  return wrong;
}

}  // namespace

TEST_CASE("vector functions agree with libm on every instruction set") {
  using Long = long double;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    INFO(hwy::TargetName(target));
    CHECK(faults(vector_exp, [](Long x) { return std::exp(x); }) == Vector());
    CHECK(faults(vector_log, [](Long x) { return std::log(x); }) == Vector());
    CHECK(faults(vector_log1p, [](Long x) { return std::log1p(x); }) == Vector());
    CHECK(faults(vector_sigmoid, [](Long x) { return 1 / (1 + std::exp(-x)); }) == Vector());
    CHECK(faults(vector_softplus, [](Long x) { return x > 99 ? x : std::log1p(std::exp(x)); }) ==
          Vector());
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_CASE("log Phi and its slopes hold in both tails") {
  // Extended precision reaches far beyond the point where the continued fraction takes over.
  for (int step = -400; step <= 140; ++step) {
    const long double z = step / 4.0L, root2 = std::numbers::sqrt2_v<long double>;
    const long double below = std::erfc(-z / root2) / 2, above = std::erfc(z / root2) / 2;
    const long double slope =
        std::exp(-z * z / 2) * std::numbers::inv_sqrtpi_v<long double> / root2 / below;
    const auto x = static_cast<double>(z);
    CAPTURE(x);
    CHECK(std::abs(log_ndtr(x) / (z > 0 ? std::log1p(-above) : std::log(below)) - 1) < 1e-12);
    CHECK(std::abs(log_ndtr_slopes(x).slope / slope - 1) < 1e-12);
    CHECK(std::abs(log_ndtr_slopes(x).curvature / (slope * (z + slope)) - 1) < 1e-9);
  }
  CHECK(log_ndtr_slopes(-1e12).curvature == Approx(1));
  CHECK(log_ndtr(-infinity) == -infinity);
  CHECK(log_ndtr(infinity) == 0);
  CHECK(std::isnan(log_ndtr(std::nan(""))));
}

TEST_CASE("polygamma has its known values") {
  using std::numbers::egamma, std::numbers::ln2, std::numbers::pi;
  CHECK(std::abs(polygamma(0, 1) + egamma) < 1e-14);
  CHECK(std::abs(polygamma(0, -0.5) - (2 - egamma - 2 * ln2)) < 1e-14);
  CHECK(std::abs(polygamma(1, 0.5) - pi * pi / 2) < 1e-14);
  CHECK(std::abs(polygamma(3, 1) - std::pow(pi, 4) / 15) < 1e-13);
  CHECK(std::isnan(polygamma(0, -2)));
}
