#include "condition/penalty.hpp"

#include <algorithm>

namespace featureflow {

Penalty::Penalty(Formula formula, Vector scale)
    : formula_(std::move(formula)), scale_(std::move(scale)) {
  if (!formula_.expression.linear_in_field()) {
    std::vector<Expression> outputs = formula_.gradient();
    outputs.push_back(formula_.expression);
    tape_.emplace(formula_, outputs);
    return;
  }
  form_ = linear_form(formula_);
  for (std::size_t row = 0; row < formula_.rows; ++row) {
    form_.constant[row] /= scale_[row];
    for (double& weight : form_.weights.row(row)) weight /= scale_[row];
  }
  formula_.columns.clear();
}

void Penalty::evaluate(const Batch& batch) const {
  Vector bends(batch.curvature.empty() ? 0 : batch.values.cols()), values;
  if (!tape_) return evaluate_linear(batch, bends);
  for (const RowBlock block : blocks_of(batch)) evaluate_block(batch, block, *tape_, values, bends);
}

void Penalty::evaluate_linear(const Batch& batch, std::span<double> bends) const {
  const std::size_t n = batch.rows.size(), p = formula_.probes.size();
  for (std::size_t i = 0; i < n; ++i) {
    const auto weights = form_.weights.row(batch.rows[i]);
    const auto z = batch.slopes.row(i);  // the first probe's slopes are written last
    std::ranges::transform(
        batch.values.row(i), z.begin(),
        [a = form_.constant[batch.rows[i]], b = weights[0]](double f) { return a + b * f; });
    for (std::size_t k = 1; k < p; ++k) {
      std::ranges::transform(z, batch.values.row(k * n + i), z.begin(),
                             [b = weights[k]](double sum, double f) { return sum + b * f; });
    }
    apply(z, batch.log_likelihood, bends);
    for (std::size_t k = p; k-- > 0;) {
      const double weight = weights[k];
      if (k == 0) {
        for (double& slope : z) slope *= weight;
      } else {
        std::ranges::transform(z, batch.slopes.row(k * n + i).begin(),
                               [weight](double slope) { return weight * slope; });
      }
    }
    if (bends.empty()) continue;
    const double bend = finite_mean(bends.size(), [&](std::size_t j) { return bends[j]; });
    for (std::size_t e = 0; e < p * p; ++e) {
      const double entry = bend * weights[e / p] * weights[e % p];
      batch.curvature(i, e) = std::isfinite(entry) ? entry : 0;
    }
  }
}

void Penalty::evaluate_block(const Batch& batch, RowBlock block, const BatchTape& tape,
                             Vector& values, std::span<double> bends) const {
  const std::size_t p = formula_.probes.size(), particles = batch.values.cols();
  std::vector<View> outputs;
  outputs.reserve(p + 1);
  for (std::size_t k = 0; k < p; ++k) outputs.push_back(block.of(batch.slopes, batch, k));
  values.resize(block.count * particles);
  outputs.emplace_back(values.data(), block.count, particles);
  tape.evaluate(batch, block, outputs);

  for (std::size_t i = 0; i < block.count; ++i) {
    const double inverse = 1 / scale_[batch.rows[block.first + i]];
    const auto z = outputs[p].row(i);
    for (double& value : z) value *= inverse;
    apply(z, batch.log_likelihood, bends);
    // A particle counts in all entries or in none, so that the matrix stays semidefinite.
    for (std::size_t j = 0; j < bends.size(); ++j) {
      for (std::size_t k = 0; k < p; ++k) bends[j] += 0 * (outputs[k](i, j) * outputs[k](i, j));
      bends[j] = bends[j] * inverse * inverse + 0 * z[j];
    }
    for (std::size_t e = 0; !bends.empty() && e < p * p; ++e) {
      const auto a = outputs[e / p].row(i), b = outputs[e % p].row(i);
      batch.curvature(block.first + i, e) =
          finite_mean(particles, [&](std::size_t j) { return bends[j] * (a[j] * b[j]); });
    }
    for (std::size_t k = 0; k < p; ++k) {
      const auto slopes = outputs[k].row(i);
      for (std::size_t j = 0; j < particles; ++j) slopes[j] *= inverse * z[j];
    }
  }
}

}  // namespace featureflow
