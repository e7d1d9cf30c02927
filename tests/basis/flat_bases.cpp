#include <cmath>
#include <numbers>

#include "basis/decoder.hpp"
#include "basis/dense.hpp"
#include "basis/design_memo.hpp"
#include "basis/field.hpp"
#include "basis/fourier.hpp"
#include "basis/sine.hpp"
#include "numerics/blas.hpp"
#include "prior/kernels.hpp"
#include "support/catch.hpp"
#include "support/matrices.hpp"

using namespace featureflow;

namespace {

const Domain plane({Axis::uniform("x", 0, 2, 21), Axis::uniform("y", -1, 0, 15)});
const Domain sea({Axis::uniform("lat", 40, 50, 11), Axis::uniform("lon", 170, 190, 11)});

Prior prior_on_plane(Kernel kernel) {
  return {kernel, {{0.5, "x"}, {0.3, "y"}}, 1.7};
}

BasisPointer sines_on_plane(std::size_t features) {
  return sine_basis(plane, {features, {0.5, 0.3, 1}, {1.5, 0.9, 0}});
}

Matrix features_at(const Basis& basis, ConstView points, Probe probe = {}) {
  Matrix out(points.rows(), basis.size());
  basis.evaluate(points, probe, out);
  return out;
}

double covariance_error(const Basis& basis, const Prior& prior, const Matrix& points) {
  Matrix root = transpose(features_at(basis, points));
  scale_rows(root, basis.scale(prior));
  Matrix implied(points.rows(), points.rows()), exact = implied;
  multiply(root, Op::transposed, root, Op::plain, implied);
  for (std::size_t i = 0; i < points.rows(); ++i) {
    for (std::size_t j = 0; j < points.rows(); ++j) {
      const double r =
          std::hypot((points(i, 0) - points(j, 0)) / 0.5, (points(i, 1) - points(j, 1)) / 0.3);
      const double a = std::sqrt(3.0) * r, b = std::sqrt(5.0) * r;
      const std::array forms{std::exp(-r * r / 2), std::exp(-r), (1 + a) * std::exp(-a),
                             (1 + b + b * b / 3) * std::exp(-b)};
      exact(i, j) = prior.variance * forms.at(static_cast<std::size_t>(prior.kernel));
    }
  }
  return relative_error(implied, exact);
}

// The difference of `probe` between the points moved by +step and -step along an axis.
Matrix difference(const Basis& basis, Matrix points, Probe probe, std::size_t axis, double step) {
  for (std::size_t i = 0; i < points.rows(); ++i) points(i, axis) += step;
  Matrix result = features_at(basis, points, probe);
  for (std::size_t i = 0; i < points.rows(); ++i) points(i, axis) -= 2 * step;
  add(features_at(basis, points, probe), result, -1);
  for (double& value : result.flat()) value /= 2 * step;
  return result;
}

}  // namespace

TEST_CASE("each basis reproduces its kernel") {
  const Matrix points = uniform_points(plane, 30, 1);
  const Prior rbf = prior_on_plane(Kernel::rbf);
  CHECK(covariance_error(*sines_on_plane(400), rbf, points) < 1e-6);
  CHECK(covariance_error(*dense_basis(plane, rbf), rbf, points) < 1e-6);
  const Matrix nodes = plane.coordinates(plane.inside_nodes(3));
  for (const auto& [kernel, limit] : {std::pair{Kernel::matern52, 2e-4},
                                      {Kernel::matern32, 1e-3},
                                      {Kernel::matern12, 5e-2},
                                      {Kernel::rbf, 1e-6}}) {
    const Prior prior = prior_on_plane(kernel);
    CHECK(covariance_error(*sines_on_plane(6000), prior, points) < limit);
    CHECK(covariance_error(*fourier_basis(plane, prior, 20000, 3), prior, points) < 0.04);
    CHECK(covariance_error(*dense_basis(plane, prior), prior, nodes) < 1e-6);
  }
}

