// A kernel basis's predictions away from its sites: means, the remainder and variances.
#include <algorithm>
#include <cmath>

#include "basis/explained_variance.hpp"
#include "basis/field.hpp"
#include "basis/kernel.hpp"
#include "featureflow/error.hpp"
#include "numerics/blas.hpp"
#include "numerics/clusters.hpp"
#include "numerics/inverse.hpp"
#include "numerics/random.hpp"
#include "parallel/spread.hpp"

namespace featureflow {
namespace {

// Columns of a triangular matrix that are worked on at once.
constexpr std::size_t panel = 192;
// Keeps I - C, the reduction in the weights' covariance, positive definite in directions that the
// rows do not inform.
constexpr double least_removed = 1e-13;
// A posterior variance this small, relative to the prior's, has only five digits left after
// cancellation.
constexpr double least_quick_share = 1e-7;
// The relative error allowed in the noise at a site, which bounds that of any posterior variance.
constexpr double most_noise_error = 1e-7;
// The most points whose variances are found together. Larger clusters have more sites near them.
constexpr std::size_t cluster_points = 2048;

}  // namespace

void KernelBasis::add_kriged(ConstView weights, ConstView points, Probe probe, View out) const {
  correlator_.embedding().require(probe);
  constexpr std::size_t few = 64;  // this many lines fit in the L2 cache
  Matrix lines(std::min(few, points.rows()), size());
  for (std::size_t first = 0; first < points.rows(); first += few) {
    const std::size_t count = std::min(few, points.rows() - first);
    const View some = lines.view().row_range(0, count);
    correlator_.matrix(correlator_.embed(sites_at(points.row_range(first, count), probe)),
                       embedded_, some);
    multiply(some, Op::plain, weights, Op::plain, out.row_range(first, count), 1, 1);
  }
}

void KernelBasis::add_decoded(ConstView columns, ConstView points, Probe probe, View out) const {
  Matrix weights(columns);
  solve_left(*root_, Op::transposed, weights);
  add_kriged(weights, points, probe, out);
}

// Matheron's rule: a draw of the prior, less its kriging from the sites.
void KernelBasis::add_remainder(const Prior& prior, ConstView points, Probe probe,
                                View draws) const {
  if (!amplitudes_.empty() && amplitudes_.size() != draws.cols()) {
    throw InputError("the stored kernel basis is of other draws");
  }
  const Correlator::Sites there = correlator_.embed(sites_at(points, probe));
  Matrix remainder(draws.rows(), draws.cols());
  Matrix weights = normal_columns(size(), draws.cols(), seed_, Purpose::remainder, 2);
  Vector jitters(size());
  for (std::size_t i = 0; i < size(); ++i) {
    jitters[i] = std::sqrt(jitter_ * correlator_.pair(embedded_, i, embedded_, i));
  }
  scale_rows(weights, jitters);
  for (std::size_t first = 0; first < draws.cols(); first += RandomWaves::group_draws) {
    const std::size_t count = std::min(RandomWaves::group_draws, draws.cols() - first);
    const RandomWaves waves(correlator_.embedding(), scope_, seed_,
                            first / RandomWaves::group_draws);
    waves.add_to(embedded_, weights.view().col_range(first, count));
    waves.add_to(there, remainder.view().col_range(first, count));
  }
  solve_left(*root_, Op::plain, weights);
  for (double& weight : weights.flat()) weight = -weight;
  add_decoded(weights, points, probe, remainder);
  const double sd = std::sqrt(prior.variance);
  for (std::size_t i = 0; i < draws.rows(); ++i) {
    for (std::size_t j = 0; j < draws.cols(); ++j) {
      draws(i, j) += sd * (amplitudes_.empty() ? 1 : amplitudes_[j]) * remainder(i, j);
    }
  }
}

void KernelBasis::covariances(const Functionals& of, std::size_t first, View lines,
                              std::span<double> variances) const {
  std::vector<Correlator::Sites> probes;
  for (const Probe probe : of.probes) {
    probes.push_back(correlator_.embed(sites_at(of.points.row_range(first, lines.rows()), probe)));
  }
  if (probes.empty()) fill(lines, 0);
  Matrix line(1, size());
  for (std::size_t i = 0; i < lines.rows(); ++i) {
    const std::span<const double> weights = of.weights.row(first + i);
    variances[i] = 0;
    for (std::size_t k = 0; k < probes.size(); ++k) {
      correlator_.line(probes[k], i, embedded_, 0, k == 0 ? lines.row(i) : line.flat());
      if (k > 0) {
        add(line, lines.row_range(i, 1), weights[k]);
      } else if (weights[0] != 1) {
        scale_rows(lines.row_range(i, 1), weights);
      }
      for (std::size_t l = 0; l < probes.size(); ++l) {
        variances[i] += weights[k] * weights[l] * correlator_.pair(probes[k], i, probes[l], i);
      }
    }
  }
}

Vector KernelBasis::remainder_variance(const Prior& prior, const Functionals& of) const {
  const double variance = prior.variance * mean_square_;
  Vector result(of.points.rows());
  Matrix lines(std::min(block, result.size()), size());
  for (std::size_t first = 0; first < result.size(); first += block) {
    const std::span<double> some =
        std::span(result).subspan(first, std::min(block, result.size() - first));
    const View features = lines.view().row_range(0, some.size());
    covariances(of, first, features, some);
    solve_right(*root_, Op::transposed, features);
    for (std::size_t i = 0; i < some.size(); ++i) {
      some[i] = variance * std::max(some[i] - dot(features.row(i), features.row(i)), 0.0);
    }
  }
  return result;
}

// With C the weights' posterior covariance and I - C = R^T R for a lower triangular R, this is R
// L^-1. With its rows and columns reversed, R^T is a Cholesky factor. Empty if that factorisation
// fails.
Matrix KernelBasis::reduction_root(const Moments& moments, std::size_t first,
                                   const Communicator& comm) const {
  const std::size_t n = size();
  Matrix root(n, n);
  for (std::size_t start = 0; start < n; start += panel) {
    const Matrix columns =
        inverse_columns(moments.factor, first + start, std::min(panel, n - start));
    for (std::size_t j = 0; j < columns.cols(); ++j) {
      for (std::size_t i = j; start + i < n; ++i) {
        root(n - 1 - start - j, n - 1 - start - i) = -columns(i, j);
      }
    }
  }
  add_diagonal(root, 1 + least_removed);
  if (!spread_cholesky(comm, root)) return {};
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j <= i && i + j < n - 1; ++j) {
      std::swap(root(i, j), root(n - 1 - j, n - 1 - i));
    }
  }
  for (std::size_t start = 0; start < n; start += panel) {
    const std::size_t count = std::min(panel, n - start), end = start + count;
    solve_right(root_->view().row_range(0, end).col_range(0, end), Op::plain,
                root.view().row_range(start, count).col_range(0, end));
  }
  return root;
}

