#include "inference/jumps.hpp"

#include <algorithm>
#include <cmath>

#include "inference/newton.hpp"
#include "numerics/blas.hpp"
#include "numerics/random.hpp"

namespace featureflow {
namespace {

// Each costs a gradient evaluation for every state that the corrector keeps.
constexpr std::size_t most_jumps = 64;

void append_row(Matrix& to, ConstView column) {
  Vector values(to.flat().begin(), to.flat().end());
  for (std::size_t i = 0; i < column.rows(); ++i) values.push_back(column(i, 0));
  to = Matrix(to.rows() + 1, column.rows(), std::move(values));
}

struct Gap {
  double width = 0, middle = 0;
};

Gap widest_gap(std::span<const double> values) {
  Vector sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  Gap widest;
  for (std::size_t j = 1; j < sorted.size(); ++j) {
    const double width = sorted[j] - sorted[j - 1];
    if (width > widest.width) widest = {width, sorted[j] - width / 2};
  }
  return widest;
}

}  // namespace

Jumps::Jumps(const Record& record)
    : probes_(record.matrix("probes")),
      shifts_(record.matrix("shifts")),
      cuts_(record.vector("cuts")) {}

Record Jumps::store() const {
  Record record;
  record.set("probes", probes_);
  record.set("shifts", shifts_);
  record.set("cuts", cuts_);
  return record;
}

void Jumps::connect(const Target& target, ConstView probe, const Matrix& states,
                    const Matrix& means, const Matrix& changes) {
  const Matrix across = transpose(probe);
  const Matrix levels = product(across, means), steps = product(across, changes);
  const double sd = std::sqrt(dot(steps.flat(), steps.flat()) / double(2 * steps.cols()));
  const Gap gap = widest_gap(levels.flat());
  if (size() == most_jumps || gap.width < 2 * sd) return;

  const auto is_high = [&](double level) { return level > gap.middle; };
  const auto highs = static_cast<double>(std::ranges::count_if(levels.flat(), is_high));
  const double lows = static_cast<double>(levels.cols()) - highs;
  Matrix contrast(levels.cols(), 1);
  for (std::size_t j = 0; j < levels.cols(); ++j) {
    contrast(j, 0) = is_high(levels(0, j)) ? 1 / highs : -1 / lows;
  }
  // The upper mode is sought from the lower, so that they differ at this place alone.
  const auto lowest = std::size_t(std::ranges::min_element(levels.flat()) - levels.flat().begin());
  const Matrix low =
      find_mode(target, target.evaluate(Matrix(columns_of(states, {lowest, 1})))).point.position;
  Matrix shift = product(means, contrast);
  add(low, shift);
  Particles start = target.evaluate(std::move(shift));
  if (!std::isfinite(start.value(0, 0))) return;
  shift = find_mode(target, std::move(start)).point.position;
  add(low, shift, -1);

  const double rise = dot(across.flat(), shift.flat());
  if (rise < gap.width / 2) return;
  append_row(probes_, probe);
  append_row(shifts_, shift);
  cuts_.push_back(dot(across.flat(), low.flat()) + rise / 2);
}

void Jumps::offer(const Target& target, std::uint64_t seed, std::uint64_t iteration,
                  std::size_t first, Particles& chains) const {
  for (std::size_t k = 0; k < size(); ++k) {
    const ConstView probe = probes_.view().row_range(k, 1);
    Matrix signs = product(probe, chains.position), moved = chains.position;
    for (double& sign : signs.flat()) sign = sign < cuts_[k] ? 1 : -1;
    multiply(shifts_.view().row_range(k, 1), Op::transposed, signs, Op::plain, moved, 1, 1);
    const Matrix landed = product(probe, moved);
    const Particles proposal = target.evaluate(std::move(moved));
    const Vector before = log_density(chains), after = log_density(proposal);
    for (std::size_t j = 0; j < chains.count(); ++j) {
      const bool crossed = (landed(0, j) < cuts_[k]) == (signs(0, j) < 0);
      // Barker's rule, under which equal modes do not simply alternate.
      const double chance = crossed ? 1 / (1 + std::exp(before[j] - after[j])) : 0;
      Random random(seed, Purpose::jump, first + j, iteration * most_jumps + k);
      if (random.uniform() < chance) chains.set_column(j, proposal, j);
    }
  }
}

}  // namespace featureflow