TEST_CASE("derivatives on the plane match finite differences") {
  const Matrix points = uniform_points(plane, 10, 2);
  const Prior prior = prior_on_plane(Kernel::matern52);
  const BasisPointer cosines = sine_basis(plane, {60, {1, 1, 1}, {}, Boundary::neumann});
  for (const BasisPointer& basis : {sines_on_plane(100), cosines, dense_basis(plane, prior),
                                    fourier_basis(plane, prior, 50, 1)}) {
    const Probe x{{1, 0}}, y{{0, 1}};
    const auto error = [&](Probe whole, Probe part, std::size_t axis) {
      return relative_error(difference(*basis, points, part, axis, 1e-6),
                            features_at(*basis, points, whole));
    };
    CHECK(error(x, {}, 0) < 1e-5);
    CHECK(error(y, {}, 1) < 1e-5);
    CHECK(error({{1, 1}}, x, 1) < 1e-5);
    Matrix laplacian = difference(*basis, points, x, 0, 1e-6);
    add(difference(*basis, points, y, 1, 1e-6), laplacian);
    CHECK(relative_error(laplacian, features_at(*basis, points, {.laplacian = true})) < 1e-5);
  }
}

TEST_CASE("derivatives on the sphere are per km, with its metric") {
  const BasisPointer basis = sine_basis(sea, {80, {300, 300, 1}, {600, 600, 0}});
  const Matrix point(1, 2, {48.0, 187.0});
  const double lat = 48 * std::numbers::pi / 180, km = earth_radius_km * std::numbers::pi / 180;
  const auto along = [&](Probe probe, std::size_t axis) {
    Matrix result(1, basis->size());
    add(difference(*basis, point, probe, axis, 1e-4), result,
        1 / (km * (axis == 1 ? std::cos(lat) : 1)));
    return result;
  };
  const Probe north{{1, 0}}, east{{0, 1}};
  CHECK(relative_error(along({}, 0), features_at(*basis, point, north)) < 1e-7);
  CHECK(relative_error(along({}, 1), features_at(*basis, point, east)) < 1e-7);
  CHECK(relative_error(along(east, 0), features_at(*basis, point, {{1, 1}})) < 1e-7);
  Matrix laplacian = along(north, 0);
  add(along(east, 1), laplacian);
  add(features_at(*basis, point, north), laplacian, -std::tan(lat) / earth_radius_km);
  CHECK(relative_error(laplacian, features_at(*basis, point, {.laplacian = true})) < 1e-7);
}

TEST_CASE("the decoder, its adjoint and its Gram matrix match the plain product") {
  const std::size_t rows = GENERATE(0, 7, 6000), particles = GENERATE(1, 13, 19);
  const bool track = GENERATE(false, true);
  Matrix points = uniform_points(plane, rows, 3);
  for (std::size_t i = 0; i < rows && track; ++i) {
    points(i, 0) = 2 * static_cast<double>(i) / static_cast<double>(rows);
    points(i, 1) = -std::pow(std::sin(4 * points(i, 0)), 2);
  }
  const BasisPointer basis = sines_on_plane(250);
  const std::array probes{Probe{}, Probe{{0, 1}}};
  const std::array plain{features_at(*basis, points), features_at(*basis, points, probes[1])};
  const Matrix coefficients = normal_columns(basis->size(), particles, 1, Purpose::start);
  const std::array slopes{normal_columns(rows, particles, 2, Purpose::start),
                          normal_columns(rows, particles, 3, Purpose::start)};

  const Decoder decoder(basis, points, probes, track ? 0 : Decoder::default_keep);
  std::array values{Matrix(rows, particles), Matrix(rows, particles)};
  Matrix gradient(basis->size(), particles), plain_gradient = gradient;
  decoder.sweep(coefficients, gradient, [&](auto some, View decoded, View out) {
    for (std::size_t line = 0; line < decoded.rows(); ++line) {
      const std::size_t k = line / some.size(), row = some[line % some.size()];
      copy(decoded.row_range(line, 1), values.at(k).view().row_range(row, 1));
      copy(slopes.at(k).view().row_range(row, 1), out.row_range(line, 1));
    }
  });
  Matrix weights(rows, 4), mixed(rows, basis->size());
  for (std::size_t k = 0; k < 2; ++k) {
    CHECK(relative_error(values.at(k), product(plain.at(k), coefficients)) < 1e-4);
    multiply(plain.at(k), Op::transposed, slopes.at(k), Op::plain, plain_gradient, 1, 1);
    for (std::size_t i = 0; i < rows; ++i) {
      add(plain.at(k).view().row_range(i, 1), mixed.view().row_range(i, 1), slopes.at(k)(i, 0));
      for (std::size_t l = 0; l < 2; ++l)
        weights(i, 2 * k + l) = slopes.at(k)(i, 0) * slopes.at(l)(i, 0);
    }
  }
  CHECK(relative_error(gradient, plain_gradient) < 1e-4);

  Matrix gram(basis->size(), basis->size()), plain_gram = gram, from_root = gram;
  decoder.add_gram(weights, gram, std::array{Range{0, gram.rows()}});
  add_outer(mixed, Op::transposed, plain_gram);
  add_outer(decoder.gram_root(weights), Op::transposed, from_root);
  CHECK(relative_error(lower_part(gram), plain_gram) < 1e-4);
  CHECK(relative_error(from_root, plain_gram) < 1e-4);
}

