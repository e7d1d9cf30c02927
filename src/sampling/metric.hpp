#pragma once

#include "sampling/newton.hpp"

namespace featureflow {

/// A Gaussian close to the posterior, whose white coordinates u = root^T (z - centre) the
/// corrector moves in. There the posterior is a standard normal times a residual r(u).
class Metric {
 public:
  /// The Laplace approximation.
  explicit Metric(const Mode& mode);
  /// `root` is the lower Cholesky factor of the precision.
  Metric(Matrix centre, Matrix root) : centre_(std::move(centre)), root_(std::move(root)) {}
  explicit Metric(const Record& record);
  Record store() const;

  Matrix white(Matrix latent) const;
  Matrix latent(const Communicator& comm, Matrix white) const;
  /// Turns linear functions of z, as columns, into the same functions of u, less a constant.
  Matrix white_probes(Matrix probes) const;
  /// log r and its gradient in u. Collective over the row ranks.
  Particles residual(const LogDensity& target, Matrix white, Wanted wanted = Wanted::both) const;
  /// The evidence is exp(log_volume) times the mean of r under the standard normal.
  double log_volume() const;

  /// Moves the metric towards the mean and covariance of the `white` draws, with shrinkage, and
  /// returns whether it changed. Each iteration has `chains` consecutive columns, and the effective
  /// sample size is `effective`. Collective.
  bool refit(const LogDensity& target, ConstView white, std::size_t chains, double effective);

 private:
  Matrix centre_, root_;
};

}  // namespace featureflow
