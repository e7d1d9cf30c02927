#include "model/target.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "featureflow/error.hpp"
#include "numerics/blas.hpp"
#include "numerics/random.hpp"

namespace featureflow {
namespace {

// Names the condition that contributes most to the rounding error, and says how to reduce it.
[[noreturn]] void refuse_rounding(const Model& model, const Hyperparameters& theta,
                                  const Conjugate& conjugate) {
  const Vector precisions = conjugate.precisions();
  std::size_t worst = 0;
  double most = 0, distance = 0;
  for (std::size_t s = 0; s < precisions.size(); ++s) {
    const auto& [c, quadratic] = model.exact()[s];
    const double squares = quadratic.squares / std::pow(theta.noise_scales[c], 2);
    const double size = std::max(precisions[s], std::sqrt(precisions[s] * squares));
    if (!(size > most)) continue;
    worst = c;
    most = size;
    distance = std::sqrt(squares / precisions[s]);
  }
  const double excess = std::numeric_limits<double>::epsilon() * most *
                        static_cast<double>(precisions.size()) / Conjugate::most_rounding;
  const double factor = std::max(2.0, std::ceil(1.5 * std::sqrt(excess)));
  constexpr double implausible = 10;  // prior standard deviations from the mean
  throw InputError(fmt::format(
      "condition '{}' is too precise to solve in double precision; {}raise its noise by a factor "
      "of {:.2g} or more, or lower prior.variance",
      model.name(worst),
      distance > implausible
          ? fmt::format("its values lie {:.2g} prior standard deviations from prior.mean, so set "
                        "or learn the mean, ",
                        distance)
          : "",
      factor));
}

}  // namespace

Target::Target(ModelPointer model, Hyperparameters theta)
    : model_(std::move(model)), theta_(std::move(theta)), conjugate_(*model_, theta_) {
  if (!(conjugate_.rounding(Conjugate::most_rounding) <= Conjugate::most_rounding)) {
    refuse_rounding(*model_, theta_, conjugate_);
  }
}

// About a minute's work for one core, but at least enough for one useful round.
std::size_t Target::budget(std::size_t chains) const {
  constexpr double minute_flops = 1.5e12, least = 1e3, most = 1e5;
  const auto n = static_cast<double>(size());
  const double flops = model_->shape().probes * (4 * std::min(n, 256.0) + 100) + 4 * n * n;
  return static_cast<std::size_t>(std::clamp(minute_flops / (flops * double(chains)), least, most));
}

Matrix Target::watched() const {
  const Range parameters = model_->blocks().parameters;
  Matrix units(size(), parameters.count);
  for (std::size_t j = 0; j < parameters.count; ++j) units(parameters.first + j, j) = 1;
  return units.empty() ? units : conjugate_.pull_back(row_ranks(), std::move(units));
}

Matrix Target::coefficients(ConstView latent) const {
  return conjugate_.coefficients(row_ranks(), Matrix(latent));
}

Particles Target::evaluate(Matrix latent, Wanted wanted) const {
  Particles result = model_->evaluate(coefficients(latent), theta_, wanted);
  result.position = std::move(latent);
  if (wanted != Wanted::value) {
    result.gradient = conjugate_.pull_back(row_ranks(), std::move(result.gradient));
  }
  return result;
}

Matrix Target::curvature(ConstView latent, Among among) const {
  return conjugate_.pull_back_curvature(*model_->curvature(coefficients(latent), theta_, among));
}

std::vector<Matrix> Target::curvature_roots(ConstView latent) const {
  std::vector<Matrix> roots = model_->curvature_roots(coefficients(latent), theta_);
  for (Matrix& root : roots) root = conjugate_.pull_back(row_ranks(), transpose(root));
  return roots;
}

Target Target::relaxed() const {
  Target copy = *this;
  copy.theta_.relaxed = true;
  return copy;
}

Particles Target::finite_start() const {
  Particles centre = evaluate(Matrix(size(), 1));
  if (std::isfinite(centre.value(0, 0))) return centre;
  constexpr std::size_t batch = 64, batches = 16;
  Matrix draws;
  for (std::size_t b = 0; b < batches; ++b) {
    draws = normal_columns(size(), batch, 0, Purpose::start, b);
    const Particles tried = evaluate(draws);
    const auto values = tried.value.flat();
    const auto best = std::ranges::max_element(values);
    if (std::isfinite(*best)) return tried.columns({std::size_t(best - values.begin()), 1});
  }
  model_->blame_row(model_->values(coefficients(draws), theta_));
}

Quadratic expand_likelihood(const Model& model, const Hyperparameters& theta,
                            const Matrix& coefficients, Among among) {
  const Particles at = model.evaluate(coefficients, theta, Wanted::both);
  return {.gram = model.curvature(coefficients, theta, among),
          .linear = mean_column(at.gradient),
          .constant = mean_column(at.value)(0, 0),
          .origin = mean_column(coefficients)};
}

}  // namespace featureflow