// With F the moments' factor, the rows' precision at the sites is L^-T (F F^T - I) L^-1. That is
// diagonal if this field is the only unknown and each row sees one site. Its product with a vector
// of ones then gives the noises, and a product with random signs must give the same. Empty if the
// two differ, as they also do where L is too ill-conditioned.
Vector KernelBasis::site_noises(const Moments& moments) const {
  if (moments.factor.rows() != size()) return {};
  Matrix probes = normal_columns(size(), 2, 0, Purpose::monitor);
  for (std::size_t i = 0; i < size(); ++i) {
    probes(i, 0) = 1;
    probes(i, 1) = std::copysign(1.0, probes(i, 1));
  }
  Matrix weights = probes;
  solve_left(*root_, Op::plain, weights);
  Matrix images = weights;
  multiply_triangular(moments.factor, Op::transposed, images);
  multiply_triangular(moments.factor, Op::plain, images);
  add(weights, images, -1);
  solve_left(*root_, Op::transposed, images);
  Vector noises(size());
  for (std::size_t i = 0; i < size(); ++i) {
    const double precision = images(i, 0), again = images(i, 1) * probes(i, 1);
    if (!(std::abs(again - precision) < most_noise_error * precision)) return {};
    noises[i] = 1 / precision;
  }
  return noises;
}

