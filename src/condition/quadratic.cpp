#include "condition/quadratic.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "parallel/spread.hpp"

namespace featureflow {
namespace {

Matrix departures(ConstView coefficients, const Matrix& origin) {
  Matrix result(coefficients);
  if (!origin.empty()) add_to_columns(origin, result, -1);
  return result;
}

// A model's centre has only a few nonzero entries, so multiplying by it needs only those columns.
Matrix gram_times(const Matrix& gram, const Matrix& columns) {
  const auto entries = columns.flat();
  if (columns.cols() > 1 || 8 * std::ranges::count(entries, 0.0) < 7 * std::ssize(entries)) {
    return symmetric_product(gram, columns);
  }
  Matrix result(gram.rows(), 1);
  for (std::size_t j = 0; j < entries.size(); ++j) {
    for (std::size_t i = 0; i < entries.size() && entries[j] != 0; ++i) {
      result(i, 0) += gram(std::max(i, j), std::min(i, j)) * entries[j];
    }
  }
  return result;
}

// Pivoted Cholesky, which ends after as many steps as there are rows, or at rounding.
Matrix root_of(const Matrix& gram, std::size_t rows) {
  const std::size_t n = gram.rows();
  Matrix root(rows, n);
  Vector left(n);  // the fraction of each diagonal entry that is still to be explained
  for (std::size_t j = 0; j < n; ++j) left[j] = gram(j, j) > 0 ? 1 : 0;
  std::size_t k = 0;
  for (; k < rows; ++k) {
    const auto pivot = static_cast<std::size_t>(std::ranges::max_element(left) - left.begin());
    constexpr double rounding = 1e-14;
    if (!(left[pivot] > rounding)) break;
    for (std::size_t j = 0; j < n; ++j) root(k, j) = gram(std::max(j, pivot), std::min(j, pivot));
    const ConstView earlier = root.view().row_range(0, k);
    multiply(earlier, Op::transposed, earlier.col_range(pivot, 1), Op::plain, {&root(k, 0), n, 1},
             -1, 1);
    if (!(root(k, pivot) > 0)) break;
    const double inverse = 1 / std::sqrt(root(k, pivot));
    for (std::size_t j = 0; j < n; ++j) {
      root(k, j) *= inverse;
      if (left[j] > 0) left[j] -= root(k, j) * root(k, j) / gram(j, j);
    }
    left[pivot] = 0;
  }
  return Matrix(root.view().row_range(0, k));
}

void add_row(Quadratic& sums, double residual, double noise, bool normalised = true) {
  sums.squares += std::pow(residual / noise, 2);
  if (normalised) sums.constant -= std::log(noise * std::sqrt(2 * std::numbers::pi));
  sums.rows += 1;
}

void add_gaussian(const Blocks& blocks, const Conditions& conditions, std::size_t index,
                  Range range, std::span<const Range> bands, Quadratic& sums, View gram) {
  const auto& data = std::get<GaussianRows>(conditions.items[index].rows);
  const Observation observation(blocks, conditions, index, range, std::size_t{128} << 20);
  const std::size_t probes = observation.probes();
  Matrix weights(range.count, probes * probes);
  const auto visit = [&](std::span<const std::uint32_t> rows, View means, View slopes) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::size_t row = range.first + rows[i];
      const auto mix = [&](std::size_t k) {
        return data.weights.empty() ? 1 : data.weights(row, k);
      };
      double residual = data.value[row];
      for (std::size_t k = 0; k < probes; ++k) residual -= mix(k) * means(k * rows.size() + i, 0);
      add_row(sums, residual, data.noise[row], data.normalised);
      for (std::size_t k = 0; k < probes; ++k) {
        const double weight = mix(k) / (data.noise[row] * data.noise[row]);
        slopes(k * rows.size() + i, 0) = weight * residual;
        for (std::size_t l = 0; l < probes; ++l) weights(rows[i], k * probes + l) = weight * mix(l);
      }
    }
  };
  observation.sweep(Matrix(blocks.size, 1), sums.linear, visit);
  observation.add_gram(weights, gram, bands, {});
}

