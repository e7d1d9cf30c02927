// The decoder's forms that skip zeros, against the plain rows x features matrix.
#include "basis/decoder.hpp"
#include "basis/kernel.hpp"
#include "basis/sine.hpp"
#include "numerics/blas.hpp"
#include "support/catch.hpp"
#include "support/matrices.hpp"

using namespace featureflow;

namespace {

void check_decoder(const BasisPointer& basis, const Matrix& points, double tolerance) {
  const std::size_t rows = points.rows(), n = basis->size();
  Matrix plain(rows, n);
  basis->evaluate(points, {}, plain);
  const Decoder decoder(basis, points, std::array{Probe{}});
  for (const std::size_t particles : {1, 9, 40}) {
    const Matrix coefficients = normal_columns(n, particles, 1, Purpose::start);
    const Matrix slopes = normal_columns(rows, particles, 2, Purpose::start);
    Matrix values(rows, particles), gradient(n, particles);
    decoder.sweep(coefficients, gradient, [&](auto some, View decoded, View out) {
      for (std::size_t i = 0; i < some.size(); ++i) {
        add(decoded.row_range(i, 1), values.view().row_range(some[i], 1));
        copy(slopes.view().row_range(some[i], 1), out.row_range(i, 1));
      }
    });
    CHECK(relative_error(values, product(plain, coefficients)) < tolerance);
    CHECK(relative_error(gradient, product(transpose(plain), slopes)) < tolerance);
  }

  Matrix weights = normal_columns(rows, 1, 3, Purpose::start), images(rows, n), exact(n, n);
  scale_rows(plain, weights.flat());
  decoder.each_image(
      weights, [](ConstView lines) { return Matrix(lines); },
      [&](std::uint32_t row, std::span<double> image) {
        std::ranges::copy(image, images.row(row).begin());
      });
  CHECK(relative_error(images, plain) < tolerance);

  add_outer(plain, Op::transposed, exact);
  for (double& weight : weights.flat()) weight *= weight;
  Matrix whole(n, n), joined(n, n);
  decoder.add_gram(weights, whole, std::array{Range{0, n}});
  CHECK(relative_error(lower_part(whole), exact) < tolerance);
  for (std::size_t k = 0; k < 3; ++k) {
    const Range band = share_of(n, k, 3);
    Matrix part(n, n);
    decoder.add_gram(weights, part, std::array{band});
    copy(part.view().row_range(band.first, band.count),
         joined.view().row_range(band.first, band.count));
  }
  CHECK(relative_error(lower_part(joined), exact) < tolerance);
}

bool is_on_lines(const Basis& basis, const Matrix& points) {
  return basis.design(points, std::array{Probe{}}).front().lines != nullptr;
}

}  // namespace

TEST_CASE("sines are decoded exactly along the lines of a grid with holes, in either order") {
  const bool in_time = GENERATE(false, true), reversed = GENERATE(false, true);
  const std::size_t along = 120, across = in_time ? 15 : 100;  // which takes more than one panel
  std::vector<Axis> axes{Axis::uniform("x", 0, 2, reversed ? along : across),
                         Axis::uniform("y", -1, 0, reversed ? across : along)};
  if (in_time) axes.insert(axes.begin() + 1, Axis::uniform("time", 0, 3, across));
  const Domain domain(axes);
  std::vector<std::size_t> nodes = domain.inside_nodes();
  std::erase_if(nodes, [](std::size_t node) { return node % 7 == 3 || node % 1000 < 55; });
  if (reversed) {  // so that the first axis changes fastest
    const std::size_t stride = domain.size() / axes[0].nodes.size();
    std::ranges::stable_sort(nodes, {}, [&](std::size_t node) { return node % stride; });
  }
  const Matrix points = domain.coordinates(nodes);
  const Boundary boundary = reversed ? Boundary::neumann : Boundary::dirichlet;
  const BasisPointer basis = sine_basis(domain, {500, {0.5, 0.3, 0.3}, {1.5, 0.9, 0.9}, boundary});
  REQUIRE(is_on_lines(*basis, points));
  check_decoder(basis, points, 1e-12);
}

TEST_CASE("a Gram matrix of scattered rows is the same by bands") {
  const Domain plane({Axis::uniform("x", 0, 2, 21), Axis::uniform("y", -1, 0, 15)});
  const Matrix points = uniform_points(plane, GENERATE(50, 4000), 1);
  const BasisPointer basis = sine_basis(plane, {200, {0.5, 0.3, 1}, {1.5, 0.9, 0}});
  REQUIRE_FALSE(is_on_lines(*basis, points));
  check_decoder(basis, points, 1e-4);
}

TEST_CASE("a kernel basis's triangle is decoded without its zeros") {
  const Domain plane({Axis::uniform("x", 0, 2, 21), Axis::uniform("y", -1, 0, 15)});
  const Matrix points = uniform_points(plane, 400, 1);
  std::vector<Site> sites = sites_at(points, {});
  std::ranges::sort(sites, comes_before);
  const Prior prior{Kernel::matern12, {{0.3}}};
  check_decoder(std::make_shared<KernelBasis>(plane, prior, sites, 1), points, 1e-9);
}
