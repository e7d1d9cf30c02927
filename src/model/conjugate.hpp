#pragma once

#include "basis/field.hpp"
#include "model/gaussian_solver.hpp"
#include "model/model.hpp"

namespace featureflow {

/// The exact posterior of the coefficients under the conjugate conditions (section 3.3), as an
/// affine map of a standard normal z: c = centre + scale (mean + root^-T z). Matheron's rule gives
/// the same distribution, but needs an extra dimension for each row.
class Conjugate {
 public:
  /// The derivatives of the log evidence.
  struct Slopes {
    Vector log_scale;
    Vector informed;  ///< the share of each weight's prior variance that the conditions remove
    Matrix centre;
    Vector log_noise;  ///< of each condition; zero unless asked for
    Vector freedom;    ///< each source's effective degrees of freedom, if the noise is asked for
  };

  /// Rounding may move the posterior by this many standard deviations before a run is refused.
  static constexpr double most_rounding = 0.05;

  /// `surrogate`, if given, is treated as one more conjugate condition. Collective over `ranks`,
  /// which default to all the model's. The collective members use the same ranks.
  Conjugate(const Model& model, const Hyperparameters& theta, const Quadratic* surrogate = nullptr,
            std::optional<Communicator> ranks = {});

  const Communicator& ranks() const { return ranks_; }
  /// Each coefficient's prior standard deviation.
  const Vector& scale() const { return scale_; }

  /// Equation 43; minus infinity if the precision is too ill-conditioned to factor.
  double log_evidence() const { return log_evidence_; }
  /// Of the weights' precision.
  double log_determinant() const { return solver_->log_determinant(); }
  /// Collective.
  Slopes slopes(bool of_noise) const;

  /// Each source's precision times the prior's variance, added up over its rows. The sources are
  /// the conjugate conditions in order, then the surrogate.
  Vector precisions() const;
  /// About how many standard deviations the rounding of the normal equations moves the posterior
  /// by. A cheap upper bound is returned if that is `enough` or less. Collective.
  double rounding(double enough) const;
  /// The same for the log evidence, in nats.
  double evidence_rounding() const;

  /// The posterior means of the weights xi, and of the coefficients.
  const Matrix& mean_weights() const { return mean_; }
  const Matrix& mean_coefficients() const { return mean_field_; }
  /// Collective.
  Moments moments() const;

  /// These divide their solves among the ranks of `comm`.
  Matrix coefficients(const Communicator& comm, Matrix latent) const;
  /// root^-T z: how far z moves the weights from their mean.
  Matrix weight_changes(const Communicator& comm, Matrix latent) const;
  /// Turns gradients in c, as columns, into gradients in z.
  Matrix pull_back(const Communicator& comm, Matrix gradient) const;
  /// The same for gradients in the weights.
  Matrix pull_back_weights(const Communicator& comm, Matrix gradient) const;
  /// Turns lower(curvature) in c into one in z. Collective over the row ranks.
  Matrix pull_back_curvature(Matrix curvature) const;
  Matrix latent(Matrix coefficients) const;

 private:
  struct Source {
    const Quadratic* quadratic;
    double noise_scale;
  };

  void factor();

  const Model& model_;
  Communicator ranks_;
  Vector noise_scales_;          ///< of each condition
  std::vector<Source> sources_;  ///< the model's exact conditions, then the surrogate
  Vector scale_;
  Matrix mean_;           ///< of the weights xi
  Matrix mean_field_;     ///< of the coefficients
  SolverPointer solver_;  ///< of the precision of xi
  double log_evidence_ = 0;
};

/// An upper bound on Conjugate::rounding that needs no factorisation.
double rounding_bound(const Model& model, const Hyperparameters& theta);

}  // namespace featureflow
