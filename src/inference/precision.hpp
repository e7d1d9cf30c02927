#pragma once

#include "inference/target.hpp"

namespace featureflow {

/// H + stiffness I, factored. A thin H = J^T J is handled in the smaller space of J's rows.
class Precision {
 public:
  /// Collective over `comm`, which shares out the factorisation.
  Precision(const Communicator& comm, Matrix curvature, double stiffness);
  /// With one particle's own curvature. Collective over the target's row ranks.
  Precision(const Target& target, ConstView particle, double stiffness);

  /// (H + stiffness I)^-1 right, spread over `comm`.
  Matrix solve(const Communicator& comm, Matrix right) const;
  /// Turns standard normal columns into draws with this precision.
  Matrix colour(const Communicator& comm, Matrix noise) const;
  /// The Cholesky factor, from the first constructor.
  const Matrix& root() const { return root_; }

 private:
  void factor(const Communicator& comm, Matrix matrix);

  double stiffness_;
  bool thin_ = false;
  Matrix lines_;  ///< J^T, if thin
  Matrix root_;   ///< of H + stiffness I, or if thin of J J^T + stiffness I
};

}  // namespace featureflow
