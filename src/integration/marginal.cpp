#include "integration/marginal.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "model/target.hpp"
#include "numerics/blas.hpp"
#include "numerics/random.hpp"

namespace featureflow {
namespace {

// The finite-difference step in z for a parameter that a link uses. The Metropolis test corrects
// for the gradient's error.
constexpr double difference_step = 1e-4;
// The numbers of random test vectors for the trace estimate: in each gradient, and once for its
// correction.
constexpr std::size_t gradient_vectors = 12, calibration_vectors = 256;

// Columns of random signs, the same on every call.
Matrix sign_vectors(std::size_t rows, std::size_t count) {
  Matrix test_vectors = normal_columns(rows, count, 0, Purpose::monitor, count);
  for (double& entry : test_vectors.flat()) entry = entry < 0 ? -1 : 1;
  return test_vectors;
}

Matrix column_of(std::span<const double> values) {
  return {values.size(), 1, Vector(values.begin(), values.end())};
}

// The same expansion, up to a constant, about zero. The prior's centre is mostly zeros, so the
// slope there then costs little.
Quadratic about_zero(Quadratic expansion) {
  expansion.linear = expansion.slope(Matrix(expansion.origin.rows(), 1));
  expansion.origin = {};
  return expansion;
}

}  // namespace

// The Gaussian of the inner unknowns, given the outer ones.
class Marginal::Conditional {
 public:
  Conditional(const Marginal& marginal, std::span<const double> outer)
      : theta(marginal.theta_at(outer)) {
    if (!theta.valid()) return;
    const Model& model = *marginal.model_;
    const Quadratic* surrogate = marginal.surrogate_ ? &*marginal.surrogate_ : nullptr;
    if (model.guided() && surrogate == nullptr) {
      // The log-likelihood is quadratic in the inner unknowns, so its expansion is exact.
      Matrix origin = model.centre(theta);
      const Vector scale = model.scale(theta);
      for (std::size_t j = 0; j < scale.size(); ++j) {
        if (scale[j] > 0) origin(j, 0) = marginal.reference_(j, 0);
      }
      surrogate = &expansion_.emplace(expand_likelihood(model, theta, origin, Among::row_ranks));
      if (!std::isfinite(surrogate->constant)) return;
    }
    gaussian.emplace(model, theta, surrogate, marginal.row_ranks());
    if (!(gaussian->rounding(Conjugate::most_rounding) <= Conjugate::most_rounding))
      gaussian.reset();
  }
  Conditional(const Conditional&) = delete;
  Conditional& operator=(const Conditional&) = delete;

  Hyperparameters theta;
  std::optional<Conjugate> gaussian;  // absent where the density is 0, or cannot be computed

