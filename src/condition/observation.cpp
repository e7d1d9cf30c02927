#include "condition/observation.hpp"

#include <algorithm>
#include <numeric>

#include "numerics/blas.hpp"
#include "prior/mean.hpp"
#include "prior/sd_factor.hpp"
#include "prior/shape.hpp"

namespace featureflow {
namespace {

// All fields but one are decoded ahead, a tile at a time. This keeps that buffer to some megabytes.
constexpr std::size_t tile_rows = 8192;
// The number of rows passed to a likelihood at once, if the condition observes no field.
constexpr std::size_t run_rows = 128;
// Columns of the Gram matrix that one pass over the rows gives.
constexpr std::size_t gram_columns = 256;

Vector slice(const Vector& values, Range range) {
  if (values.empty()) return {};
  const auto some = std::span(values).subspan(range.first, range.count);
  return {some.begin(), some.end()};
}

// The product of two sets of weights, either of which may be empty for 1.
Vector times(Vector some, const Vector& others) {
  if (some.empty()) return others;
  for (std::size_t i = 0; i < others.size(); ++i) some[i] *= others[i];
  return some;
}

Matrix as_column(Vector values) {
  const std::size_t rows = values.size();
  return {rows, 1, std::move(values)};
}

bool is_zero(ConstView coefficients, Range block) {
  for (std::size_t i = block.first; i < block.end(); ++i) {
    if (std::ranges::any_of(coefficients.row(i), [](double c) { return c != 0; })) return false;
  }
  return true;
}

// Visits the rows of a condition that sees no field.
void sweep_without_field(Range tile, std::size_t outputs, std::size_t particles,
                         const Decoder::Visitor& visit) {
  for (std::size_t first = tile.first; first < tile.end(); first += run_rows) {
    std::vector<std::uint32_t> rows(std::min(run_rows, tile.end() - first));
    std::iota(rows.begin(), rows.end(), first);
    Matrix values(outputs * rows.size(), particles), slopes(values.rows(), particles);
    visit(rows, values, slopes);
  }
}

}  // namespace

Observation::Observation(const Blocks& blocks, const Conditions& conditions, std::size_t index,
                         Range points, std::size_t keep)
    : places_(conditions.items[index].points.view().row_range(points.first, points.count)) {
  const Condition& condition = conditions.items[index];
  const Outputs outputs = condition.seen();
  known_.assign(outputs.count, {0.0});
  for (std::size_t k = 0; k < outputs.constants.size(); ++k) {
    if (!outputs.constants[k].empty()) add_known(k, slice(outputs.constants[k], points), {});
  }
  for (const Outputs::Summand& summand : outputs.summands) {
    const Input& input = summand.input;
    if (input.kind == Input::Kind::parameter) {
      const auto column = static_cast<std::uint32_t>(blocks.parameters.first + input.index);
      sparse_.push_back({summand.output, 1, {column}, as_column(slice(summand.weights, points))});
    } else if (input.kind == Input::Kind::offsets) {
      for (std::size_t k = 0; k < condition.offsets.size(); ++k) {
        bind_offset(blocks.offsets[index][k], condition.offsets[k], summand, points);
      }
    } else if (std::ranges::count(fields_, input.index) == 0) {
      fields_.push_back(input.index);
    }
  }
  std::ranges::stable_sort(fields_, std::greater<>(),
                           [&](std::size_t field) { return blocks.fields[field].range.count; });
  const std::size_t tiles = fields_.size() > 1 ? points.count / tile_rows + 1 : 1;
  for (std::size_t t = 0; t < tiles; ++t) tiles_.push_back(share_of(points.count, t, tiles));
  for (const std::size_t field : fields_) {
    bind_field(blocks, field, outputs, points, keep / fields_.size());
  }
  if (!condition.outputs && plain()) basis_ = blocks.fields[0].basis;
}

void Observation::add_known(std::size_t output, std::span<const double> values,
                            const Vector& weights) {
  if (values.empty()) return;
  Vector& known = known_[output];
  if (values.size() > 1 || !weights.empty()) known.resize(points(), double{known[0]});
  for (std::size_t i = 0; i < known.size(); ++i) {
    known[i] += values[values.size() == 1 ? 0 : i] * (weights.empty() ? 1 : weights[i]);
  }
}

void Observation::bind_field(const Blocks& blocks, std::size_t field, const Outputs& outputs,
                             Range points, std::size_t keep) {
  const Blocks::OfField& block = blocks.fields[field];
  const Prior& prior = block.settings->prior;
  const std::vector<std::size_t>& axes = block.settings->axes;
  const Matrix projected = axes.empty() ? Matrix() : project(places_, axes);
  const ConstView places = axes.empty() ? places_ : projected.view();
  std::vector<Probe> probes;
  std::vector<FieldView::Mix> mixes;
  for (const auto& [input, output, all_weights] : outputs.summands) {
    if (input.kind != Input::Kind::field || input.index != field) continue;
    require_differentiable(prior, block.settings->domain, input.probe);
    const Vector weights = slice(all_weights, points);
    const bool of_value = input.probe == Probe{};
    if (prior.trend) {
      add_known(output, prior_mean(prior, places, input.probe), weights);
    } else if (of_value && prior.mean != 0) {
      add_known(output, {&prior.mean, 1}, weights);
    }
    if (of_value && block.mean) {
      sparse_.push_back({output, 1, {static_cast<std::uint32_t>(*block.mean)}, as_column(weights)});
    }
    for (auto& [probe, scales] :
         scaled_probes(prior, block.settings->domain, places, input.probe)) {
      const auto k = std::size_t(std::ranges::find(probes, probe) - probes.begin());
      if (k == probes.size()) probes.push_back(probe);
      mixes.push_back({k, output, times(std::move(scales), weights)});
    }
  }
  views_.emplace_back(block, places, probes, std::move(mixes), outputs.count, tiles_, keep);
}

void Observation::bind_offset(const Blocks::OfOffset& block, const Offset& offset,
                              const Outputs::Summand& summand, Range points) {
  const OffsetBasis& basis = block.basis;
  Sparse sparse{summand.output, basis.width, std::vector<std::uint32_t>(points.count)};
  if (basis.length > 0 || !offset.times.empty() || !summand.weights.empty()) {
    sparse.weights = Matrix(points.count, basis.width);
  }
  for (std::size_t i = 0, row = points.first; i < points.count; ++i, ++row) {
    sparse.firsts[i] = std::uint32_t(block.range.first + offset.group[row] * basis.width);
    if (sparse.weights.empty()) continue;
    basis.evaluate(offset.group[row], basis.length > 0 ? offset.along[row] : 0,
                   sparse.weights.row(i));
    const double factor = (offset.times.empty() ? 1 : offset.times[row]) *
                          (summand.weights.empty() ? 1 : summand.weights[row]);
    for (double& weight : sparse.weights.row(i)) weight *= factor;
  }
  sparse_.push_back(std::move(sparse));
}

void Observation::sweep(ConstView coefficients, View gradient,
                        const Decoder::Visitor& visit) const {
  pass(coefficients, gradient, true, visit);
}

// The first field's decoder sets the order of the rows. The other fields are decoded beforehand
// into a buffer, which is then reused to pass the slopes back to them.
void Observation::pass_tile(std::size_t tile, ConstView coefficients, View gradient,
                            const Decoder::Visitor& visit) const {
  const Range range = tiles_[tile];
  const std::size_t particles = std::max(coefficients.cols(), gradient.cols());
  if (views_.empty()) return sweep_without_field(range, probes(), particles, visit);
  const auto acts = [&](const FieldView& view) {
    return !coefficients.empty() && !is_zero(coefficients, view.block());
  };
  Matrix buffer(views_.size() > 1 ? probes() * range.count : 0, particles);
  const auto each_line = [&](std::span<const std::uint32_t> rows, View lines, const auto& act) {
    for (std::size_t k = 0; k < probes() && !buffer.empty(); ++k) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        act(lines.row_range(k * rows.size() + i, 1),
            buffer.view().row_range(k * range.count + rows[i] - range.first, 1));
      }
    }
  };
  for (const FieldView& view : std::span(views_).subspan(1)) {
    if (!acts(view)) continue;
    view.sweep(tile, coefficients, {}, [&](std::span<const std::uint32_t> rows, View values, View) {
      each_line(rows, values, [](View line, View held) { add(line, held); });
    });
  }
  const bool leads = gradient.empty() || acts(views_[0]);
  const auto lead = [&](std::span<const std::uint32_t> rows, View values, View slopes) {
    if (!leads && !coefficients.empty()) fill(values, 0);
    if (!coefficients.empty())
      each_line(rows, values, [](View line, View held) { add(held, line); });
    visit(rows, values, slopes);
    if (!gradient.empty()) each_line(rows, slopes, [](View line, View held) { copy(line, held); });
  };
  views_[0].sweep(tile, leads ? coefficients : ConstView(), gradient, lead);
  for (const FieldView& view : std::span(views_).subspan(gradient.empty() ? views_.size() : 1)) {
    view.sweep(tile, {}, gradient, [&](std::span<const std::uint32_t> rows, View, View slopes) {
      each_line(rows, slopes, [](View line, View held) { copy(held, line); });
    });
  }
}

