#include "model/model.hpp"

#include <algorithm>
#include <cmath>
#include <exception>
#include <limits>
#include <numeric>

#include "featureflow/error.hpp"
#include "parallel/spread.hpp"

namespace featureflow {
namespace {

Strictness strictness(const Hyperparameters& theta, std::size_t condition) {
  return {theta.noise_scales[condition], theta.relaxed};
}

double average(const Vector& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

Model::Model(const Communicator& comm, const Conditions& conditions, Blocks blocks,
             std::vector<Parameter> parameters)
    : ranks_(comm),
      row_ranks_(conditions.replicated ? Communicator::self() : comm),
      conditions_(conditions),
      blocks_(std::move(blocks)),
      parameters_(std::move(parameters)) {
  const Modality modality = modality_of(parameters_, conditions);
  shape_ = {modality.unimodal, modality.constant_curvature};
  for (std::size_t c = 0; c < conditions.items.size(); ++c) {
    const Condition& condition = conditions.items[c];
    if (is_conjugate(condition)) {
      exact_.push_back({c, reduce_conjugate(ranks_, blocks_, conditions, c)});
      continue;
    }
    const auto make =
        std::holds_alternative<ArealRows>(condition.rows) ? extreme_term : pointwise_term;
    row_ranks_.agree([&] { guided_.push_back({c, make(blocks_, conditions, c)}); });
    const Term& term = *guided_.back().term;
    shape_.kinked = shape_.kinked || term.kinked();
    shape_.probes += row_ranks_.sum(static_cast<double>(term.rows() * term.observation().probes()));
  }
}

bool Model::guides(Input::Kind kind, std::size_t index) const {
  return std::ranges::any_of(guided_, [&](const Guided& guided) {
    return std::ranges::any_of(conditions_.items[guided.condition].inputs(), [&](Input input) {
      return input.kind == kind && input.index == index;
    });
  });
}

bool Model::guides(std::size_t condition) const {
  return std::ranges::find(guided_, condition, &Guided::condition) != guided_.end();
}

std::vector<const Observation*> Model::observations() const {
  std::vector<const Observation*> all(guided_.size());
  std::ranges::transform(guided_, all.begin(),
                         [](const Guided& one) { return &one.term->observation(); });
  return all;
}

std::vector<Model::Rugged> Model::rugged() const {
  std::vector<Rugged> all;
  for (const auto& [c, term] : guided_) {
    const auto* rows = std::get_if<std::shared_ptr<const Likelihood>>(&conditions_.items[c].rows);
    if (rows != nullptr && term->observation().probes() == 1 && !term->log_concave() &&
        !term->traits().unimodal) {
      all.push_back({c, **rows, term->observation()});
    }
  }
  return all;
}

std::vector<std::size_t> Model::transformed(const Hyperparameters& theta) const {
  std::vector<std::size_t> all;
  for (std::size_t j = 0; j < parameters_.size(); ++j) {
    if (!theta.held[j] && !parameters_[j].prior.is_normal()) all.push_back(j);
  }
  return all;
}

Matrix Model::values(Matrix coefficients, const Hyperparameters& theta) const {
  for (const std::size_t j : transformed(theta)) {
    for (double& z : coefficients.row(blocks_.parameters.first + j)) {
      z = parameters_[j].prior.value(z);
    }
  }
  return coefficients;
}

Particles Model::evaluate(Matrix coefficients, const Hyperparameters& theta, Wanted wanted) const {
  const std::size_t particles = coefficients.cols();
  const std::size_t slopes = wanted == Wanted::value ? 0 : size();
  Matrix packed(slopes + 2, particles);  // gradients, values, and whether a likelihood threw
  Tally tally{.gradient = packed.view().row_range(0, slopes)};
  if (wanted != Wanted::gradient) tally.log_likelihood = packed.row(slopes);
  const std::vector<std::size_t> normalised = transformed(theta);
  const Matrix converted = normalised.empty() ? Matrix() : values(coefficients, theta);
  std::exception_ptr failure;
  try {
    for (const auto& [condition, term] : guided_) {
      term->evaluate(normalised.empty() ? coefficients : converted, strictness(theta, condition),
                     tally);
    }
  } catch (const std::exception&) {
    failure = std::current_exception();
    packed(slopes + 1, 0) = 1;
  }
  row_ranks_.sum(packed.flat());
  if (packed(slopes + 1, 0) > 0) {
    row_ranks_.agree([&] {
      if (failure) std::rethrow_exception(failure);
    });
  }

  for (const std::size_t j : normalised) {
    const std::size_t row = blocks_.parameters.first + j;
    for (std::size_t k = 0; k < particles && slopes > 0; ++k) {
      packed(row, k) *= parameters_[j].prior.slope(coefficients(row, k));
    }
  }
  const Vector squares = column_dots(tally.gradient, tally.gradient);
  for (std::size_t j = 0; j < particles; ++j) {
    if (std::isfinite(packed(slopes, j) + squares[j])) continue;
    fill(columns_of(packed, {j, 1}), 0);
    packed(slopes, j) = -std::numeric_limits<double>::infinity();
  }
  return {std::move(coefficients), Matrix(tally.gradient),
          Matrix(packed.view().row_range(slopes, 1))};
}

Matrix Model::weights_of(const Guided& guided, ConstView coefficients, const Hyperparameters& theta,
                         Tally tally) {
  const Observation& observation = guided.term->observation();
  Matrix weights(observation.points(), observation.probes() * observation.probes());
  tally.curvature = weights;
  guided.term->evaluate(coefficients, strictness(theta, guided.condition), tally);
  return weights;
}

std::shared_ptr<const Matrix> Model::curvature(ConstView coefficients, const Hyperparameters& theta,
                                               Among among) const {
  // Ranks that hold the same rows divide the matrix between them instead.
  const bool banded = replicated() && among == Among::all_ranks && size() >= smallest_spread;
  const Communicator& comm = banded ? ranks_ : row_ranks_;
  std::vector<bool> held(theta.held_weights.size());
  for (std::size_t f = 0; f < held.size(); ++f) held[f] = !theta.held_weights[f].empty();
  const bool constant = shape_.constant_curvature && std::ranges::count(held, true) == 0;
  const bool stale = !constant_curvature_.second || constant_curvature_.first != theta.noise_scales;
  if (constant && !comm.any(stale)) return constant_curvature_.second;

  auto gram = std::make_shared<Matrix>(size(), size());
  const Matrix converted = values(Matrix(coefficients), theta);
  const std::vector<Range> bands = banded ? own_bands(comm, size()) : std::vector{Range{0, size()}};
  comm.agree([&] {
    for (const Guided& guided : guided_) {
      guided.term->observation().add_gram(weights_of(guided, converted, theta), *gram, bands, held);
    }
  });
  (banded ? share_bands : sum_lower)(comm, *gram);
  for (const std::size_t j : transformed(theta)) {
    const std::size_t row = blocks_.parameters.first + j;
    double slope = 0;
    for (const double z : coefficients.row(row)) slope += parameters_[j].prior.slope(z);
    slope /= static_cast<double>(coefficients.cols());
    for (std::size_t k = 0; k <= row; ++k) (*gram)(row, k) *= slope;
    for (std::size_t k = row; k < size(); ++k) (*gram)(k, row) *= slope;
  }
  if (constant) constant_curvature_ = {theta.noise_scales, gram};
  return gram;
}

bool Model::has_thin_root() const {
  const auto plain = [](const Guided& guided) { return guided.term->observation().plain(); };
  return replicated() && size() == field(0).range.count &&
         2 * shape_.probes < static_cast<double>(size()) && std::ranges::all_of(guided_, plain);
}

std::vector<Matrix> Model::curvature_roots(ConstView coefficients,
                                           const Hyperparameters& theta) const {
  std::vector<Vector> lines(coefficients.cols());
  for (const auto& [condition, term] : guided_) {
    const std::vector<Matrix> weights =
        term->curvatures(coefficients, strictness(theta, condition));
    for (std::size_t j = 0; j < lines.size(); ++j) {
      const Matrix root = term->observation().gram_root(weights[j]);
      lines[j].insert(lines[j].end(), root.flat().begin(), root.flat().end());
    }
  }
  std::vector<Matrix> roots;
  for (Vector& own : lines) {
    const std::size_t rows = own.size() / size();
    roots.emplace_back(rows, size(), std::move(own));
  }
  return roots;
}

Model::Fit Model::fit(ConstView coefficients, const Hyperparameters& theta) const {
  const Vector& noise_scales = theta.noise_scales;
  Fit fit{Vector(noise_scales.size()), Vector(noise_scales.size())};
  for (const auto& [c, quadratic] : exact_) {
    const double squares = average(quadratic.residual_squares(coefficients));
    fit.log_likelihood[c] = quadratic.log_likelihood(squares, noise_scales[c]);
    fit.misfit[c] = squares / (quadratic.rows * noise_scales[c] * noise_scales[c]);
  }
  for (const Guided& guided : guided_) {
    Vector values(coefficients.cols());
    double misfit = 0;
    if (const HeavyTailed* tails = heavy_tails(conditions_.items[guided.condition])) {
      guided.term->evaluate(coefficients, strictness(theta, guided.condition),
                            {.log_likelihood = values});
      double sum = 0;
      guided.term->observation().sweep(coefficients, {}, [&](auto rows, View outputs, View) {
        sum += log_residuals(*tails, rows, outputs, noise_scales[guided.condition]);
      });
      const std::size_t count = row_ranks_.total(guided.term->rows() * values.size());
      misfit = robust_misfit(*tails, row_ranks_.sum(sum) / static_cast<double>(count));
    } else {
      misfit = score_misfit(guided, coefficients, theta, values);
    }
    fit.log_likelihood[guided.condition] = row_ranks_.sum(average(values));
    fit.misfit[guided.condition] = conditions_.items[guided.condition].has_misfit
                                       ? misfit
                                       : std::numeric_limits<double>::quiet_NaN();
  }
  return fit;
}

// If the likelihood is correct, its squared score averages to its curvature (Fisher's information).
double Model::score_misfit(const Guided& guided, ConstView coefficients,
                           const Hyperparameters& theta, Vector& log_likelihoods) const {
  double slopes = 0, trace = 0;
  row_ranks_.agree([&] {
    const Matrix weights =
        weights_of(guided, coefficients, theta,
                   {.log_likelihood = log_likelihoods, .slope_squares = {&slopes, 1}});
    const std::size_t probes = guided.term->observation().probes();
    for (std::size_t i = 0; i < weights.rows(); ++i) {
      for (std::size_t k = 0; k < probes; ++k) trace += weights(i, k * probes + k);
    }
  });
  slopes = row_ranks_.sum(slopes) / static_cast<double>(coefficients.cols());
  trace = row_ranks_.sum(trace);
  if (slopes == 0) return 0;
  // A linear log-likelihood has no curvature, so its misfit is undefined.
  return trace > 0 ? slopes / trace : std::numeric_limits<double>::quiet_NaN();
}

void Model::blame_row(ConstView coefficients) const {
  std::size_t fewest = SIZE_MAX;
  std::string culprit;
  for (const Guided& guided : guided_) {
    std::vector<std::size_t> counts;
    row_ranks_.agree([&] { counts = guided.term->count_finite(coefficients); });
    const auto worst = std::ranges::min_element(counts);
    if (worst == counts.end() || *worst >= fewest) continue;
    fewest = *worst;
    const Condition& condition = conditions_.items[guided.condition];
    const auto row = static_cast<std::size_t>(worst - counts.begin());
    culprit = "condition '" + condition.name + "', " +
              (condition.origin ? condition.origin(row) : "row " + std::to_string(row));
  }
  const bool mine = static_cast<double>(fewest) == row_ranks_.min(static_cast<double>(fewest));
  row_ranks_.agree([&] {
    if (!mine) return;
    throw InputError(culprit +
                     (fewest == 0 ? ": the log-likelihood is finite for no field that was tried"
                                  : ": no field that was tried makes this row and all the others "
                                    "finite at once") +
                     "; check the row, or set prior.mean where it is finite");
  });
  throw std::logic_error("no rank named a row");
}

}  // namespace featureflow
