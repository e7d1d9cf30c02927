#include <hwy/targets.h>

#include "numerics/blas.hpp"
#include "support/catch.hpp"
#include "support/matrices.hpp"

using namespace featureflow;

namespace {

// A well-conditioned lower triangle with a positive diagonal.
Matrix triangle(std::size_t n) {
  Matrix lower = lower_part(normal_columns(n, n, n, Purpose::simulation));
  for (std::size_t i = 0; i < n; ++i) lower(i, i) = 3 * std::sqrt(double(n)) + double(i % 3);
  return lower;
}

// The same within a wider matrix of NaN, which must be neither read nor written.
Matrix framed(const Matrix& lower) {
  Matrix frame(lower.rows(), lower.cols() + 3, NAN);
  for (std::size_t i = 0; i < lower.rows(); ++i) {
    for (std::size_t j = 0; j <= i; ++j) frame(i, j) = lower(i, j);
  }
  return frame;
}

void on_every_instruction_set(const std::function<void()>& check) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    CAPTURE(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace

TEST_CASE("a triangle is recovered from its square, and only from a positive definite one") {
  const std::size_t n = GENERATE(0, 1, 2, 3, 5, 16, 17, 50, 127, 128, 129, 300);
  const Matrix lower = triangle(n), square = product(lower, transpose(lower));
  on_every_instruction_set([&] {
    Matrix frame = framed(square);
    const View a = frame.view().col_range(0, n);
    REQUIRE(cholesky(a));
    CHECK(relative_error(lower_part(Matrix(a)), lower) < 1e-14);
    CHECK(std::ranges::count_if(frame.flat(), [](double x) { return !std::isnan(x); }) ==
          std::ssize(lower.flat()) - std::ptrdiff_t(n * (n - 1) / 2));
    for (const double spoilt : {-1.0, double(NAN)}) {
      Matrix bad = square;
      if (n > 0) bad(n / 2, n / 2) = spoilt;
      CHECK(cholesky(bad) == (n == 0));
    }
  });
}

TEST_CASE("triangular solves undo the products, from either side") {
  const std::size_t n = GENERATE(1, 3, 4, 31, 128, 131, 300), cols = GENERATE(1, 2, 15, 16, 37);
  const Op op = GENERATE(Op::plain, Op::transposed);
  const Matrix lower = triangle(n), frame = framed(lower);
  const Matrix x = normal_columns(n, cols, 1, Purpose::simulation);
  on_every_instruction_set([&] {
    Matrix left(n, cols), right(cols, n);
    multiply(lower, op, x, Op::plain, left);
    multiply(x, Op::transposed, lower, op, right);
    solve_left(frame.view().col_range(0, n), op, left);
    solve_right(frame.view().col_range(0, n), op, right);
    CHECK(relative_error(left, x) < 1e-13);
    CHECK(relative_error(right, transpose(x)) < 1e-13);
  });
}