// The Cholesky factor of the sites' correlations plus these variances, which takes a quarter of the
// arithmetic of `reduction_root`. Empty if they are, or if the factorisation fails.
Matrix KernelBasis::noisy_root(const Vector& noises, const Communicator& comm) const {
  Matrix root(noises.size(), noises.size());
  for (std::size_t i = 0; i < noises.size(); ++i) {
    correlator_.line(embedded_, i, embedded_, 0, root.row(i).first(i + 1));
    root(i, i) += jitter_ * root(i, i) + noises[i];
  }
  if (!spread_cholesky(comm, root)) return {};
  return root;
}

void KernelBasis::Reduction::whiten(View lines) const {
  const std::size_t count = lines.cols(), first = root.rows() - count;
  const ConstView trailing = root.view().row_range(first, count).col_range(first, count);
  if (inverted) return solve_right(trailing, Op::transposed, lines);
  Matrix columns = transpose(lines);
  multiply_triangular(trailing, Op::plain, columns);
  copy(transpose(columns), lines);
}

// For a prior of unit variance, at a cluster of points. `lines` is room for their covariances.
Vector KernelBasis::variances_left(const Functionals& of, View lines) const {
  Vector variances(lines.rows());
  covariances(of, 0, lines, variances);
  const Whitener whiten = [this](View some) { reduction_.whiten(some); };
  Vector explained = explained_in_cluster(of.points, lines, variances, whiten);
  if (explained.empty()) explained = explained_variances(lines, whiten);
  for (std::size_t i = 0; i < variances.size(); ++i) {
    const double left = variances[i] - explained[i];
    variances[i] = left >= least_quick_share * variances[i] ? left : NAN;
  }
  return variances;
}

void KernelBasis::prepare_variances(const std::shared_ptr<const Moments>& moments,
                                    std::size_t first, std::size_t points,
                                    const Communicator& comm) const {
  if (reduction_.moments.lock() != moments) reduction_ = {moments};
  if (moments->source != Moments::Source::exact || moments->factor.empty()) return;
  // Computing the root pays off once the points number more than two thirds of the sites.
  reduction_.asked += points;
  if (comm.any(reduction_.tried || 3 * reduction_.asked <= 2 * size())) return;
  reduction_.tried = true;
  reduction_.root = noisy_root(site_noises(*moments), comm);
  reduction_.inverted = !reduction_.root.empty();
  if (!reduction_.inverted) reduction_.root = reduction_root(*moments, first, comm);
}

Vector KernelBasis::quick_variances(const Prior& prior,
                                    const std::shared_ptr<const Moments>& moments,
                                    std::size_t first, const Functionals& of,
                                    const std::function<void(std::size_t)>& advanced) const {
  prepare_variances(moments, first, of.points.rows(), Communicator::self());
  if (reduction_.root.empty()) return {};

  Vector result(of.points.rows());
  Matrix lines;
  std::size_t done = 0;
  for (const std::vector<std::size_t>& cluster : clusters_of(of.points, cluster_points)) {
    if (advanced) advanced(done);
    if (lines.rows() < cluster.size()) lines = Matrix(cluster.size(), size());
    const Matrix points = rows_at(of.points, cluster), weights = rows_at(of.weights, cluster);
    const Vector left =
        variances_left({points, of.probes, weights}, lines.view().row_range(0, cluster.size()));
    for (std::size_t i = 0; i < cluster.size(); ++i) result[cluster[i]] = prior.variance * left[i];
    done += cluster.size();
  }
  return result;
}

}  // namespace featureflow