void add_areal_means(const Blocks& blocks, const Conditions& conditions, std::size_t index,
                     Range boxes, Quadratic& sums, View gram) {
  const auto& data = std::get<ArealRows>(conditions.items[index].rows);
  const auto starts = std::span(data.starts).subspan(boxes.first, boxes.count + 1);
  const Observation observation(blocks, conditions, index, {starts[0], starts.back() - starts[0]},
                                0);
  Matrix lines(blocks.size, boxes.count), residuals(boxes.count, 1);  // both over the noise
  const auto visit = [&](std::span<const std::uint32_t> rows, View means, View slopes) {
    fill(slopes, 0);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const auto box = static_cast<std::size_t>(
          std::ranges::upper_bound(starts, starts[0] + rows[i]) - starts.begin() - 1);
      slopes(i, box) =
          1 / (static_cast<double>(starts[box + 1] - starts[box]) * data.noise[boxes.first + box]);
      residuals(box, 0) += slopes(i, box) * (data.value[boxes.first + box] - means(i, 0));
    }
  };
  observation.sweep(Matrix(blocks.size, boxes.count), lines, visit);
  for (std::size_t box = 0; box < boxes.count; ++box) {
    const double noise = data.noise[boxes.first + box];
    add_row(sums, residuals(box, 0) * noise, noise);
  }
  multiply(lines, Op::plain, residuals, Op::plain, sums.linear, 1, 1);
  add_outer(lines, Op::plain, gram);
}

}  // namespace

Matrix Quadratic::slope(ConstView coefficients) const {
  Matrix result = linear;
  add(gram_times(*gram, departures(coefficients, origin)), result, -1);
  return result;
}

Vector Quadratic::residual_squares(ConstView coefficients) const {
  const Matrix d = departures(coefficients, origin);
  Vector result = column_dots(d, gram_times(*gram, d));
  multiply(d, Op::transposed, linear, Op::plain, View(result.data(), result.size(), 1), -2, 1);
  for (double& value : result) value += squares;
  return result;
}

double Quadratic::log_likelihood(double residual_squares, double noise_scale) const {
  return constant - rows * std::log(noise_scale) -
         residual_squares / (2 * noise_scale * noise_scale);
}

void Quadratic::add_to(std::span<double> values, View gradients, ConstView coefficients,
                       double noise_scale) const {
  const Matrix d = departures(coefficients, origin);
  Matrix descent = gram_times(*gram, d);
  add_to_columns(linear, descent, -1);
  if (!gradients.empty()) add(descent, gradients, -1 / (noise_scale * noise_scale));
  add_to_columns(linear, descent, -1);
  const Vector changes = column_dots(d, descent);
  for (std::size_t j = 0; j < values.size(); ++j) {
    values[j] += log_likelihood(squares + changes[j], noise_scale);
  }
}

bool is_conjugate(const Condition& condition) {
  const auto* areal = std::get_if<ArealRows>(&condition.rows);
  return areal != nullptr ? areal->statistic == Statistic::mean
                          : std::holds_alternative<GaussianRows>(condition.rows);
}

Quadratic reduce_conjugate(const Communicator& comm, const Blocks& blocks,
                           const Conditions& conditions, std::size_t index) {
  const Condition& condition = conditions.items[index];
  Quadratic sums{nullptr, Matrix(blocks.size, 1)};
  Matrix gram;
  const bool banded = conditions.replicated && blocks.size >= smallest_spread;
  const std::vector<Range> bands =
      banded ? own_bands(comm, blocks.size) : std::vector{Range{0, blocks.size}};
  comm.agree([&] {
    gram = Matrix(blocks.size, blocks.size);
    const auto* areal = std::get_if<ArealRows>(&condition.rows);
    const std::size_t rows = areal != nullptr ? areal->value.size() : condition.points.rows();
    const std::size_t chunk = areal != nullptr ? 64 : std::size_t{1} << 18;
    const std::size_t chunks = (rows + chunk - 1) / chunk;
    for (std::size_t c = 0; c < chunks; ++c) {
      const Range some = share_of(rows, c, chunks);
      if (areal != nullptr) {
        add_areal_means(blocks, conditions, index, some, sums, gram);
      } else {
        add_gaussian(blocks, conditions, index, some, bands, sums, gram);
      }
    }
  });
  if (banded) share_bands(comm, gram);
  if (!conditions.replicated) {
    sum_lower(comm, gram);
    comm.sum(sums.linear.flat());
    for (double* total : {&sums.squares, &sums.constant, &sums.rows}) *total = comm.sum(*total);
  }
  if (4 * sums.rows < static_cast<double>(blocks.size))
    sums.root = root_of(gram, static_cast<std::size_t>(sums.rows));
  sums.gram = std::make_shared<const Matrix>(std::move(gram));
  return sums;
}

}  // namespace featureflow
