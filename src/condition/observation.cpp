#include "condition/observation.hpp"

#include <algorithm>

#include "numerics/blas.hpp"
#include "prior/mean.hpp"
#include "prior/spectrum.hpp"

namespace featureflow {
namespace {

ConstView points_of(const Condition& condition, Range points) {
  return condition.points.view().row_range(points.first, points.count);
}

}  // namespace

Observation::Observation(const Binding& binding, const Condition& condition, Range points,
                         std::span<const Probe> probes, std::size_t keep)
    : basis_(binding.basis),
      places_(points_of(condition, points)),
      decoder_(basis_, places_, probes, keep),
      points_(points.count),
      probes_(probes.size()),
      features_(binding.basis->size()) {
  const Prior& prior = *binding.prior;
  for (std::size_t k = 0; k < probes_; ++k) {
    require_differentiable(prior.kernel, probes[k]);
    if (probes[k] == Probe{}) value_probe_ = k;
    known_.push_back(prior.trend ? prior_mean(prior, places_, probes[k])
                                 : Vector{value_probe_ == k ? prior.mean : 0});
  }
  if (!value_probe_) return;
  std::size_t first = binding.first_offset;
  for (const Offset& offset : condition.offsets) {
    auto& columns = constants_.emplace_back(points_);
    for (std::size_t i = 0; i < points_; ++i) {
      columns[i] = static_cast<std::uint32_t>(first + offset.group[points.first + i]);
    }
    first += offset.keys.rows();
  }
  if (binding.learns_mean) {
    constants_.emplace_back(points_, static_cast<std::uint32_t>(binding.size - 1));
  }
}

void Observation::sweep(ConstView coefficients, View gradient,
                        const Decoder::Visitor& visit) const {
  const auto complete = [&](std::span<const std::uint32_t> rows, View values, View slopes) {
    const std::size_t n = rows.size(), value_row = value_probe_.value_or(0) * n;
    for (std::size_t k = 0; k < probes_ && !coefficients.empty(); ++k) {
      for (std::size_t i = 0; i < n; ++i) {
        const double known = known_[k][known_[k].size() == 1 ? 0 : rows[i]];
        if (known == 0) continue;
        for (double& value : values.row(k * n + i)) value += known;
      }
    }
    for (const auto& columns : constants_) {
      for (std::size_t i = 0; i < n && !coefficients.empty(); ++i) {
        add(coefficients.row_range(columns[rows[i]], 1), values.row_range(value_row + i, 1));
      }
    }
    visit(rows, values, slopes);
    for (const auto& columns : constants_) {
      for (std::size_t i = 0; i < n && !gradient.empty(); ++i) {
        add(slopes.row_range(value_row + i, 1), gradient.row_range(columns[rows[i]], 1));
      }
    }
  };
  decoder_.sweep(coefficients.row_range(0, std::min(features_, coefficients.rows())),
                 gradient.row_range(0, std::min(features_, gradient.rows())), complete);
}

void Observation::add_sparse_adjoint(ConstView slopes, View gradient) const {
  // Only sines and eigenfunctions are cheaper to evaluate at a few points than to sweep.
  if (!basis_->volume() || !constants_.empty()) {
    return sweep({}, gradient, [&](std::span<const std::uint32_t> rows, View, View out) {
      for (std::size_t i = 0; i < rows.size(); ++i)
        copy(slopes.row_range(rows[i], 1), out.row_range(i, 1));
    });
  }
  Matrix line(1, features_), sums(slopes.cols(), features_);
  for (std::size_t i = 0; i < points_; ++i) {
    if (std::ranges::all_of(slopes.row(i), [](double slope) { return slope == 0; })) continue;
    basis_->evaluate(places_.row_range(i, 1), {}, line);
    for (std::size_t j = 0; j < slopes.cols(); ++j) {
      if (slopes(i, j) != 0) add(line, sums.view().row_range(j, 1), slopes(i, j));
    }
  }
  add(transpose(sums), gradient.row_range(0, features_));
}

// The rows of the Gram matrix that belong to some of the constants, as adjoints of indicators.
void Observation::add_constants_gram(ConstView weights, std::span<const std::uint32_t> columns,
                                     View gram) const {
  const std::size_t value_probe = value_probe_.value();
  Matrix lines(gram.rows(), columns.size());
  sweep({}, lines, [&](std::span<const std::uint32_t> rows, View, View slopes) {
    fill(slopes, 0);
    for (const auto& constant : constants_) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const auto found = std::ranges::lower_bound(columns, constant[rows[i]]);
        if (found == columns.end() || *found != constant[rows[i]]) continue;
        for (std::size_t k = 0; k < probes_; ++k) {
          slopes(k * rows.size() + i, static_cast<std::size_t>(found - columns.begin())) =
              weights(rows[i], k * probes_ + value_probe);
        }
      }
    }
  });
  for (std::size_t c = 0; c < columns.size(); ++c) {
    for (std::size_t j = 0; j <= columns[c]; ++j) gram(columns[c], j) += lines(j, c);
  }
}

void Observation::add_gram(ConstView weights, View gram) const {
  decoder_.add_gram(weights, gram.row_range(0, features_).col_range(0, features_));
  std::vector<bool> used(gram.rows());
  for (const auto& constant : constants_) {
    for (const std::uint32_t column : constant) used[column] = true;
  }
  std::vector<std::uint32_t> columns;
  for (std::uint32_t column = 0; column < used.size(); ++column) {
    if (used[column]) columns.push_back(column);
  }
  constexpr std::size_t block = 256;
  for (std::size_t first = 0; first < columns.size(); first += block) {
    add_constants_gram(
        weights, std::span(columns).subspan(first, std::min(block, columns.size() - first)), gram);
  }
}

}  // namespace featureflow
