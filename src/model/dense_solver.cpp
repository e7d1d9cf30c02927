#include <algorithm>
#include <cmath>
#include <utility>

#include "model/gaussian_solver.hpp"

namespace featureflow {
namespace {

class DenseSolver final : public GaussianSolver {
 public:
  DenseSolver(std::vector<PrecisionTerm> terms, Vector scale, std::vector<std::size_t> active,
              Matrix root)
      : terms_(std::move(terms)),
        scale_(std::move(scale)),
        size_(scale_.size()),
        active_(std::move(active)),
        root_(std::move(root)) {
    for (std::size_t i = 0; i < root_.rows(); ++i) log_determinant_ += 2 * std::log(root_(i, i));
  }

  double log_determinant() const override { return log_determinant_; }

  void colour(const Communicator& comm, Matrix& b) const override {
    on_active(b, [&](Matrix& part) { spread_solve(comm, root_, Op::transposed, part); });
  }

  void colour_adjoint(const Communicator& comm, Matrix& b) const override {
    on_active(b, [&](Matrix& part) { spread_solve(comm, root_, Op::plain, part); });
  }

  void whiten(Matrix& b) const override {
    on_active(b, [&](Matrix& part) { multiply_triangular(root_, Op::transposed, part); });
  }

  void whiten_symmetric(const Communicator& comm, Matrix& a) const override {
    if (active_.empty()) return;
    if (whole()) return spread_whiten(comm, root_, a);
    GaussianSolver::whiten_symmetric(comm, a);
  }

  // What lies outside the block is negligible in the traces too.
  InverseSummary inverse(const Communicator& comm, std::size_t terms) const override {
    const std::size_t n = active_.size();
    std::vector<Matrix> blocks(whole() ? 0 : terms, Matrix(whole() ? 0 : n, n));
    Vector scales(n), variances(size_, 1);
    for (std::size_t i = 0; i < n; ++i) {
      scales[i] = scale_[active_[i]];
      for (std::size_t g = 0; g < blocks.size(); ++g) {
        for (std::size_t j = 0; j <= i; ++j)
          blocks[g](i, j) = (*terms_[g].gram)(active_[i], active_[j]);
      }
    }
    std::vector<ConstView> grams(terms);
    for (std::size_t g = 0; g < terms; ++g)
      grams[g] = (whole() ? *terms_[g].gram : std::as_const(blocks[g])).view();
    InverseSummary summary = spread_inverse(comm, root_, grams, scales);
    for (std::size_t i = 0; i < n; ++i) variances[active_[i]] = summary.diagonal[i];
    for (std::size_t g = 0; g < terms; ++g) summary.traces[g] /= terms_[g].noise * terms_[g].noise;
    return {std::move(variances), std::move(summary.traces)};
  }

  Matrix cholesky_factor(const Communicator& /*comm*/) const override {
    if (active_.empty()) return {};
    Matrix result(size_, size_);
    add_diagonal(result, 1);
    for (std::size_t i = 0; i < active_.size(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) result(active_[i], active_[j]) = root_(i, j);
    }
    return result;
  }

 private:
  bool whole() const { return active_.size() == size_; }

  template <class Act>
  void on_active(Matrix& b, const Act& act) const {
    if (active_.empty()) return;
    if (whole()) return act(b);
    Matrix part(active_.size(), b.cols());
    for (std::size_t i = 0; i < active_.size(); ++i) {
      std::ranges::copy(b.row(active_[i]), part.row(i).begin());
    }
    act(part);
    for (std::size_t i = 0; i < active_.size(); ++i) {
      std::ranges::copy(part.row(i), b.row(active_[i]).begin());
    }
  }

  std::vector<PrecisionTerm> terms_;
  Vector scale_;
  std::size_t size_;
  std::vector<std::size_t> active_;  // ascending
  Matrix root_;
  double log_determinant_ = 0;
};

}  // namespace

SolverPointer dense_solver(const Communicator& comm, std::vector<PrecisionTerm> terms,
                           const Vector& scale, std::vector<std::size_t> active) {
  Matrix block(active.size(), active.size());
  add_diagonal(block, 1);
  for (const PrecisionTerm& term : terms) {
    for (std::size_t i = 0; i < active.size(); ++i) {
      const double factor = scale[active[i]] / (term.noise * term.noise);
      const std::span<const double> line = term.gram->row(active[i]);
      if (active[i] == i) {  // which the compiler can vectorise
        for (std::size_t j = 0; j <= i; ++j) block(i, j) += factor * line[j] * scale[j];
      } else {
        for (std::size_t j = 0; j <= i; ++j)
          block(i, j) += factor * line[active[j]] * scale[active[j]];
      }
    }
  }
  if (!active.empty() && !spread_cholesky(comm, block)) return nullptr;
  return std::make_shared<DenseSolver>(std::move(terms), scale, std::move(active),
                                       std::move(block));
}

}  // namespace featureflow
