#include "sampling/precision.hpp"

#include <algorithm>
#include <cmath>

#include "parallel/spread.hpp"

namespace featureflow {

Precision::Precision(const Communicator& comm, Matrix curvature, double stiffness)
    : stiffness_(stiffness) {
  factor(comm, std::move(curvature));
}

Precision::Precision(Matrix lines, double stiffness)
    : stiffness_(stiffness), thin_(true), lines_(std::move(lines)) {
  Matrix inner(lines_.cols(), lines_.cols());
  add_outer(lines_, Op::transposed, inner);
  factor(Communicator::self(), std::move(inner));
}

void Precision::of_each(const Target& target, ConstView particles, const Vector& stiffness,
                        const std::function<void(std::size_t, const Precision&)>& visit) {
  std::vector<std::size_t> wanted;
  for (std::size_t j = 0; j < particles.cols(); ++j) {
    if (stiffness[j] > 0) wanted.push_back(j);
  }
  if (!target.model().has_thin_root()) {
    for (const std::size_t j : wanted) {
      visit(j,
            Precision(target.row_ranks(),
                      target.curvature(particles.col_range(j, 1), Among::row_ranks), stiffness[j]));
    }
    return;
  }
  if (wanted.empty()) return;
  Matrix some(particles.rows(), wanted.size());
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    copy(particles.col_range(wanted[k], 1), columns_of(some, {k, 1}));
  }
  std::vector<Matrix> roots = target.curvature_roots(some);
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    visit(wanted[k], Precision(std::move(roots[k]), stiffness[wanted[k]]));
  }
}

void Precision::factor(const Communicator& comm, Matrix matrix) {
  // Rounding errors in a huge curvature can exceed the stiffness and make the sum indefinite.
  // Raising the stiffness prevents that, and only damps the steps a little.
  double largest = 0;
  for (std::size_t i = 0; i < matrix.rows(); ++i) largest = std::max(largest, matrix(i, i));
  stiffness_ = std::max(stiffness_, 1e-15 * static_cast<double>(matrix.rows()) * largest);
  root_ = std::move(matrix);
  add_diagonal(root_, stiffness_);
  if (!spread_cholesky(comm, root_)) {
    throw std::runtime_error("a likelihood's curvature is not positive semidefinite");
  }
}

Matrix Precision::solve(const Communicator& comm, Matrix right) const {
  if (!thin_) {
    spread_solve(comm, root_, Op::plain, right);
    spread_solve(comm, root_, Op::transposed, right);
    return right;
  }
  Matrix inner(lines_.cols(), right.cols());
  multiply(lines_, Op::transposed, right, Op::plain, inner);
  solve_left(root_, Op::plain, inner);
  solve_left(root_, Op::transposed, inner);
  multiply(lines_, Op::plain, inner, Op::plain, right, -1 / stiffness_, 1 / stiffness_);
  return right;
}

Matrix Precision::colour(const Communicator& comm, Matrix noise) const {
  if (!thin_) {
    spread_solve(comm, root_, Op::transposed, noise);
    return noise;
  }
  // The square-root filter's update: with K the root and s^2 the stiffness,
  // (I - J^T K^-T (K + s I)^-1 J) / s is a root of the covariance.
  const double s = std::sqrt(stiffness_);
  Matrix inner(lines_.cols(), noise.cols()), shifted = root_;
  add_diagonal(shifted, s);
  multiply(lines_, Op::transposed, noise, Op::plain, inner);
  solve_left(shifted, Op::plain, inner);
  solve_left(root_, Op::transposed, inner);
  multiply(lines_, Op::plain, inner, Op::plain, noise, -1 / s, 1 / s);
  return noise;
}

}  // namespace featureflow
