#include "sampling/metric.hpp"

#include <algorithm>
#include <cmath>

#include "parallel/spread.hpp"

namespace featureflow {
namespace {

// The squared Frobenius distance between lower(a) and lower(b) + shift I.
double distance(const Matrix& a, const Matrix& b, double b_factor, double shift) {
  double sum = 0;
  for (std::size_t i = 0; i < a.rows(); ++i) {
    for (std::size_t j = 0; j < i; ++j) sum += 2 * std::pow(a(i, j) - b_factor * b(i, j), 2);
    sum += std::pow(a(i, i) - b_factor * b(i, i) - shift, 2);
  }
  return sum;
}

}  // namespace

Metric::Metric(const Mode& mode) : centre_(mode.point.position), root_(mode.precision->root()) {
  for (std::size_t i = 0; i < root_.rows(); ++i) std::ranges::fill(root_.row(i).subspan(i + 1), 0);
}

Metric::Metric(const Record& record)
    : centre_(record.matrix("centre")), root_(record.matrix("root")) {}

Record Metric::store() const {
  Record record;
  record.set("centre", centre_);
  record.set("root", root_);
  return record;
}

Matrix Metric::white(Matrix latent) const {
  add_to_columns(centre_, latent, -1);
  multiply_triangular(root_, Op::transposed, latent);
  return latent;
}

Matrix Metric::latent(const Communicator& comm, Matrix white) const {
  spread_solve(comm, root_, Op::transposed, white);
  add_to_columns(centre_, white);
  return white;
}

Matrix Metric::white_probes(Matrix probes) const {
  solve_left(root_, Op::plain, probes);
  return probes;
}

Particles Metric::residual(const LogDensity& target, Matrix white, Wanted wanted) const {
  Particles result = target.evaluate(latent(target.row_ranks(), white), wanted);
  const Vector density = log_density(result), squares = column_dots(white, white);
  for (std::size_t j = 0; j < density.size(); ++j) result.value(0, j) = density[j] + squares[j] / 2;
  if (wanted != Wanted::value) {
    add(result.position, result.gradient, -1);
    spread_solve(target.row_ranks(), root_, Op::plain, result.gradient);
    add(white, result.gradient);
  }
  result.position = std::move(white);
  return result;
}

double Metric::log_volume() const {
  double sum = 0;
  for (std::size_t i = 0; i < root_.rows(); ++i) sum -= std::log(root_(i, i));
  return sum;
}

bool Metric::refit(const LogDensity& target, ConstView white, std::size_t chains,
                   double effective) {
  const Communicator& comm = target.ranks();
  const std::size_t n = root_.rows(), half = chains / 2, length = white.cols() / chains;
  Matrix shift = mean_column(white);
  // Shrinkage after Ledoit and Wolf. The difference between the covariances of two halves of the
  // chains estimates the sampling noise.
  const auto of_half = [&](std::size_t first) {
    Matrix centred(n, length * half);
    for (std::size_t t = 0; t < length; ++t) {
      copy(white.col_range(t * chains + first, half), columns_of(centred, {t * half, half}));
    }
    add_to_columns(shift, centred, -1);
    return spread_outer(comm, centred, 0.5 / static_cast<double>(centred.cols()));
  };
  const Matrix one = of_half(0);
  Matrix covariance = of_half(half);
  const double noise = distance(covariance, one, 1, 0);
  add(one, covariance);
  const double signal = distance(covariance, one, 0, 1);
  const double trust = std::min(1 - noise / signal, effective / (effective + double(n)));
  if (!(trust > 0.05 && signal > 1.5 * noise)) return false;

  for (double& value : covariance.flat()) value *= trust;
  add_diagonal(covariance, 1 - trust);
  if (!spread_cholesky(comm, covariance)) return false;
  Matrix factor = transpose(root_);
  spread_solve(target.row_ranks(), covariance, Op::plain, factor);
  Matrix precision = spread_outer(comm, transpose(factor));
  if (!spread_cholesky(comm, precision)) return false;
  centre_ = latent(target.row_ranks(), std::move(shift));
  root_ = std::move(precision);
  for (std::size_t i = 0; i < n; ++i) std::ranges::fill(root_.row(i).subspan(i + 1), 0);
  return true;
}

}  // namespace featureflow
