#include "basis/decoder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "basis/design_memo.hpp"
#include "basis/lines.hpp"
#include "numerics/blas.hpp"
#include "numerics/indexed_product.hpp"

namespace featureflow {
namespace {

constexpr std::size_t run_rows = 128;

// A view of scratch space that only ever grows.
View scratch_view(Matrix& scratch, std::size_t rows, std::size_t cols) {
  if (scratch.flat().size() < rows * cols) scratch = Matrix(rows, cols);
  return {scratch.data(), rows, cols};
}

// The number of columns up to the last nonzero one. A triangular basis has many trailing zeros.
std::size_t used_width(ConstView lines) {
  std::size_t width = 0;
  for (std::size_t i = 0; i < lines.rows(); ++i) {
    std::size_t end = lines.cols();
    while (end > width && lines(i, end - 1) == 0) --end;
    width = end;
  }
  return width;
}

// These rows of a matrix, as far as their end on its diagonal.
View lower_band(View a, Range band) {
  return a.row_range(band.first, band.count).col_range(0, band.end());
}

// Adds these bands of the lower triangle of lines^T lines, which may be smaller than `gram`.
void add_outer_bands(ConstView lines, std::span<const Range> bands, View gram) {
  for (Range band : bands) {
    if (band.first >= lines.cols()) continue;
    band.count = std::min(band.count, lines.cols() - band.first);
    const ConstView own = lines.col_range(band.first, band.count);
    const View out = lower_band(gram, band);
    multiply(own, Op::transposed, lines.col_range(0, band.first), Op::plain,
             out.col_range(0, band.first), 1, 1);
    add_outer(own, Op::transposed, out.col_range(band.first, band.count));
  }
}

// For a few particles BLAS spends longer packing the features than multiplying by them.
bool is_narrow(std::size_t particles) {
  return particles >= 4 && particles <= 32;
}

}  // namespace

Decoder::Decoder(BasisPointer basis, ConstView points, std::span<const Probe> probes,
                 std::size_t keep)
    : basis_(std::move(basis)), probes_(probes.size()), all_(basis_->size()) {
  std::iota(all_.begin(), all_.end(), 0);
  // A rank with no rows must refuse the same probes as the others.
  for (const Probe& probe : probes) {
    basis_->evaluate(points.row_range(0, 0), probe, View(nullptr, 0, basis_->size()));
  }
  shared_ = DesignMemo::design(basis_, points, probes);
  design_ = *shared_;
  std::size_t bytes = 0;
  for (const Panel& panel : design_) {
    runs_.push_back(plan_runs(panel));
    Kept& kept = kept_.emplace_back(Kept{{}, {{{0, panel.nodes}, basis_->size()}}});
    if (panel.lines) continue;
    bytes += panel.nodes * basis_->size() * sizeof(double);
    if (bytes > keep) continue;
    kept.features = Matrix(panel.nodes, basis_->size());
    panel.fill(kept.features);
    kept.tiers = plan_tiers(kept.features);
  }
}

std::vector<Decoder::Tier> Decoder::plan_tiers(ConstView features) {
  constexpr std::size_t least_nodes = 128;  // fewer would slow the products more than zeros do
  std::vector<Tier> tiers;
  for (std::size_t first = 0; first < features.rows(); first += least_nodes) {
    const std::size_t count = std::min(least_nodes, features.rows() - first);
    const std::size_t width =
        std::max<std::size_t>(used_width(features.row_range(first, count)), 1);
    if (tiers.empty() || tiers.back().width != width) tiers.push_back({{first, 0}, width});
    tiers.back().nodes.count += count;
  }
  return tiers;
}

std::vector<Decoder::Run> Decoder::plan_runs(const Panel& panel) {
  std::vector<Run> runs;
  for (std::size_t s = 0; s < panel.stencils.size(); ++s) {
    const std::span<const std::uint32_t> rows = panel.stencils[s].rows;
    for (std::size_t first = 0; first < rows.size(); first += run_rows) {
      const auto piece = rows.subspan(first, std::min(run_rows, rows.size() - first));
      if (runs.empty() || runs.back().rows.size() + piece.size() > run_rows) runs.emplace_back();
      runs.back().pieces.push_back({s, first, piece.size()});
      runs.back().rows.insert(runs.back().rows.end(), piece.begin(), piece.end());
    }
  }
  return runs;
}

ConstView Decoder::features_of(std::size_t panel, Matrix& scratch) const {
  if (!kept_[panel].features.empty()) return kept_[panel].features;
  const View features = scratch_view(scratch, design_[panel].nodes, basis_->size());
  design_[panel].fill(features);
  return features;
}

template <class Visit>
void Decoder::each_strip(const Panel& panel, const Run& run, const Visit& visit) const {
  std::size_t line = 0;
  for (std::size_t k = 0; k < probes_; ++k) {
    for (const Piece& piece : run.pieces) {
      const Stencil& stencil = panel.stencils[piece.stencil];
      const std::size_t first = k * stencil.rows.size() + piece.first;
      const std::span<const std::uint32_t> nodes = stencil.nodes;
      if (stencil.weights.empty()) {
        visit(line, piece.count, nodes.subspan(first, piece.count), ConstView());
      } else {
        visit(line, piece.count, nodes, stencil.weights.view().row_range(first, piece.count));
      }
      line += piece.count;
    }
  }
}

void Decoder::to_nodes(std::size_t panel, ConstView features, ConstView coefficients,
                       View nodal) const {
  if (design_[panel].lines) return design_[panel].lines->to_nodes(coefficients, nodal);
  for (const auto& [nodes, width] : kept_[panel].tiers) {
    const ConstView part = features.row_range(nodes.first, nodes.count).col_range(0, width);
    const View out = nodal.row_range(nodes.first, nodes.count);
    if (is_narrow(nodal.cols())) {
      gather_product(part, all_, coefficients.row_range(0, width), out);
    } else {
      multiply(part, Op::plain, coefficients.row_range(0, width), Op::plain, out);
    }
  }
}

void Decoder::add_from_nodes(std::size_t panel, ConstView features, ConstView nodal,
                             View gradient) const {
  if (design_[panel].lines) return design_[panel].lines->add_from_nodes(nodal, gradient);
  for (const auto& [nodes, width] : kept_[panel].tiers) {
    const ConstView part = features.col_range(0, width);
    const View out = gradient.row_range(0, width);
    if (!is_narrow(nodal.cols())) {
      multiply(part.row_range(nodes.first, nodes.count), Op::transposed,
               nodal.row_range(nodes.first, nodes.count), Op::plain, out, 1, 1);
      continue;
    }
    constexpr std::size_t block = 24;  // rows that the prefetcher can follow at once
    for (std::size_t first = nodes.first; first < nodes.end(); first += block) {
      const std::size_t count = std::min(block, nodes.end() - first);
      scatter_product(part.row_range(first, count), all_, nodal.row_range(first, count), out);
    }
  }
}

void Decoder::decode(const Panel& panel, const Run& run, ConstView nodal, View values) const {
  each_strip(panel, run, [&](std::size_t line, std::size_t count, auto nodes, ConstView weights) {
    if (!weights.empty())
      return gather_product(weights, nodes, nodal, values.row_range(line, count));
    for (std::size_t i = 0; i < count; ++i) {
      std::ranges::copy(nodal.row(nodes[i]), values.row(line + i).begin());
    }
  });
}

void Decoder::encode(const Panel& panel, const Run& run, ConstView slopes, View nodal) const {
  each_strip(panel, run, [&](std::size_t line, std::size_t count, auto nodes, ConstView weights) {
    if (!weights.empty())
      return scatter_product(weights, nodes, slopes.row_range(line, count), nodal);
    for (std::size_t i = 0; i < count; ++i) {
      const std::span<double> sum = nodal.row(nodes[i]);
      std::ranges::transform(sum, slopes.row(line + i), sum.begin(), std::plus<>());
    }
  });
}

void Decoder::sweep(ConstView coefficients, View gradient, const Visitor& visit) const {
  // The scratch space is reused, since new pages on every pass would cost as much as a small
  // problem's arithmetic. It is moved out while in use, because `visit` runs a user's likelihood,
  // which may call `sweep` too.
  thread_local std::array<Matrix, 4> spare;
  std::array<Matrix, 4> scratch = std::exchange(spare, {});
  auto& [nodal_space, nodal_slope_space, value_space, slope_space] = scratch;
  const std::size_t particles = std::max(coefficients.cols(), gradient.cols());
  Matrix unkept;
  for (std::size_t p = 0; p < design_.size(); ++p) {
    const Panel& panel = design_[p];
    const ConstView features = panel.lines ? ConstView() : features_of(p, unkept);
    const View nodal = scratch_view(nodal_space, panel.nodes, particles);
    const View nodal_slopes = scratch_view(nodal_slope_space, panel.nodes, particles);
    if (!coefficients.empty()) to_nodes(p, features, coefficients, nodal);
    std::fill_n(nodal_slopes.data(), gradient.empty() ? 0 : panel.nodes * particles, 0);
    for (const Run& run : runs_[p]) {
      const View values = scratch_view(value_space, probes_ * run.rows.size(), particles);
      const View slopes = scratch_view(slope_space, values.rows(), particles);
      if (!coefficients.empty()) decode(panel, run, nodal, values);
      visit(run.rows, values, slopes);
      if (!gradient.empty()) encode(panel, run, slopes, nodal_slopes);
    }
    if (!gradient.empty()) add_from_nodes(p, features, nodal_slopes, gradient);
  }
  spare = std::move(scratch);
}

// Pivoted Cholesky of each row's weights; absent if that gives more than `most` roots.
std::optional<std::vector<Decoder::Root>> Decoder::roots_of(const Panel& panel, ConstView weights,
                                                            std::size_t most) const {
  std::vector<Root> roots;
  Matrix left(probes_, probes_);
  for (const Stencil& stencil : panel.stencils) {
    for (std::size_t i = 0; i < stencil.rows.size(); ++i) {
      const ConstView whole(weights.row(stencil.rows[i]).data(), probes_, probes_);
      copy(whole, left);
      for (std::size_t k = 0; k < probes_; ++k) {
        if (!(left(k, k) > 1e-10 * whole(k, k) && left(k, k) > 1e-100)) continue;
        if (roots.size() == most) return std::nullopt;
        Vector mix(left.row(k).begin(), left.row(k).end());
        const double inverse = 1 / std::sqrt(left(k, k));
        for (double& part : mix) part *= inverse;
        for (std::size_t a = 0; a < probes_; ++a) {
          for (std::size_t b = 0; b < probes_; ++b) left(a, b) -= mix[a] * mix[b];
        }
        roots.push_back({&stencil, i, std::move(mix)});
      }
    }
  }
  return roots;
}

void Decoder::write_roots(std::span<const Root> roots, ConstView features, View out) const {
  Matrix weight_space;
  std::vector<std::uint32_t> nodes;
  for (std::size_t first = 0, count = 1; first < roots.size(); first += count, count = 1) {
    const Stencil& stencil = *roots[first].stencil;
    const auto line = [&](std::size_t probe, std::size_t r) {
      return probe * stencil.rows.size() + roots[first + r].row;
    };
    if (stencil.weights.empty()) {
      nodes.clear();
      for (std::size_t k = 0; k < probes_; ++k) nodes.push_back(stencil.nodes[line(k, 0)]);
      gather_product({roots[first].mix.data(), 1, probes_}, nodes, features,
                     out.row_range(first, 1));
      continue;
    }
    // The roots of one stencil share a pass over its nodes' features.
    while (first + count < roots.size() && roots[first + count].stencil == &stencil) ++count;
    const View weights = scratch_view(weight_space, count, stencil.nodes.size());
    fill(weights, 0);
    for (std::size_t r = 0; r < count; ++r) {
      for (std::size_t k = 0; k < probes_; ++k) {
        add(stencil.weights.view().row_range(line(k, r), 1), weights.row_range(r, 1),
            roots[first + r].mix[k]);
      }
    }
    gather_product(weights, stencil.nodes, features, out.row_range(first, count));
  }
}

// Sums the weights onto the nodes first: cheaper where there are more rows than nodes.
void Decoder::add_nodal_gram(const Panel& panel, ConstView features, ConstView weights, View gram,
                             std::span<const Range> bands) const {
  std::vector<Matrix> weighted_features;  // the columns of each band
  for (const Range band : bands) weighted_features.emplace_back(panel.nodes, band.count);
  Matrix weighted_space, block_space;
  for (const Stencil& stencil : panel.stencils) {
    const std::size_t rows = stencil.rows.size(), nodes = stencil.nodes.size();
    const View weighted = scratch_view(weighted_space, probes_ * rows, nodes);
    fill(weighted, 0);
    for (std::size_t a = 0; a < probes_; ++a) {
      for (std::size_t b = 0; b < probes_; ++b) {
        for (std::size_t i = 0; i < rows; ++i) {
          const double weight = weights(stencil.rows[i], a * probes_ + b);
          for (std::size_t j = 0; j < nodes; ++j) {
            weighted(a * rows + i, j) += weight * stencil.weights(b * rows + i, j);
          }
        }
      }
    }
    const View block = scratch_view(block_space, nodes, nodes);
    multiply(stencil.weights, Op::transposed, weighted, Op::plain, block);
    for (std::size_t b = 0; b < bands.size(); ++b) {
      const ConstView source = features.col_range(bands[b].first, bands[b].count);
      const View lines = scratch_view(weighted_space, nodes, source.cols());
      gather_product(block, stencil.nodes, source, lines);
      for (std::size_t j = 0; j < nodes; ++j) {
        add(lines.row_range(j, 1), weighted_features[b].view().row_range(stencil.nodes[j], 1));
      }
    }
  }
  for (std::size_t b = 0; b < bands.size(); ++b) {
    add_symmetric_product(weighted_features[b], features, lower_band(gram, bands[b]));
  }
}

void Decoder::add_gram(ConstView weights, View gram, std::span<const Range> bands) const {
  Matrix unkept, root_space;
  for (std::size_t p = 0; p < design_.size(); ++p) {
    const Panel& panel = design_[p];
    if (panel.lines) {
      panel.lines->add_gram(panel.stencils, weights, gram);
      continue;
    }
    const ConstView features = features_of(p, unkept);
    const bool has_identity =
        std::ranges::any_of(panel.stencils, [](const Stencil& s) { return s.weights.empty(); });
    const auto roots = roots_of(panel, weights, has_identity ? SIZE_MAX : panel.nodes);
    if (!roots) {
      add_nodal_gram(panel, features, weights, gram, bands);
      continue;
    }
    constexpr std::size_t block = 256;
    for (std::size_t first = 0; first < roots->size(); first += block) {
      const auto some = std::span(*roots).subspan(first, std::min(block, roots->size() - first));
      const View lines = scratch_view(root_space, some.size(), features.cols());
      write_roots(some, features, lines);
      add_outer_bands(lines.col_range(0, used_width(lines)), bands, gram);
    }
  }
}

void Decoder::each_image(
    ConstView mixes, const std::function<Matrix(ConstView)>& map,
    const std::function<void(std::uint32_t row, std::span<double> image)>& visit) const {
  Matrix unkept, line_space;
  for (std::size_t p = 0; p < design_.size(); ++p) {
    const Panel& panel = design_[p];
    std::vector<Root> roots;
    for (const Stencil& stencil : panel.stencils) {
      for (std::size_t i = 0; i < stencil.rows.size(); ++i) {
        const auto mix = mixes.row(stencil.rows[i]);
        roots.push_back({&stencil, i, {mix.begin(), mix.end()}});
      }
    }
    const auto deliver = [&](std::span<const Root> some, View images) {
      for (std::size_t r = 0; r < some.size(); ++r) {
        visit(some[r].stencil->rows[some[r].row], images.row(r));
      }
    };
    const ConstView features = features_of(p, unkept);
    if (roots.size() <= panel.nodes) {
      const View lines = scratch_view(line_space, roots.size(), features.cols());
      write_roots(roots, features, lines);
      Matrix images = map(lines);
      deliver(roots, images);
      continue;
    }
    const Matrix nodal = map(features);
    for (std::size_t first = 0; first < roots.size(); first += run_rows) {
      const auto some = std::span(roots).subspan(first, std::min(run_rows, roots.size() - first));
      const View images = scratch_view(line_space, some.size(), nodal.cols());
      write_roots(some, nodal, images);
      deliver(some, images);
    }
  }
}

Matrix Decoder::gram_root(ConstView weights) const {
  Vector lines;
  Matrix unkept;
  const std::size_t width = basis_->size();
  for (std::size_t p = 0; p < design_.size(); ++p) {
    const std::vector<Root> roots = roots_of(design_[p], weights, SIZE_MAX).value();
    const std::size_t start = lines.size();
    lines.resize(start + roots.size() * width);
    write_roots(roots, features_of(p, unkept), View(lines.data() + start, roots.size(), width));
  }
  const std::size_t rows = lines.size() / width;
  return {rows, width, std::move(lines)};
}

}  // namespace featureflow
