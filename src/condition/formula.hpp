#pragma once

#include <cmath>
#include <map>

#include "expression/tape.hpp"
#include "featureflow/likelihood.hpp"

namespace featureflow {

/// An expression of the field, with what it needs at this rank's rows.
struct Formula {
  Expression expression;
  std::vector<Probe> probes;  ///< of `expression.field_terms()`
  std::size_t rows = 0;
  std::map<std::string, Vector> columns;

  /// The derivative in each field term.
  std::vector<Expression> gradient() const;
};

/// constant + sum_k weights(row, k) probe_k(f)
struct LinearForm {
  Vector constant;
  Matrix weights;
};
/// For a formula that is linear in the field.
LinearForm linear_form(const Formula& formula);

/// Some consecutive rows of a batch.
struct RowBlock {
  std::size_t first, count;

  /// These rows of probe `k`, in a batch's values or slopes.
  template <class T>
  BasicView<T> of(BasicView<T> stacked, const Batch& batch, std::size_t k = 0) const {
    return stacked.row_range(k * batch.rows.size() + first, count);
  }
};

/// Blocks that are long enough for SIMD and short enough to stay in the cache between passes. The
/// first is the longest.
std::vector<RowBlock> blocks_of(const Batch& batch);

/// Expressions derived from a formula, compiled for batches. It borrows the formula's columns.
class BatchTape {
 public:
  BatchTape(const Formula& formula, const std::vector<Expression>& outputs);
  /// Each output is block.count x particles.
  void evaluate(const Batch& batch, RowBlock block, std::span<const View> outputs) const;

 private:
  Tape tape_;
  std::size_t terms_;
  std::vector<std::span<const double>> columns_;
};

/// The mean of `term(j)` over the particles at which it is finite, so that one that will be
/// rejected does not spoil the curvature of all.
template <class F>
double finite_mean(std::size_t particles, F term) {
  double sum = 0;
  std::size_t count = 0;
  for (std::size_t j = 0; j < particles; ++j) {
    const double value = term(j);
    if (!std::isfinite(value)) continue;
    sum += value;
    ++count;
  }
  return count > 0 ? sum / static_cast<double>(count) : 0;
}

}  // namespace featureflow