TEST_CASE("a skeleton keeps every function to its stated tolerance") {
  const BasisPointer basis = sines_on_plane(300);
  const Matrix points = uniform_points(plane, 20000, 4);
  Matrix identity(basis->size(), basis->size());
  add_diagonal(identity, 1);
  const Matrix fast = Field{plane, {}, basis, identity}.evaluate(points);
  const Matrix plain = features_at(*basis, points);
  CHECK(relative_error(fast, plain) < 1e-4);
  CHECK(relative_error(fast.view().col_range(0, 70), plain.view().col_range(0, 70)) < 1e-5);
  std::size_t nodes = 0;
  for (const Panel& panel : basis->design(points, std::array{Probe{}})) nodes += panel.nodes;
  CHECK(nodes < points.rows() / 8);
}

TEST_CASE("a design is shared only for the same basis, points and probes, and within a memo") {
  const BasisPointer basis = sines_on_plane(20);
  const Matrix points = uniform_points(plane, 30, 1);
  const std::array value{Probe{}}, slope{Probe{{1, 0, 0}}};
  const auto plain = [&] { return DesignMemo::design(basis, points, value); };
  const auto shares = [&](const BasisPointer& of, ConstView at, std::span<const Probe> probes) {
    const auto first = plain();
    return DesignMemo::design(of, at, probes) == first;
  };
  {
    const DesignMemo memo;
    CHECK(shares(basis, Matrix(points), value));
    CHECK(!shares(basis, points, slope));
    CHECK(!shares(basis, uniform_points(plane, 30, 2), value));
    CHECK(!shares(sines_on_plane(21), points, value));
  }
  CHECK(!shares(basis, points, value));
}

TEST_CASE("stored bases come back the same") {
  const Prior prior = prior_on_plane(Kernel::matern32);
  const Matrix points = uniform_points(plane, 5, 5);
  for (const BasisPointer& basis :
       {sines_on_plane(40), fourier_basis(plane, prior, 40, 1), dense_basis(plane, prior)}) {
    const BasisPointer again = restore_basis(plane, prior, basis->store());
    CHECK(relative_error(features_at(*again, points), features_at(*basis, points)) == 0);
    CHECK(again->scale(prior) == basis->scale(prior));
  }
}

TEST_CASE("spectral tails match their closed forms") {
  const auto tail = [](Kernel kernel, std::size_t axes) {
    return make_covariance(kernel, {axes})->tail(3);
  };
  CHECK(tail(Kernel::matern52, 2) == Approx(std::pow(1 + 9.0 / 5, -2.5)));
  CHECK(tail(Kernel::matern12, 1) == Approx(1 - 2 * std::atan(3) / std::numbers::pi));
  const Axis x = plane.axes()[0];
  const Domain cube({x, {"y", x.nodes}, {"z", x.nodes}});
  CHECK(Spectrum(KernelShape{}, cube).cutoff(0.05) == Approx(std::sqrt(7.814728)));
  CHECK_THROWS_WITH(require_differentiable({Kernel::matern32}, plane, {.laplacian = true}),
                    Says("rough"));
}
