#include "basis/skeleton.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "numerics/blas.hpp"
#include "numerics/vector_math.hpp"

namespace featureflow {
namespace {

using Rows = std::span<std::uint32_t>;

// The interpolation uses a Gaussian kernel of this length, in radians of the highest wavenumber,
// and adds points until this variance is left. Together they set the tolerance that the header
// states.
constexpr double kernel_length = 4, residual_variance = 1e-13;

// The longest side of the rows' bounding box, and its axis.
std::pair<double, std::size_t> longest_side(ConstView phase, Rows rows) {
  std::pair<double, std::size_t> longest{0, 0};
  for (std::size_t a = 0; a < phase.cols(); ++a) {
    double low = HUGE_VAL, high = -HUGE_VAL;
    for (const std::uint32_t i : rows) {
      low = std::min(low, phase(i, a));
      high = std::max(high, phase(i, a));
    }
    longest = std::max(longest, {high - low, a});
  }
  return longest;
}

// Whether the rows come in order along tracks, whose pieces make better blocks than any tiling.
bool follows_tracks(ConstView phase, Rows rows) {
  constexpr std::size_t run = 32;
  std::size_t runs = 0, straight = 0;
  for (std::size_t first = 0; first + run <= rows.size(); first += 8 * run, ++runs) {
    const Rows piece = rows.subspan(first, run);
    const auto [side, axis] = longest_side(phase, piece);
    const double span = std::abs(phase(piece.back(), axis) - phase(piece.front(), axis));
    straight += span > 0.95 * side && side < 1 ? 1 : 0;
  }
  // The lines of a grid are straight too, but lie side by side.
  const double area = std::pow(longest_side(phase, rows).first, 2);
  return 2 * straight > runs && static_cast<double>(rows.size()) < 64 * area;
}

void cut_blocks(ConstView phase, Rows rows, bool tile, std::vector<Rows>& blocks) {
  if (rows.size() <= Panel::max_stencil_rows) {
    if (!rows.empty()) blocks.push_back(rows);
    return;
  }
  const std::size_t count = (rows.size() - 1) / Panel::max_stencil_rows + 1;
  const std::size_t left = rows.size() * (count / 2) / count;
  if (tile) {
    const std::size_t axis = longest_side(phase, rows).second;
    std::ranges::nth_element(rows, rows.begin() + static_cast<std::ptrdiff_t>(left), {},
                             [&](std::uint32_t i) { return phase(i, axis); });
  }
  cut_blocks(phase, rows.first(left), tile, blocks);
  cut_blocks(phase, rows.subspan(left), tile, blocks);
}

struct Skeleton {
  std::vector<std::uint32_t> points;
  Matrix weights;  // rows x points
};

// The interpolating kernel between one point and all, which are the columns of `along`.
void kernel_column(ConstView along, std::size_t point, std::span<double> column) {
  constexpr double steepest = 80;  // keeps the products of small values clear of subnormals
  std::ranges::fill(column, 0);
  for (std::size_t a = 0; a < along.rows(); ++a) {
    const std::span<const double> phases = along.row(a);
    const double centre = phases[point];
    for (std::size_t i = 0; i < column.size(); ++i) column[i] += std::pow(phases[i] - centre, 2);
  }
  for (double& value : column) {
    value = -std::min(value / (2 * kernel_length * kernel_length), steepest);
  }
  vector_exp(column, column);
}

// Pivoted Cholesky of the interpolating kernel; absent if it takes more than `most` points.
std::optional<Skeleton> find_skeleton(ConstView phase, Rows rows, std::size_t most, Matrix& work) {
  const std::size_t n = rows.size();
  Vector residual(n, 1);
  std::vector<std::size_t> pivots;
  const View factor(work.data(), most, n);  // transposed
  Matrix along(phase.cols(), n);            // the rows' phases, laid out for SIMD
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t a = 0; a < phase.cols(); ++a) along(a, i) = phase(rows[i], a);
  }
  for (;;) {
    const auto pivot =
        static_cast<std::size_t>(std::ranges::max_element(residual) - residual.begin());
    if (residual[pivot] < residual_variance) break;
    const std::size_t k = pivots.size();
    if (k == most) return std::nullopt;
    kernel_column(along, pivot, factor.row(k));
    const ConstView earlier = factor.row_range(0, k);
    multiply(earlier, Op::transposed, earlier.col_range(pivot, 1), Op::plain,
             View(&factor(k, 0), n, 1), -1, 1);
    const double inverse = 1 / std::sqrt(residual[pivot]);
    for (std::size_t i = 0; i < n; ++i) {
      factor(k, i) *= inverse;
      residual[i] -= factor(k, i) * factor(k, i);
    }
    residual[pivot] = 0;
    pivots.push_back(pivot);
  }
  Skeleton skeleton{{}, transpose(factor.row_range(0, pivots.size()))};
  Matrix square(pivots.size(), pivots.size());
  for (std::size_t k = 0; k < pivots.size(); ++k) {
    std::ranges::copy(skeleton.weights.row(pivots[k]), square.row(k).begin());
    skeleton.points.push_back(rows[pivots[k]]);
  }
  solve_right(square, Op::plain, skeleton.weights);
  return skeleton;
}

