#pragma once

#include "integration/partition.hpp"
#include "model/conjugate.hpp"

namespace featureflow {

/// The posterior as the chains see it when hyperparameters are integrated out. A state is the outer
/// unknowns' standard normal z, the parameters first. Given those, the inner ones have a Gaussian
/// posterior, which is integrated exactly. If it is only near a Gaussian, the state also holds that
/// Gaussian's white coordinates, and the density includes the ratio of the true likelihood to its
/// expansion. Either way there is no funnel.
class Marginal final : public LogDensity {
  class Conditional;

 public:
  /// The inner unknowns' Gaussian at some values of the outer ones.
  using Given = std::shared_ptr<const Conditional>;

  /// The guided conditions are expanded about `reference`: coefficients near the posterior under
  /// `theta`, one or more columns. Refers to the settings. Collective.
  Marginal(const Settings& settings, ModelPointer model, Hyperparameters theta, Partition partition,
           const Matrix& reference);

  std::size_t size() const override { return outer_ + (partition_.exact ? 0 : model_->size()); }
  std::size_t outer_size() const { return outer_; }
  std::size_t parameter_count() const { return partition_.parameters.size(); }
  Particles evaluate(Matrix latent, Wanted wanted = Wanted::both) const override;

  const Communicator& ranks() const override { return model_->ranks(); }
  const Communicator& row_ranks() const override { return row_ranks_; }
  ParticleGroups groups(std::size_t particles) const override {
    return {ranks(), dealt_, particles};
  }
  std::size_t budget(std::size_t chains) const override;
  Matrix watched() const override;

  /// The outer unknowns at the reference.
  const Vector& guess() const { return guess_; }
  /// The state that has these outer unknowns and, if it has the inner ones too, these coefficients.
  Matrix states_at(const Vector& outer, const Matrix& coefficients) const;
  Hyperparameters theta_at(std::span<const double> outer) const;
  /// A draw of all the coefficients for each state, with the parameters' values. Collective.
  Matrix coefficients(const Matrix& states, std::uint64_t seed) const;

  std::size_t coefficient_count() const { return model_->size(); }
  /// This factors the Gaussian. The next two members take one for each column of its white
  /// coordinates, and factor nothing. All are collective over the row ranks.
  Given given(std::span<const double> outer) const;
  /// log L, and its gradient in those coordinates. They have no rows if the split is exact.
  Particles evaluate(std::span<const Given> given, Matrix white, Wanted wanted) const;
  Matrix coefficients(std::span<const Given> given, const Matrix& white) const;

  /// Makes the gradient exact at these outer unknowns, and so nearly exact around them. Collective.
  void calibrate(const Vector& outer);

 private:
  void evaluate_batch(std::span<const Given> given, std::span<const std::size_t> batch,
                      Wanted wanted, Particles& result) const;
  double evaluate_one(const Vector& state, std::span<double> gradient) const;
  Vector linked_slopes(const Conditional& given, const Vector& state, const Matrix& slopes) const;
  Vector outer_slopes(const Conditional& given, const Vector& state,
                      const Matrix& test_vectors) const;

  const Settings& settings_;
  ModelPointer model_;
  Hyperparameters theta_;
  Partition partition_;
  bool dealt_;  ///< each chain is one rank's, as it needs no rows from the others
  Communicator row_ranks_;
  std::size_t outer_ = 0;
  Matrix reference_;                    ///< one column
  std::optional<Quadratic> surrogate_;  ///< of the guided conditions, unless the split is exact
  Vector guess_, correction_;
  Matrix test_vectors_;
};

}  // namespace featureflow
