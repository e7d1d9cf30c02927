#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "basis/laplacian/eigenbasis.hpp"
#include "featureflow/error.hpp"
#include "numerics/blas.hpp"
#include "numerics/random.hpp"
#include "support/catch.hpp"

// What the tests of the eigensolve and of the basis share.
namespace featureflow::masks {

using std::numbers::pi;
using Point = std::span<const double>;
inline constexpr Boundary dirichlet = Boundary::dirichlet, neumann = Boundary::neumann;

inline Domain masked(const std::vector<Axis>& axes, const std::function<bool(Point)>& inside) {
  const Domain box(axes);
  std::vector<std::uint8_t> mask(box.size());
  Vector point(axes.size());
  for (std::size_t node = 0; node < mask.size(); ++node) {
    box.coordinates(node, point);
    mask[node] = inside(point) ? 1 : 0;
  }
  return Domain(axes, mask);
}

inline std::vector<Axis> square(std::size_t points) {
  return {Axis::uniform("x", -1.1, 1.1, points), Axis::uniform("y", -1.1, 1.1, points)};
}

inline bool in_disc(Point p) {
  return std::hypot(p[0], p[1]) < 1;
}

inline EigenbasisPointer solve(const Domain& domain, const EigenRequest& request,
                               const Communicator& comm = Communicator::self()) {
  Reporter silent;
  return solve_eigenbasis(comm, domain, request, silent);
}

inline BasisPointer all_modes(const Domain& domain, const EigenbasisPointer& eigenbasis) {
  return laplacian_basis(domain, eigenbasis, {.features = eigenvalues(*eigenbasis).size()});
}

inline Matrix evaluate(const Basis& basis, ConstView points, Probe probe = {}) {
  Matrix values(points.rows(), basis.size());
  basis.evaluate(points, probe, values);
  return values;
}

inline Matrix at(const Basis& basis, const Vector& point, Probe probe = {}) {
  return evaluate(basis, Matrix(1, point.size(), point), probe);
}

inline double distance(const Matrix& a, const Matrix& b) {
  REQUIRE(a.flat().size() == b.flat().size());
  double worst = 0;
  for (std::size_t i = 0; i < a.flat().size(); ++i) {
    const double difference = std::abs(a.flat()[i] - b.flat()[i]);
    worst = std::isnan(difference) ? HUGE_VAL : std::max(worst, difference);
  }
  return worst;
}

inline double largest(const Matrix& a) {
  return distance(a, Matrix(a.rows(), a.cols()));
}

inline Matrix random_points(const Domain& domain, std::size_t count) {
  Random random(3, Purpose::simulation);
  Matrix points(count, domain.dimensions());
  for (std::size_t i = 0; i < count; i += domain.contains(points.row(i)) ? 1 : 0) {
    for (std::size_t a = 0; a < domain.dimensions(); ++a) {
      const Vector& nodes = domain.axes()[a].nodes;
      points(i, a) = std::lerp(nodes.front(), nodes.back(), random.uniform());
    }
  }
  return points;
}

inline Vector box_spectrum(const Vector& sides, Boundary boundary) {
  Vector spectrum{0};
  for (const double side : sides) {
    Vector wider;
    for (int n = boundary == neumann ? 0 : 1; n < 40; ++n) {
      for (const double value : spectrum) wider.push_back(value + std::pow(n * pi / side, 2));
    }
    spectrum = wider;
  }
  return spectrum;
}

}  // namespace featureflow::masks
