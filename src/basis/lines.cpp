#include "basis/lines.hpp"

#include <algorithm>
#include <numeric>

#include "numerics/blas.hpp"
#include "numerics/indexed_product.hpp"

namespace featureflow {
namespace {

// A stencil keeps a weight for each row and factor, so more factors would take too much memory.
constexpr std::size_t most_factors = 128;

// Some passes treat the nodes x features matrix as dense, so lines may not have many more nodes
// than a skeleton. That takes a few for each feature, and a few dozen in each block of rows.
double most_nodes(std::size_t rows, std::size_t features) {
  return std::min(0.7 * static_cast<double>(rows),
                  6 * static_cast<double>(features) + static_cast<double>(rows) / 16);
}

// Where each run of points that differ only along `axis` starts, and then their count.
std::vector<std::size_t> line_starts(ConstView points, std::size_t axis) {
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < points.rows(); ++i) {
    bool same = i > 0;
    for (std::size_t a = 0; a < points.cols() && same; ++a) {
      same = a == axis || points(i, a) == points(i - 1, a);
    }
    if (!same) starts.push_back(i);
  }
  starts.push_back(points.rows());
  return starts;
}

// The panel of the lines that begin at all but the last of `starts`.
Panel panel_of(const Separable& features, ConstView points, std::size_t axis,
               std::span<const std::size_t> starts, std::size_t factors) {
  const std::size_t lines = starts.size() - 1, size = features.indices.size();
  Panel panel{.nodes = lines * factors};
  Matrix across(lines, size, 1);
  for (std::size_t line = 0; line < lines; ++line) {
    for (std::size_t a = 0; a < points.cols(); ++a) {
      if (a == axis) continue;
      const Vector values = features.factors(a, points(starts[line], a));
      for (std::size_t j = 0; j < size; ++j) across(line, j) *= values[features.indices[j][a]];
    }
    for (std::size_t row = starts[line]; row < starts[line + 1]; row += Panel::max_stencil_rows) {
      const std::size_t count = std::min(Panel::max_stencil_rows, starts[line + 1] - row);
      Stencil stencil{std::vector<std::uint32_t>(count), std::vector<std::uint32_t>(factors),
                      Matrix(count, factors)};
      std::iota(stencil.rows.begin(), stencil.rows.end(), row);
      std::iota(stencil.nodes.begin(), stencil.nodes.end(), line * factors);
      for (std::size_t i = 0; i < count; ++i) {
        std::ranges::copy(features.factors(axis, points(row + i, axis)), &stencil.weights(i, 0));
      }
      panel.stencils.push_back(std::move(stencil));
    }
  }
  std::vector<std::uint32_t> factor_of_feature(size);
  for (std::size_t j = 0; j < size; ++j) factor_of_feature[j] = features.indices[j][axis];
  panel.lines = std::make_shared<const Lines>(across, factor_of_feature, factors);
  panel.fill = [own = panel.lines](View out) { own->write(out); };
  return panel;
}

// The rows of `nodal` that belong to one factor, one for each line.
template <class T>
BasicView<T> of_factor(BasicView<T> nodal, std::size_t factor, std::size_t factors) {
  return {&nodal(factor, 0), nodal.rows() / factors, nodal.cols(), factors * nodal.stride()};
}

}  // namespace

Lines::Lines(ConstView across, std::span<const std::uint32_t> factor_of_feature,
             std::size_t factors)
    : order_(across.cols()), starts_(factors + 1), across_(across.rows(), across.cols()) {
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, [&](std::uint32_t j) { return factor_of_feature[j]; });
  for (const std::uint32_t factor : factor_of_feature) ++starts_[factor + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (std::size_t line = 0; line < across.rows(); ++line) {
    for (std::size_t k = 0; k < order_.size(); ++k) across_(line, k) = across(line, order_[k]);
  }
}

std::span<const std::uint32_t> Lines::features_with(std::size_t factor) const {
  return std::span(order_).subspan(starts_[factor], starts_[factor + 1] - starts_[factor]);
}

ConstView Lines::across_of(std::size_t factor) const {
  return across_.view().col_range(starts_[factor], starts_[factor + 1] - starts_[factor]);
}

void Lines::write(View features) const {
  fill(features, 0);
  for (std::size_t node = 0; node < features.rows(); ++node) {
    const std::size_t line = node / factors(), m = node % factors();
    for (std::size_t k = starts_[m]; k < starts_[m + 1]; ++k) {
      features(node, order_[k]) = across_(line, k);
    }
  }
}

void Lines::to_nodes(ConstView coefficients, View nodal) const {
  for (std::size_t m = 0; m < factors(); ++m) {
    gather_product(across_of(m), features_with(m), coefficients, of_factor(nodal, m, factors()));
  }
}

void Lines::add_from_nodes(ConstView nodal, View gradient) const {
  for (std::size_t m = 0; m < factors(); ++m) {
    scatter_product(across_of(m), features_with(m), of_factor(nodal, m, factors()), gradient);
  }
}

// The weights are first summed onto pairs of a line's nodes. An entry of the Gram matrix is then a
// sum over the lines, not over the nodes.
void Lines::add_gram(std::span<const Stencil> stencils, ConstView weights, View gram) const {
  const std::size_t lines = across_.rows();
  Matrix pairs(lines * factors(), factors());
  for (const Stencil& stencil : stencils) {
    Matrix weighted = stencil.weights;
    for (std::size_t i = 0; i < weighted.rows(); ++i) {
      for (double& value : weighted.row(i)) value *= weights(stencil.rows[i], 0);
    }
    multiply(stencil.weights, Op::transposed, weighted, Op::plain,
             pairs.view().row_range(stencil.nodes[0], factors()), 1, 1);
  }
  Matrix weighted(lines, order_.size());
  for (std::size_t m = 0; m < factors(); ++m) {
    for (std::size_t line = 0; line < lines; ++line) {
      for (std::size_t other = 0; other <= m; ++other) {
        const double pair = pairs(line * factors() + m, other);
        for (std::size_t k = starts_[other]; k < starts_[other + 1]; ++k) {
          weighted(line, k) = pair * across_(line, k);
        }
      }
    }
    Matrix block(features_with(m).size(), starts_[m + 1]);
    multiply(across_of(m), Op::transposed, weighted.view().col_range(0, block.cols()), Op::plain,
             block);
    for (std::size_t i = 0; i < block.rows(); ++i) {
      const std::uint32_t own = order_[starts_[m] + i];
      for (std::size_t k = 0; k <= starts_[m] + i; ++k) {
        gram(std::max(own, order_[k]), std::min(own, order_[k])) += block(i, k);
      }
    }
  }
}

std::optional<Design> line_design(const Separable& features, ConstView points) {
  for (std::size_t axis = points.cols(); axis-- > 0 && points.cols() > 1 && !points.empty();) {
    const std::vector<std::size_t> starts = line_starts(points, axis);
    const std::size_t lines = starts.size() - 1;
    const std::size_t factors = features.factors(axis, points(0, axis)).size();
    if (factors > most_factors ||
        static_cast<double>(lines * factors) > most_nodes(points.rows(), features.indices.size())) {
      continue;
    }
    Design design;
    const std::size_t step = Panel::max_nodes / factors;
    for (std::size_t first = 0; first < lines; first += step) {
      const auto some = std::span(starts).subspan(first, std::min(step, lines - first) + 1);
      design.push_back(panel_of(features, points, axis, some, factors));
    }
    return design;
  }
  return std::nullopt;
}

}  // namespace featureflow
