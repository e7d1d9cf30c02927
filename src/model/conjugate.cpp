#include "model/conjugate.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "parallel/spread.hpp"

namespace featureflow {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();
// A weight whose precision and squared slope are below this moves no row by 1e-5 of its noise.
constexpr double negligible = 1e-10;
// The problem is solved in the space of the rows if there are this many times more weights than
// rows. That factor is not refined, so it is used only if rounding is negligible.
constexpr std::size_t thin_ratio = 4;
constexpr double most_thin_rounding = 1e-5;

// The log-likelihood's gradient.
Matrix gradient_of(const Quadratic& quadratic, double noise_scale, ConstView at) {
  Matrix gradient = quadratic.slope(at);
  for (double& value : gradient.flat()) value /= noise_scale * noise_scale;
  return gradient;
}

// The sum over the conjugate rows of ((value - prior mean) / noise)^2.
double squares(const Model& model, const Vector& noise_scales) {
  double total = 0;
  for (const auto& [c, quadratic] : model.exact()) {
    total += quadratic.squares / std::pow(noise_scales[c], 2);
  }
  return total;
}

// Entry (i, j) of the precision A is rounded by about epsilon sqrt(A_ii A_jj), and entry i of the
// right-hand side by epsilon sqrt(A_ii squares). The posterior's covariance C turns those into
// errors of epsilon kappa and epsilon sqrt(kappa squares), with kappa the sum of A_ii C_ii.
double rounding_error(const Model& model, const Vector& scale, const Vector& noise_scales,
                      const Vector& variances) {
  double kappa = 0;
  for (const auto& [c, quadratic] : model.exact()) {
    for (std::size_t j = 0; j < scale.size(); ++j) {
      kappa += (*quadratic.gram)(j, j) * std::pow(scale[j] / noise_scales[c], 2) * variances[j];
    }
  }
  return epsilon * std::max(kappa, std::sqrt(kappa * squares(model, noise_scales)));
}

}  // namespace

double rounding_bound(const Model& model, const Hyperparameters& theta) {
  return rounding_error(model, model.scale(theta), theta.noise_scales, Vector(model.size(), 1));
}

Conjugate::Conjugate(const Model& model, const Hyperparameters& theta, const Quadratic* surrogate,
                     std::optional<Communicator> ranks)
    : model_(model),
      ranks_(ranks.value_or(model.ranks())),
      noise_scales_(theta.noise_scales),
      scale_(model.scale(theta)),
      mean_(model.size(), 1),
      mean_field_(model.centre(theta)) {
  for (const auto& [c, quadratic] : model.exact())
    sources_.push_back({&quadratic, theta.noise_scales[c]});
  if (surrogate != nullptr) sources_.push_back({surrogate, 1});
  for (const auto& [quadratic, noise] : sources_) {
    add(gradient_of(*quadratic, noise, mean_field_), mean_);
    log_evidence_ += quadratic->log_likelihood(quadratic->residual_squares(mean_field_)[0], noise);
  }
  scale_rows(mean_, scale_);
  factor();
  if (!solver_) {
    log_evidence_ = -std::numeric_limits<double>::infinity();
    return;
  }
  solver_->colour_adjoint(ranks_, mean_);
  log_evidence_ += (dot(mean_.flat(), mean_.flat()) - solver_->log_determinant()) / 2;
  solver_->colour(ranks_, mean_);
  for (std::size_t i = 0; i < scale_.size(); ++i) mean_field_(i, 0) += scale_[i] * mean_(i, 0);
}

// A basis built for a range of length scales has many features of negligible variance at any one of
// them, and held unknowns have no variance. These keep their prior and are not factored.
void Conjugate::factor() {
  const std::size_t n = scale_.size();
  std::vector<std::size_t> active;
  for (std::size_t j = 0; j < n; ++j) {
    double precision = 0;
    for (const auto& [quadratic, noise] : sources_) {
      precision += (*quadratic->gram)(j, j) * (scale_[j] / noise) * (scale_[j] / noise);
    }
    if (!(precision + mean_(j, 0) * mean_(j, 0) < negligible)) active.push_back(j);
  }
  std::vector<PrecisionTerm> terms;
  std::size_t rank = 0;
  for (const auto& [quadratic, noise] : sources_) {
    terms.push_back({quadratic->gram.get(), &quadratic->root, noise});
    rank += quadratic->root.empty() ? n : quadratic->root.rows();
  }
  if (rank > 0 && thin_ratio * rank < active.size() &&
      rounding_error(model_, scale_, noise_scales_, Vector(n, 1)) < most_thin_rounding) {
    solver_ = thin_solver(terms, scale_);
    return;
  }
  if (4 * active.size() > 3 * n) {  // too few are negligible to repay the copying
    active.resize(n);
    std::iota(active.begin(), active.end(), 0);
  }
  Matrix slopes(n, 1);
  for (const std::size_t j : active) slopes(j, 0) = mean_(j, 0);
  mean_ = std::move(slopes);
  solver_ = dense_solver(ranks_, std::move(terms), scale_, std::move(active));
}

