#pragma once

#include "model/conjugate.hpp"

namespace featureflow {

/// What the samplers draw from, equation 33: a standard normal z times the guided conditions'
/// likelihood L. Whatever takes particles is collective over the model's row ranks.
class Target final : public LogDensity {
 public:
  /// Throws an InputError if rounding would spoil the conjugate posterior. Collective.
  Target(ModelPointer model, Hyperparameters theta);

  const Model& model() const { return *model_; }
  const Hyperparameters& theta() const { return theta_; }
  const Conjugate& conjugate() const { return conjugate_; }
  const Communicator& ranks() const override { return model_->ranks(); }
  const Communicator& row_ranks() const override { return model_->row_ranks(); }
  std::size_t size() const override { return model_->size(); }
  ParticleGroups groups(std::size_t particles) const override {
    return {model_->ranks(), model_->replicated(), particles};
  }
  std::size_t budget(std::size_t chains) const override;
  Matrix watched() const override;

  Matrix coefficients(ConstView latent) const;
  Particles evaluate(Matrix latent, Wanted wanted = Wanted::both) const override;
  /// The curvature H of log L in z, averaged over the particles; lower triangle.
  Matrix curvature(ConstView latent, Among among = Among::all_ranks) const;
  /// For each particle J^T, with J^T J its own H; needs Model::has_thin_root.
  std::vector<Matrix> curvature_roots(ConstView latent) const;
  /// The same target with the likelihoods' non-differentiable points smoothed.
  Target relaxed() const;

  /// A particle with a finite likelihood: the prior's mean if that will do, or else a draw from
  /// it. Throws an InputError naming a row if none is found.
  Particles finite_start() const;

 private:
  ModelPointer model_;
  Hyperparameters theta_;
  Conjugate conjugate_;
};

/// The guided conditions' log-likelihood, expanded to second order about one column of
/// coefficients. Given several, it averages their slopes and curvatures. Collective.
Quadratic expand_likelihood(const Model& model, const Hyperparameters& theta,
                            const Matrix& coefficients, Among among = Among::all_ranks);
inline Quadratic expand_likelihood(const Target& target, const Matrix& coefficients) {
  return expand_likelihood(target.model(), target.theta(), coefficients);
}

}  // namespace featureflow
