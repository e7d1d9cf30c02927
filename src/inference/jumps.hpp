#pragma once

#include "inference/target.hpp"

namespace featureflow {

/// Exact moves between neighbouring modes, which Hamiltonian steps do not cross. A jump adds the
/// difference of the two modes to a z that lies below a cut, and subtracts it from one above. That
/// is its own inverse and keeps volume, so accepting it by the densities weighs the modes rightly.
class Jumps {
 public:
  Jumps() = default;
  explicit Jumps(const Record& record);
  Record store() const;

  std::size_t size() const { return cuts_.size(); }
  /// The linear function of z that each jump cuts, as rows.
  const Matrix& probes() const { return probes_; }

  /// Adds a jump if `probe`, one column, parts the chains into two groups that lie in different
  /// modes. `states` is a z of each chain; `means` and `changes` are as for
  /// `disputed_probes`. Collective.
  void connect(const Target& target, ConstView probe, const Matrix& states, const Matrix& means,
               const Matrix& changes);

  /// Offers each jump once to each of the chains from `first` on. Collective over the row ranks.
  void offer(const Target& target, std::uint64_t seed, std::uint64_t iteration, std::size_t first,
             Particles& chains) const;

 private:
  Matrix probes_, shifts_;  ///< a row for each jump
  Vector cuts_;
};

}  // namespace featureflow