void Observation::pass(ConstView coefficients, View gradient, bool affine,
                       const Decoder::Visitor& visit) const {
  // Calls `act` with each line of a run, a coefficient that it has, and the weight of that.
  const auto each_entry = [&](std::span<const std::uint32_t> rows, const auto& act) {
    for (const Sparse& sparse : sparse_) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        for (std::size_t k = 0; k < sparse.width; ++k) {
          act(sparse.output * rows.size() + i, sparse.first(rows[i]) + k, sparse.at(rows[i], k));
        }
      }
    }
  };
  const auto complete = [&](std::span<const std::uint32_t> rows, View values, View slopes) {
    for (std::size_t k = 0; k < probes() && affine && !coefficients.empty(); ++k) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const double known = known_[k][known_[k].size() == 1 ? 0 : rows[i]];
        if (known == 0) continue;
        for (double& value : values.row(k * rows.size() + i)) value += known;
      }
    }
    if (!coefficients.empty()) {
      each_entry(rows, [&](std::size_t line, std::size_t column, double weight) {
        add(coefficients.row_range(column, 1), values.row_range(line, 1), weight);
      });
    }
    visit(rows, values, slopes);
    if (gradient.empty()) return;
    each_entry(rows, [&](std::size_t line, std::size_t column, double weight) {
      add(slopes.row_range(line, 1), gradient.row_range(column, 1), weight);
    });
  };
  for (std::size_t t = 0; t < tiles_.size(); ++t) pass_tile(t, coefficients, gradient, complete);
}

