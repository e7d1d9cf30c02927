#include "parallel/spread.hpp"

#include <algorithm>
#include <cmath>

namespace featureflow {
namespace {

// Bands of a triangle's rows. Eight balance up to four ranks, and more would be too thin for BLAS.
constexpr std::size_t band_count = 8;

// Pieces of a triangle are assigned to the ranks in ascending and then descending order. That
// balances the load, since a piece's cost depends on its position.
std::size_t owner_of(std::size_t piece, std::size_t ranks) {
  return piece / ranks % 2 == 0 ? piece % ranks : ranks - 1 - piece % ranks;
}

// A triangle's panels of columns.
class Panels {
 public:
  Panels(const Communicator& comm, std::size_t size)
      : ranks_(comm.size()), size_(size), width_(size > 2048 ? 192 : 96) {}
  std::size_t count() const { return (size_ + width_ - 1) / width_; }
  Range columns(std::size_t k) const { return {k * width_, std::min(width_, size_ - k * width_)}; }
  std::size_t owner(std::size_t k) const { return owner_of(k, ranks_); }
  /// Panel k of `a`, from the diagonal down.
  View of(View a, std::size_t k) const {
    const Range range = columns(k);
    return a.row_range(range.first, size_ - range.first).col_range(range.first, range.count);
  }

 private:
  std::size_t ranks_, size_, width_;
};

void factor_panel(View panel) {
  const View top = panel.row_range(0, panel.cols());
  if (cholesky(top)) {
    solve_right(top, Op::transposed, panel.row_range(top.rows(), panel.rows() - top.rows()));
  } else {
    top(0, 0) = NAN;
  }
}

}  // namespace

bool spread_cholesky(const Communicator& comm, Matrix& a) {
  if (a.rows() < smallest_spread) return cholesky(a);
  const Panels panels(comm, a.rows());
  Vector message(a.rows() * panels.columns(0).count);
  if (panels.owner(0) == comm.rank()) factor_panel(panels.of(a, 0));
  for (std::size_t k = 0; k < panels.count(); ++k) {
    const View panel = panels.of(a, k), packed(message.data(), panel.rows(), panel.cols());
    if (panels.owner(k) == comm.rank()) copy(panel, packed);
    comm.broadcast(std::span(packed.data(), packed.rows() * packed.cols()), panels.owner(k));
    if (std::isnan(packed(0, 0))) return false;
    if (panels.owner(k) != comm.rank()) copy(packed, panel);
    for (std::size_t j = k + 1; j < panels.count(); ++j) {
      if (panels.owner(j) != comm.rank()) continue;
      const View later = panels.of(a, j);
      const ConstView below = packed.row_range(packed.rows() - later.rows(), later.rows());
      multiply(below, Op::plain, below.row_range(0, later.cols()), Op::transposed, later, -1, 1);
      if (j == k + 1) factor_panel(later);
    }
  }
  return true;
}

void spread_solve(const Communicator& comm, ConstView lower, Op op, Matrix& b) {
  if (comm.size() == 1 || b.cols() == 1 || b.rows() < smallest_spread) {
    solve_left(lower, op, b);
    return;
  }
  const Range mine = comm.share(b.cols());
  const View share = b.view().col_range(mine.first, mine.count);
  solve_left(lower, op, share);
  const Vector joined = comm.join<double>(transpose(share).flat());
  b = transpose(ConstView(joined.data(), b.cols(), b.rows()));
}

Matrix spread_outer(const Communicator& comm, ConstView a, double alpha) {
  Matrix result(a.rows(), a.rows());
  if (a.rows() < smallest_spread) {
    add_outer(a, Op::plain, result, alpha);
    return result;
  }
  for (const Range band : own_bands(comm, a.rows())) {
    const ConstView own = a.row_range(band.first, band.count);
    const View out = result.view().row_range(band.first, band.count);
    multiply(own, Op::plain, a.row_range(0, band.first), Op::transposed,
             out.col_range(0, band.first), alpha);
    add_outer(own, Op::plain, out.col_range(band.first, band.count), alpha);
  }
  share_bands(comm, result);
  return result;
}

void spread_whiten(const Communicator& comm, ConstView lower, Matrix& a) {
  // Two triangular solves ignore the symmetry and cost twice as much, so they are faster only on
  // three or more ranks.
  if (comm.size() < 3 || a.rows() < smallest_spread) {
    whiten_symmetric(lower, a);
    return;
  }
  for (std::size_t i = 0; i < a.rows(); ++i) {
    for (std::size_t j = 0; j < i; ++j) a(j, i) = a(i, j);
  }
  spread_solve(comm, lower, Op::plain, a);
  a = transpose(a);
  spread_solve(comm, lower, Op::plain, a);
}

InverseSummary spread_inverse(const Communicator& comm, ConstView lower,
                              std::span<const ConstView> symmetric, std::span<const double> scale) {
  const std::size_t n = lower.rows();
  const Panels panels(comm, n);
  // Each column has its own entry, so the sum over the ranks only adds zeros and is bitwise
  // reproducible.
  Matrix columns(1 + symmetric.size(), n);
  for (std::size_t k = 0; k < panels.count(); ++k) {
    if (panels.owner(k) != comm.rank()) continue;
    const auto [first, width] = panels.columns(k);
    const ConstView trailing = lower.row_range(first, n - first).col_range(first, n - first);
    Matrix block(n - first, width);
    add_diagonal(block.view().row_range(0, width), 1);
    solve_left(trailing, Op::plain, block);
    std::ranges::copy(column_dots(block, block), &columns(0, first));
    if (symmetric.empty()) continue;
    solve_left(trailing, Op::transposed, block);
    for (std::size_t g = 0; g < symmetric.size(); ++g) {
      for (std::size_t i = first; i < n; ++i) {
        for (std::size_t j = first; j < std::min(i + 1, first + width); ++j) {
          columns(1 + g, j) += (i == j ? 1 : 2) * block(i - first, j - first) * scale[i] *
                               symmetric[g](i, j) * scale[j];
        }
      }
    }
  }
  comm.sum(columns.flat());
  InverseSummary summary{{columns.row(0).begin(), columns.row(0).end()}, Vector(symmetric.size())};
  for (std::size_t g = 0; g < symmetric.size(); ++g) {
    for (const double part : columns.row(1 + g)) summary.traces[g] += part;
  }
  return summary;
}

void sum_lower(const Communicator& comm, Matrix& a) {
  if (comm.size() == 1) return;
  constexpr std::size_t band = 256;
  for (std::size_t first = 0; first < a.rows(); first += band) {
    const std::size_t rows = std::min(band, a.rows() - first);
    const View part = a.view().row_range(first, rows).col_range(0, first + rows);
    Matrix packed(part);
    comm.sum(packed.flat());
    copy(packed, part);
  }
}

std::vector<Range> own_bands(const Communicator& comm, std::size_t size) {
  std::vector<Range> bands;
  for (std::size_t k = 0; k < band_count; ++k) {
    if (owner_of(k, comm.size()) == comm.rank()) bands.push_back(share_of(size, k, band_count));
  }
  return bands;
}

void share_bands(const Communicator& comm, Matrix& a) {
  for (std::size_t k = 0; k < band_count && comm.size() > 1; ++k) {
    const Range band = share_of(a.rows(), k, band_count);
    const View part = a.view().row_range(band.first, band.count).col_range(0, band.end());
    Matrix packed(part);
    comm.broadcast(packed.flat(), owner_of(k, comm.size()));
    copy(packed, part);
  }
}

}  // namespace featureflow
