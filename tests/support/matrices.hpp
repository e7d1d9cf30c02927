#pragma once

#include <algorithm>
#include <cmath>

#include "featureflow/domain.hpp"
#include "numerics/random.hpp"

namespace featureflow {

/// The largest difference, over the largest entry of `exact`; infinite if any is NaN.
inline double relative_error(ConstView found, ConstView exact) {
  double error = 0, size = 1e-300;
  for (std::size_t i = 0; i < exact.rows(); ++i) {
    for (std::size_t j = 0; j < exact.cols(); ++j) {
      if (std::isnan(found(i, j) - exact(i, j))) return INFINITY;
      error = std::max(error, std::abs(found(i, j) - exact(i, j)));
      size = std::max(size, std::abs(exact(i, j)));
    }
  }
  return error / size;
}

inline Matrix lower_part(Matrix a) {
  for (std::size_t i = 0; i < a.rows(); ++i) std::ranges::fill(a.row(i).subspan(i + 1), 0);
  return a;
}

/// Seeded points in a domain's box.
inline Matrix uniform_points(const Domain& domain, std::size_t count, std::uint64_t seed) {
  Matrix points(count, domain.dimensions());
  Random random(seed, Purpose::simulation);
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t a = 0; a < points.cols(); ++a) {
      const Vector& nodes = domain.axes()[a].nodes;
      points(i, a) = std::lerp(nodes.front(), nodes.back(), random.uniform());
    }
  }
  return points;
}

}  // namespace featureflow