// Packs stencils into panels whose nodes are every probe at some of the points.
class PanelPacker {
 public:
  PanelPacker(const Basis& basis, ConstView points, std::span<const Probe> probes, Design& design)
      : basis_(basis), points_(points), probes_(probes.begin(), probes.end()), design_(design) {}

  // Empty `weights` stand for the identity.
  void add(std::span<const std::uint32_t> rows, std::span<const std::uint32_t> anchors,
           Matrix weights) {
    const std::size_t p = probes_.size();
    if ((anchors_.size() + anchors.size()) * p > Panel::max_nodes) flush();
    Stencil stencil{{rows.begin(), rows.end()}, std::vector<std::uint32_t>(p * anchors.size()), {}};
    for (std::size_t j = 0; j < stencil.nodes.size(); ++j) {
      const std::size_t anchor = anchors_.size() + j % anchors.size();
      stencil.nodes[j] = static_cast<std::uint32_t>(anchor * p + j / anchors.size());
    }
    if (p == 1 || weights.empty()) {
      stencil.weights = std::move(weights);
    } else {
      stencil.weights = Matrix(p * rows.size(), p * anchors.size());
      for (std::size_t k = 0; k < p; ++k) {
        copy(weights, stencil.weights.view()
                          .row_range(k * rows.size(), rows.size())
                          .col_range(k * anchors.size(), anchors.size()));
      }
    }
    anchors_.insert(anchors_.end(), anchors.begin(), anchors.end());
    stencils_.push_back(std::move(stencil));
  }

  void flush() {
    if (stencils_.empty()) return;
    Matrix at(anchors_.size(), points_.cols());
    for (std::size_t i = 0; i < at.rows(); ++i) {
      std::ranges::copy(points_.row(anchors_[i]), at.row(i).begin());
    }
    auto fill = [&basis = basis_, probes = probes_, at = std::move(at)](View out) {
      for (std::size_t k = 0; k < probes.size(); ++k) {
        basis.evaluate(at, probes[k],
                       View(&out(k, 0), at.rows(), out.cols(), probes.size() * out.stride()));
      }
    };
    design_.push_back({std::exchange(stencils_, {}), anchors_.size() * probes_.size(), fill, {}});
    anchors_.clear();
  }

 private:
  const Basis& basis_;
  ConstView points_;
  std::vector<Probe> probes_;
  Design& design_;
  std::vector<Stencil> stencils_;
  std::vector<std::uint32_t> anchors_;
};

std::vector<std::uint32_t> all_rows(std::size_t count) {
  std::vector<std::uint32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

}  // namespace

Design skeleton_design(const Basis& basis, ConstView points, std::span<const Probe> probes,
                       ConstView phase, std::span<const std::uint64_t> patches) {
  std::vector<std::uint32_t> order = all_rows(points.rows());
  const auto patch = [&](std::uint32_t i) { return patches.empty() ? 0 : patches[i]; };
  if (!patches.empty()) std::ranges::stable_sort(order, {}, patch);
  std::vector<Rows> blocks;
  for (auto first = order.begin(); first != order.end();) {
    const auto last = std::ranges::upper_bound(first, order.end(), patch(*first), {}, patch);
    const Rows rows(first, last);
    cut_blocks(phase, rows, !follows_tracks(phase, rows), blocks);
    first = last;
  }

  Design design;
  PanelPacker interpolated(basis, points, probes, design), direct(basis, points, probes, design);
  Matrix work(Panel::max_stencil_rows / 2, Panel::max_stencil_rows);
  for (const Rows rows : blocks) {
    // Each skeleton point costs a row of features, and a weight for each row and probe. Direct
    // evaluation is cheaper beyond this many.
    const std::size_t break_even =
        rows.size() * basis.size() / (basis.size() + probes.size() * rows.size());
    const std::size_t most = std::min(work.rows(), 2 * break_even / 3);
    if (auto skeleton = find_skeleton(phase, rows, most, work)) {
      interpolated.add(rows, skeleton->points, std::move(skeleton->weights));
    } else {
      direct.add(rows, rows, {});
    }
  }
  interpolated.flush();
  direct.flush();
  return design;
}

Design direct_design(const Basis& basis, ConstView points, std::span<const Probe> probes) {
  std::vector<std::uint32_t> order = all_rows(points.rows());
  std::vector<Rows> blocks;
  cut_blocks(points, order, false, blocks);
  Design design;
  PanelPacker packer(basis, points, probes, design);
  for (const Rows rows : blocks) packer.add(rows, rows, {});
  packer.flush();
  return design;
}

}  // namespace featureflow
