#pragma once

#include <memory>

#include "condition/formula.hpp"

// The built-in likelihoods. Each vector has an element for each of this rank's rows, which the
// caller has checked.
namespace featureflow {

using SharedLikelihood = std::shared_ptr<const Likelihood>;

/// P(label = 1) = 1 / (1 + exp(-f))
SharedLikelihood bernoulli_likelihood(Vector labels);
/// count ~ Poisson(exposure exp(f))
SharedLikelihood poisson_likelihood(const Vector& counts, const Vector& exposures);
/// (value - f) / noise has Student's distribution with `dof` degrees of freedom.
SharedLikelihood student_t_likelihood(Vector values, Vector noise, double dof);
/// The formula is each row's log-likelihood.
SharedLikelihood custom_likelihood(Formula formula);
/// log Phi(margin / softness)
SharedLikelihood inequality_likelihood(Formula margin, Vector softness);
/// -(residual / sigma)^2 / 2
SharedLikelihood equation_likelihood(Formula residual, Vector sigma);

}  // namespace featureflow
