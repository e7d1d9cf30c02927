#include "scoring/conjugate_rows.hpp"

#include <algorithm>

#include "condition/quadratic.hpp"
#include "model/coefficients.hpp"
#include "numerics/blas.hpp"
#include "scoring/row_selection.hpp"

namespace featureflow {

ConjugateRows::ConjugateRows(const Setup& setup, const StoredResult& fit, const Communicator& comm)
    : conditions_(setup.conditions), comm_(comm), fields_(setup.settings.fields) {
  Hyperparameters theta(setup.settings, conditions_);
  std::vector<BasisPointer> bases;
  for (std::size_t f = 0; f < fields_.size(); ++f) {
    theta.priors[f] = fields_[f].prior = fit.model.fields[f].prior;
    bases.push_back(fit.model.fields[f].basis);
  }
  std::vector<OffsetBasis> offset_bases;
  for (std::size_t c = 0; c < fit.conditions.size(); ++c) {
    noise_scales_.push_back(fit.conditions[c].noise_scale);
    for (std::size_t k = 0; k < fit.conditions[c].offsets.size(); ++k) {
      const OffsetPosterior& fitted = fit.conditions[c].offsets[k].posterior;
      theta.offsets[c][k] = {fitted.sd, fitted.lengthscale};
      offset_bases.push_back(fitted.basis);
    }
  }
  const std::vector<Parameter>& parameters = setup.settings.parameters;
  blocks_ = Blocks(fields_, bases, conditions_, std::move(offset_bases), parameters.size(),
                   std::vector<bool>(fields_.size()));
  scale_ = prior_scale(blocks_, parameters, theta);
  centre_ = prior_centre(blocks_, parameters, theta);
}

Condition ConjugateRows::whole(std::size_t index) const {
  Condition own = conditions_.items[index];
  own.origin = {};
  return conditions_.replicated ? own : gather_rows(std::move(own), comm_);
}

// A row's line is the adjoint of its own slope, so each row is a particle of one sweep.
void ConjugateRows::bind_chunk(const Condition& whole, std::size_t index,
                               std::span<const std::size_t> rows, std::size_t first,
                               Lines& out) const {
  Conditions some{std::vector<Condition>(index + 1)};
  const Condition& own = some.items[index] = select_rows(whole, rows, noise_scales_[index]);
  const auto* boxes = std::get_if<ArealRows>(&own.rows);
  const auto* gaussian = std::get_if<GaussianRows>(&own.rows);
  const Vector& noise = boxes != nullptr ? boxes->noise : gaussian->noise;
  const Vector& value = boxes != nullptr ? boxes->value : gaussian->value;
  std::vector<std::size_t> row_of;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    row_of.insert(row_of.end(), points_of_row(own, i).count, i);
    out.noise[first + i] = noise[i];
    out.residuals(first + i, 0) = value[i] / noise[i];
  }
  const Observation observation(blocks_, some, index, {0, row_of.size()});
  const auto each_output = [&](std::span<const std::uint32_t> points, const auto& act) {
    for (std::size_t line = 0; line < observation.probes() * points.size(); ++line) {
      const std::size_t row = row_of[points[line % points.size()]];
      const double mix = gaussian != nullptr && !gaussian->weights.empty()
                             ? gaussian->weights(row, line / points.size())
                             : 1 / static_cast<double>(points_of_row(own, row).count);
      act(line, row, mix / noise[row]);
    }
  };
  observation.sweep(centre_, {}, [&](std::span<const std::uint32_t> points, View means, View) {
    each_output(points, [&](std::size_t line, std::size_t row, double weight) {
      out.residuals(first + row, 0) -= weight * means(line, 0);
    });
  });
  Matrix columns(size(), rows.size());
  observation.sweep({}, columns, [&](std::span<const std::uint32_t> points, View, View slopes) {
    fill(slopes, 0);
    each_output(points, [&](std::size_t line, std::size_t row, double weight) {
      slopes(line, row) = weight;
    });
  });
  scale_rows(columns, scale_);
  copy(transpose(columns), out.lines.view().row_range(first, rows.size()));
}

ConjugateRows::Lines ConjugateRows::lines(const Condition& whole, std::size_t index,
                                          std::span<const std::size_t> rows) const {
  Lines out{Matrix(rows.size(), size()), Matrix(rows.size(), 1), Vector(rows.size())};
  for (std::size_t first = 0; first < rows.size(); first += chunk)
    bind_chunk(whole, index, rows.subspan(first, std::min(chunk, rows.size() - first)), first, out);
  return out;
}

ConjugateRows::Normal ConjugateRows::normal_equations_without(std::size_t index) const {
  Normal sums{Matrix(size(), size()), Matrix(size(), 1)};
  add_diagonal(sums.precision, 1);
  for (std::size_t c = 0; c < conditions_.items.size(); ++c) {
    if (c == index) continue;
    const Quadratic own = reduce_conjugate(comm_, blocks_, conditions_, c);
    const double weight = 1 / (noise_scales_[c] * noise_scales_[c]);
    const Matrix slope = own.slope(centre_);
    sums.squares += weight * own.residual_squares(centre_)[0];
    for (std::size_t i = 0; i < size(); ++i) {
      sums.slope(i, 0) += weight * scale_[i] * slope(i, 0);
      for (std::size_t j = 0; j <= i; ++j)
        sums.precision(i, j) += weight * scale_[i] * (*own.gram)(i, j) * scale_[j];
    }
  }
  return sums;
}

}  // namespace featureflow
