#pragma once

#include "basis/decoder.hpp"
#include "condition/condition.hpp"
#include "parallel/communicator.hpp"

namespace featureflow {

/// What ties a condition to a problem's coefficients. Those are the basis's, then each offset's
/// groups, then, if the mean is learned, its change from the prior's.
struct Binding {
  BasisPointer basis;
  const Prior* prior = nullptr;
  std::size_t size = 0;          ///< of all the coefficients
  std::size_t first_offset = 0;  ///< this condition's
  bool learns_mean = false;
};

/// The affine map from a problem's coefficients to the probes that a condition sees: the decoder,
/// the prior's mean and the offsets. Its members are the Decoder's, on all the coefficients.
class Observation {
 public:
  /// Rows count from the first of `points`, a range of the condition's, to which it refers.
  Observation(const Binding& binding, const Condition& condition, Range points,
              std::span<const Probe> probes, std::size_t keep = Decoder::default_keep);

  std::size_t points() const { return points_; }
  std::size_t probes() const { return probes_; }

  void sweep(ConstView coefficients, View gradient, const Decoder::Visitor& visit) const;
  /// Adds the adjoint of `slopes`, points x particles, of which few are not zero. For f alone.
  void add_sparse_adjoint(ConstView slopes, View gradient) const;
  void add_gram(ConstView weights, View gram) const;
  /// Has only the basis's columns.
  Matrix gram_root(ConstView weights) const { return decoder_.gram_root(weights); }

 private:
  void add_constants_gram(ConstView weights, std::span<const std::uint32_t> columns,
                          View gram) const;

  BasisPointer basis_;
  ConstView places_;
  Decoder decoder_;
  std::size_t points_, probes_, features_;
  std::optional<std::size_t> value_probe_;
  std::vector<Vector> known_;  ///< the prior's mean, for each probe; one number if constant
  /// For each constant added to f, the coefficient that each point takes.
  std::vector<std::vector<std::uint32_t>> constants_;
};

}  // namespace featureflow
