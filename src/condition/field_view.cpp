#include "condition/field_view.hpp"

#include <algorithm>

#include "numerics/blas.hpp"

namespace featureflow {

FieldView::FieldView(const Blocks::OfField& block, ConstView points,
                     const std::vector<Probe>& probes, std::vector<Mix> mixes, std::size_t outputs,
                     std::span<const Range> tiles, std::size_t keep)
    : block_(block.range),
      probes_(probes.size()),
      outputs_(outputs),
      mixes_(std::move(mixes)),
      plain_(probes_ == outputs && mixes_.size() == outputs),
      tiles_(tiles.begin(), tiles.end()) {
  for (std::size_t k = 0; k < mixes_.size(); ++k) {
    const Mix& mix = mixes_[k];
    plain_ = plain_ && mix.probe == k && mix.output == k && mix.weights.empty();
  }
  for (const Range tile : tiles) {
    decoders_.emplace_back(block.basis, points.row_range(tile.first, tile.count), probes,
                           keep / tiles.size());
  }
}

void FieldView::sweep(std::size_t tile, ConstView coefficients, View gradient,
                      const Decoder::Visitor& visit) const {
  const ConstView own =
      coefficients.empty() ? coefficients : coefficients.row_range(block_.first, block_.count);
  const View own_gradient =
      gradient.empty() ? gradient : gradient.row_range(block_.first, block_.count);
  const std::size_t first = tiles_[tile].first;
  if (plain_ && first == 0) return decoders_[tile].sweep(own, own_gradient, visit);

  std::vector<std::uint32_t> rows;
  Vector space;
  const auto mixed = [&](std::span<const std::uint32_t> local, View probes, View probe_slopes) {
    const std::size_t n = local.size(), particles = probes.cols();
    rows.assign(local.begin(), local.end());
    for (std::uint32_t& row : rows) row += static_cast<std::uint32_t>(first);
    if (plain_) return visit(rows, probes, probe_slopes);

    space.assign(2 * outputs_ * n * particles, 0);
    const View values(space.data(), outputs_ * n, particles);
    const View slopes(space.data() + space.size() / 2, outputs_ * n, particles);
    for (const Mix& mix : mixes_) {
      for (std::size_t i = 0; i < n && !own.empty(); ++i) {
        add(probes.row_range(mix.probe * n + i, 1), values.row_range(mix.output * n + i, 1),
            mix.at(rows[i]));
      }
    }
    visit(rows, values, slopes);
    if (own_gradient.empty()) return;
    fill(probe_slopes, 0);
    for (const Mix& mix : mixes_) {
      for (std::size_t i = 0; i < n; ++i) {
        add(slopes.row_range(mix.output * n + i, 1), probe_slopes.row_range(mix.probe * n + i, 1),
            mix.at(rows[i]));
      }
    }
  };
  decoders_[tile].sweep(own, own_gradient, mixed);
}

void FieldView::add_gram(ConstView weights, View gram, std::span<const Range> bands) const {
  std::vector<Range> own_bands;
  for (const Range band : bands) {
    const Range both = overlap(band, block_);
    if (both.count > 0) own_bands.push_back({both.first - block_.first, both.count});
  }
  if (own_bands.empty()) return;
  const View own = gram.row_range(block_.first, block_.count).col_range(block_.first, block_.count);
  for (std::size_t t = 0; t < tiles_.size(); ++t) {
    const auto [first, count] = tiles_[t];
    if (plain_) {
      decoders_[t].add_gram(weights.row_range(first, count), own, own_bands);
      continue;
    }
    Matrix of_probes(count, probes_ * probes_);
    for (const Mix& a : mixes_) {
      for (const Mix& b : mixes_) {
        for (std::size_t i = 0; i < count; ++i) {
          of_probes(i, a.probe * probes_ + b.probe) +=
              a.at(first + i) * weights(first + i, a.output * outputs_ + b.output) *
              b.at(first + i);
        }
      }
    }
    decoders_[t].add_gram(of_probes, own, own_bands);
  }
}

}  // namespace featureflow