void Observation::add_sparse_adjoint(ConstView slopes, View gradient) const {
  // Only sines and eigenfunctions are cheaper to evaluate at a few points than to sweep.
  if (!basis_ || !basis_->traits().cheap_at_points) {
    return sweep({}, gradient, [&](std::span<const std::uint32_t> rows, View, View out) {
      for (std::size_t i = 0; i < rows.size(); ++i)
        copy(slopes.row_range(rows[i], 1), out.row_range(i, 1));
    });
  }
  Matrix line(1, basis_->size()), sums(slopes.cols(), basis_->size());
  for (std::size_t i = 0; i < points(); ++i) {
    if (std::ranges::all_of(slopes.row(i), [](double slope) { return slope == 0; })) continue;
    basis_->evaluate(places_.row_range(i, 1), {}, line);
    for (std::size_t j = 0; j < slopes.cols(); ++j) {
      if (slopes(i, j) != 0) add(line, sums.view().row_range(j, 1), slopes(i, j));
    }
  }
  add(transpose(sums), gradient.row_range(0, basis_->size()));
}

// These columns of the Gram matrix, as the adjoint of the weighted images of unit vectors. It adds
// the entries that pair them with the first field, or with an earlier column of the others.
void Observation::add_gram_columns(ConstView weights, std::span<const std::uint32_t> columns,
                                   View gram) const {
  Matrix units(gram.rows(), columns.size()), lines(gram.rows(), columns.size());
  for (std::size_t c = 0; c < columns.size(); ++c) units(columns[c], c) = 1;
  const std::size_t p = probes();
  pass(units, lines, false, [&](std::span<const std::uint32_t> rows, View values, View slopes) {
    fill(slopes, 0);
    for (std::size_t i = 0, n = rows.size(); i < n; ++i) {
      for (std::size_t e = 0; e < p * p; ++e) {
        if (weights(rows[i], e) == 0) continue;
        add(values.row_range(e % p * n + i, 1), slopes.row_range(e / p * n + i, 1),
            weights(rows[i], e));
      }
    }
  });
  const Range lead = views_.empty() ? Range{} : views_[0].block();
  for (std::size_t c = 0; c < columns.size(); ++c) {
    for (std::size_t j = 0; j <= columns[c]; ++j) gram(columns[c], j) += lines(j, c);
    for (std::size_t j = std::max<std::size_t>(lead.first, columns[c] + 1); j < lead.end(); ++j) {
      gram(j, columns[c]) += lines(j, c);
    }
  }
}

void Observation::add_gram(ConstView weights, View gram, std::span<const Range> bands,
                           const std::vector<bool>& skipped) const {
  std::vector<bool> used(gram.rows());
  for (std::size_t v = 0; v < views_.size(); ++v) {
    if (!skipped.empty() && skipped[fields_[v]]) continue;
    if (v == 0) views_[v].add_gram(weights, gram, bands);
    const Range block = views_[v].block();
    for (std::size_t j = block.first; j < block.end() && v > 0; ++j) used[j] = true;
  }
  for (const Sparse& sparse : sparse_) {
    for (const std::uint32_t first : sparse.firsts) {
      for (std::size_t k = 0; k < sparse.width; ++k) used[first + k] = true;
    }
  }
  std::vector<std::uint32_t> columns;
  for (std::uint32_t column = 0; column < used.size(); ++column) {
    if (used[column]) columns.push_back(column);
  }
  for (std::size_t first = 0; first < columns.size(); first += gram_columns) {
    const std::size_t count = std::min(gram_columns, columns.size() - first);
    add_gram_columns(weights, std::span(columns).subspan(first, count), gram);
  }
}

Matrix Observation::gram_root(ConstView weights) const {
  return views_.at(0).decoder(0).gram_root(weights);
}

}  // namespace featureflow