 private:
  std::optional<Quadratic> expansion_;
};

Marginal::Marginal(const Settings& settings, ModelPointer model, Hyperparameters theta,
                   Partition partition, const Matrix& reference)
    : settings_(settings),
      model_(std::move(model)),
      theta_(std::move(theta)),
      partition_(std::move(partition)),
      dealt_(model_->replicated() || !model_->guided()),
      row_ranks_(dealt_ ? Communicator::self() : model_->row_ranks()),
      reference_(mean_column(reference)) {
  if (!partition_.exact) surrogate_ = about_zero(expand_likelihood(*model_, theta_, reference));
  const Vector scale = model_->scale(theta_);
  const Matrix centre = model_->centre(theta_);
  const auto weight = [&](std::size_t j) { return (reference_(j, 0) - centre(j, 0)) / scale[j]; };
  for (const std::size_t j : partition_.parameters) {
    const std::optional<double> held = theta_.held[j];
    guess_.push_back(held ? *held : weight(model_->blocks().parameters.first + j));
  }
  for (const std::size_t f : partition_.fields) {
    const Range range = model_->field(f).range;
    for (std::size_t j = range.first; j < range.end(); ++j) guess_.push_back(weight(j));
  }
  outer_ = guess_.size();
  correction_.resize(outer_);
  const auto linked = std::ranges::count_if(theta_.held, &std::optional<double>::has_value);
  if (std::ssize(guess_) > linked) test_vectors_ = sign_vectors(model_->size(), gradient_vectors);
}

Hyperparameters Marginal::theta_at(std::span<const double> outer) const {
  Hyperparameters theta = theta_;
  auto next = outer.begin();
  for (const std::size_t j : partition_.parameters) theta.held[j] = *next++;
  for (const std::size_t f : partition_.fields) {
    const auto count = static_cast<std::ptrdiff_t>(model_->field(f).range.count);
    theta.held_weights[f].assign(next, next + count);
    next += count;
  }
  theta.follow(settings_.links, settings_.parameters);
  return theta;
}

// The chain rule, for each parameter that a link uses: it moves the prior's centre and scales, and
// the conjugate conditions' noise. `slopes` is the mean gradient in the coefficients. The result is
// NaN for a parameter that changes a guided condition's noise.
Vector Marginal::linked_slopes(const Conditional& given, const Vector& state,
                               const Matrix& slopes) const {
  Vector result(parameter_count());
  if (std::ranges::none_of(theta_.held, &std::optional<double>::has_value)) return result;
  const Conjugate& gaussian = given.gaussian.value();
  const Conjugate::Slopes inner = gaussian.slopes(!model_->exact().empty());
  const Matrix centre = model_->centre(given.theta);
  for (std::size_t i = 0; i < result.size(); ++i) {
    if (!theta_.held[partition_.parameters[i]]) continue;
    Vector moved = state;
    moved[i] += difference_step;
    const Hyperparameters theta = theta_at(moved);
    if (!theta.valid()) continue;
    Matrix shift = model_->centre(theta);
    add(centre, shift, -1);
    double change = dot(shift.flat(), slopes.flat());
    const Vector scale = model_->scale(theta);
    for (std::size_t j = 0; j < scale.size(); ++j) {
      if (scale[j] > 0) change += inner.log_scale[j] * (scale[j] / gaussian.scale()[j] - 1);
    }
    for (std::size_t c = 0; c < theta.noise_scales.size(); ++c) {
      const double growth = theta.noise_scales[c] / given.theta.noise_scales[c] - 1;
      if (growth != 0) change += model_->guides(c) ? std::nan("") : inner.log_noise[c] * growth;
    }
    result[i] = change / difference_step;
  }
  return result;
}

// Fisher's identity: the marginal's gradient is the log-likelihood's, averaged over the inner
// posterior. That gradient is quadratic in the inner unknowns, so antithetic pairs about their mean
// give the average, apart from the error of estimating a trace from a few random test vectors.
Vector Marginal::outer_slopes(const Conditional& given, const Vector& state,
                              const Matrix& test_vectors) const {
  const Conjugate& gaussian = given.gaussian.value();
  Matrix pairs(model_->size(), 2 * test_vectors.cols());
  add(test_vectors, columns_of(pairs, {0, test_vectors.cols()}), 1);
  add(test_vectors, columns_of(pairs, {test_vectors.cols(), test_vectors.cols()}), -1);
  Matrix slopes = mean_column(model_
                                  ->evaluate(gaussian.coefficients(row_ranks(), std::move(pairs)),
                                             given.theta, Wanted::gradient)
                                  .gradient);
  for (const auto& [c, quadratic] : model_->exact()) {
    add(quadratic.slope(gaussian.mean_coefficients()), slopes,
        std::pow(given.theta.noise_scales[c], -2));
  }
  Vector result = linked_slopes(given, state, slopes);
  for (std::size_t i = 0; i < parameter_count(); ++i) {
    const std::size_t j = partition_.parameters[i];
    if (theta_.held[j]) continue;
    result[i] = slopes(model_->blocks().parameters.first + j, 0) *
                model_->parameters()[j].prior.slope(state[i]);
  }
  for (const std::size_t f : partition_.fields) {
    std::size_t j = model_->field(f).range.first;
    for (const double scale : model_->field(f).basis->scale(given.theta.priors[f])) {
      result.push_back(scale * slopes(j++, 0));
    }
  }
  return result;
}

// The trace estimate's error changes slowly with the outer unknowns, so a constant removes most of
// it.
void Marginal::calibrate(const Vector& outer) {
  if (test_vectors_.empty()) return;
  const Conditional given(*this, outer);
  if (!given.gaussian) return;
  std::ranges::transform(
      outer_slopes(given, outer, sign_vectors(model_->size(), calibration_vectors)),
      outer_slopes(given, outer, test_vectors_), correction_.begin(), std::minus<>());
}

Marginal::Given Marginal::given(std::span<const double> outer) const {
  return std::make_shared<const Conditional>(*this, outer);
}

// The density of the weights is the likelihood times their prior. Dividing by the approximating
// Gaussian's density gives log L in its white coordinates.
void Marginal::evaluate_batch(std::span<const Given> given, std::span<const std::size_t> batch,
                              Wanted wanted, Particles& result) const {
  const std::size_t n = model_->size();
  const auto gaussian = [&](std::size_t k) -> const Conjugate& {
    return given[batch[k]]->gaussian.value();
  };
  std::vector<Matrix> weights;
  Matrix coefficients(n, batch.size());
  for (std::size_t k = 0; k < batch.size(); ++k) {
    Matrix own(columns_of(result.position, {batch[k], 1}));
    const double white_squares = dot(own.flat(), own.flat());
    own = gaussian(k).weight_changes(row_ranks(), std::move(own));
    const Vector& scale = gaussian(k).scale();
    for (std::size_t i = 0; i < n; ++i) {
      coefficients(i, k) = gaussian(k).mean_coefficients()(i, 0) + scale[i] * own(i, 0);
      own(i, 0) += gaussian(k).mean_weights()(i, 0);
    }
    result.value(0, batch[k]) =
        (white_squares - dot(own.flat(), own.flat()) - gaussian(k).log_determinant()) / 2;
    weights.push_back(std::move(own));
  }
  const Hyperparameters& theta = given[batch[0]]->theta;
  Particles at = model_->evaluate(std::move(coefficients), theta, wanted);
  for (const auto& [c, quadratic] : model_->exact()) {
    quadratic.add_to(at.value.flat(), at.gradient, at.position, theta.noise_scales[c]);
  }
  for (std::size_t k = 0; k < batch.size(); ++k) {
    result.value(0, batch[k]) += at.value(0, k);
    if (wanted == Wanted::value) continue;
    const Vector& scale = gaussian(k).scale();
    Matrix slope = std::move(weights[k]);
    for (std::size_t i = 0; i < n; ++i) slope(i, 0) = scale[i] * at.gradient(i, k) - slope(i, 0);
    slope = gaussian(k).pull_back_weights(row_ranks(), std::move(slope));
    for (std::size_t i = 0; i < n; ++i) {
      result.gradient(i, batch[k]) = slope(i, 0) + result.position(i, batch[k]);
    }
  }
}

Particles Marginal::evaluate(std::span<const Given> given, Matrix white, Wanted wanted) const {
  const std::size_t count = given.size(), n = white.rows();
  const bool slopes = wanted != Wanted::value;
  Particles result{std::move(white), Matrix(slopes ? n : 0, count), Matrix(1, count)};
  std::vector<std::size_t> possible;
  for (std::size_t j = 0; j < count; ++j) {
    const std::optional<Conjugate>& gaussian = given[j]->gaussian;
    result.value(0, j) = gaussian ? gaussian->log_evidence() : -HUGE_VAL;
    if (gaussian && surrogate_) possible.push_back(j);
  }
  // The likelihood depends on the hyperparameters only through the noise, so columns that agree in
  // that share one pass over the rows.
  for (auto next = possible.begin(); next != possible.end();) {
    const Hyperparameters& theta = given[*next]->theta;
    const auto last = std::find_if(next, possible.end(), [&](std::size_t j) {
      return given[j]->theta.noise_scales != theta.noise_scales;
    });
    const std::span batch(std::exchange(next, last), last);
    evaluate_batch(given, batch, slopes ? Wanted::both : wanted, result);
  }
  return result;
}

// Fills `gradient` unless it is empty.
double Marginal::evaluate_one(const Vector& state, std::span<double> gradient) const {
  const std::array given{this->given(state)};
  const Particles inner = evaluate(given, column_of(std::span(state).subspan(outer_)),
                                   gradient.empty() ? Wanted::value : Wanted::both);
  const double value = inner.value(0, 0);
  if (!gradient.empty()) std::ranges::copy(inner.gradient.flat(), gradient.subspan(outer_).begin());
  if (gradient.empty() || !std::isfinite(value)) return value;

  if (!test_vectors_.empty()) {
    std::ranges::transform(outer_slopes(*given[0], state, test_vectors_), correction_,
                           gradient.begin(), std::plus<>());
  }
  for (std::size_t i = 0; i < parameter_count(); ++i) {
    if (!test_vectors_.empty() && !std::isnan(gradient[i])) continue;
    Vector moved = state;
    moved[i] += difference_step;
    gradient[i] = (evaluate_one(moved, {}) - value) / difference_step;
  }
  return value;
}

Particles Marginal::evaluate(Matrix latent, Wanted wanted) const {
  const std::size_t count = latent.cols();
  const Matrix states = transpose(latent);
  Matrix gradients(count, wanted == Wanted::value ? 0 : size()), values(1, count);
  for (std::size_t j = 0; j < count; ++j) {
    const std::span<double> gradient = gradients.row(j);
    values(0, j) = evaluate_one({states.row(j).begin(), states.row(j).end()}, gradient);
    if (std::isfinite(values(0, j) + dot(gradient, gradient))) continue;
    values(0, j) = -HUGE_VAL;
    std::ranges::fill(gradient, 0);
  }
  return {std::move(latent), transpose(gradients), std::move(values)};
}

// A few minutes' work for one core, but at least enough for a few rounds.
std::size_t Marginal::budget(std::size_t chains) const {
  constexpr double allowed_flops = 4e12, overhead_flops = 3e6, least = 2e3, most = 2e4;
  const auto n = static_cast<double>(model_->size());
  const double pass = model_->shape().probes * n * (partition_.exact ? n : 4);
  const double flops = (overhead_flops + n * n * n / 3 + pass) * double(1 + parameter_count());
  return static_cast<std::size_t>(
      std::clamp(allowed_flops / (flops * double(chains)), least, most));
}

Matrix Marginal::watched() const {
  Matrix units(size(), parameter_count());
  for (std::size_t i = 0; i < parameter_count(); ++i) units(i, i) = 1;
  return units;
}

Matrix Marginal::states_at(const Vector& outer, const Matrix& coefficients) const {
  Matrix states(size(), coefficients.cols());
  add_to_columns(column_of(outer), states.view().row_range(0, outer_));
  if (partition_.exact) return states;
  const Conditional given(*this, outer);
  if (!given.gaussian) return states;
  copy(given.gaussian->latent(coefficients), states.view().row_range(outer_, model_->size()));
  return states;
}

Matrix Marginal::coefficients(std::span<const Given> given, const Matrix& white) const {
  Matrix result(white.rows(), white.cols());
  for (std::size_t j = 0; j < given.size(); ++j) {
    const Conjugate& gaussian = given[j]->gaussian.value();
    copy(model_->values(gaussian.coefficients(row_ranks(), Matrix(columns_of(white, {j, 1}))),
                        given[j]->theta),
         columns_of(result, {j, 1}));
  }
  return result;
}

Matrix Marginal::coefficients(const Matrix& states, std::uint64_t seed) const {
  Matrix result(model_->size(), states.cols());
  const auto work = [&](Range group) {
    const Matrix some = transpose(columns_of(states, group));
    for (std::size_t j = 0; j < group.count; ++j) {
      const Matrix white = partition_.exact ? normal_columns(model_->size(), 1, seed, Purpose::draw,
                                                             0, group.first + j)
                                            : column_of(some.row(j).subspan(outer_));
      copy(coefficients(std::array{given(some.row(j))}, white),
           columns_of(result, {group.first + j, 1}));
    }
  };
  groups(states.cols()).each(work, {&result});
  return result;
}

}  // namespace featureflow