// Fisher's identity in its centred form: the slope in log scale_j is E[xi_j^2] - 1.
Conjugate::Slopes Conjugate::slopes(bool of_noise) const {
  const std::size_t n = scale_.size();
  // The sources' traces have a sum that is known from the diagonal, so the last is found by
  // subtraction.
  const std::size_t traces = of_noise && !sources_.empty() ? sources_.size() - 1 : 0;
  const InverseSummary covariance = solver_->inverse(ranks_, traces);
  Slopes slopes{Vector(n), Vector(n), Matrix(n, 1), Vector(noise_scales_.size()), {}};
  double trace_left = 0;
  for (std::size_t j = 0; j < n; ++j) {
    slopes.informed[j] = 1 - covariance.diagonal[j];
    slopes.log_scale[j] = mean_(j, 0) * mean_(j, 0) - slopes.informed[j];
    trace_left += slopes.informed[j];
  }
  for (std::size_t s = 0; s < sources_.size(); ++s) {
    const auto& [quadratic, noise] = sources_[s];
    add(gradient_of(*quadratic, noise, mean_field_), slopes.centre);
    if (!of_noise) continue;
    const double trace = s < traces ? covariance.traces[s] : trace_left;
    trace_left -= trace;
    slopes.freedom.push_back(trace);
    if (s >= model_.exact().size()) continue;
    slopes.log_noise[model_.exact()[s].condition] =
        quadratic->residual_squares(mean_field_)[0] / (noise * noise) + trace - quadratic->rows;
  }
  return slopes;
}

Vector Conjugate::precisions() const {
  Vector totals;
  for (const auto& [quadratic, noise] : sources_) {
    double& total = totals.emplace_back(0);
    for (std::size_t j = 0; j < scale_.size(); ++j) {
      total += (*quadratic->gram)(j, j) * std::pow(scale_[j] / noise, 2);
    }
  }
  return totals;
}

double Conjugate::rounding(double enough) const {
  if (!std::isfinite(log_evidence_)) return INFINITY;
  const double bound = rounding_error(model_, scale_, noise_scales_, Vector(scale_.size(), 1));
  if (bound <= enough) return bound;
  return rounding_error(model_, scale_, noise_scales_, solver_->inverse(ranks_, 0).diagonal);
}

double Conjugate::evidence_rounding() const {
  return epsilon * squares(model_, noise_scales_);
}

Moments Conjugate::moments() const {
  const auto mean = mean_field_.flat();
  return {
      Moments::Source::exact, {mean.begin(), mean.end()}, scale_, solver_->cholesky_factor(ranks_)};
}

Matrix Conjugate::weight_changes(const Communicator& comm, Matrix latent) const {
  solver_->colour(comm, latent);
  return latent;
}

Matrix Conjugate::coefficients(const Communicator& comm, Matrix latent) const {
  latent = weight_changes(comm, std::move(latent));
  scale_rows(latent, scale_);
  add_to_columns(mean_field_, latent);
  return latent;
}

Matrix Conjugate::pull_back(const Communicator& comm, Matrix gradient) const {
  scale_rows(gradient, scale_);
  return pull_back_weights(comm, std::move(gradient));
}

Matrix Conjugate::pull_back_weights(const Communicator& comm, Matrix gradient) const {
  solver_->colour_adjoint(comm, gradient);
  return gradient;
}

Matrix Conjugate::pull_back_curvature(Matrix curvature) const {
  for (std::size_t i = 0; i < curvature.rows(); ++i) {
    for (std::size_t j = 0; j <= i; ++j) curvature(i, j) *= scale_[i] * scale_[j];
  }
  solver_->whiten_symmetric(model_.row_ranks(), curvature);
  return curvature;
}

Matrix Conjugate::latent(Matrix coefficients) const {
  add_to_columns(mean_field_, coefficients, -1);
  Vector inverse = scale_;
  for (double& value : inverse) value = value > 0 ? 1 / value : 0;
  scale_rows(coefficients, inverse);
  solver_->whiten(coefficients);
  return coefficients;
}

}  // namespace featureflow
