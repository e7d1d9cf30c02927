#include <algorithm>

#include "condition/likelihoods.hpp"
#include "condition/penalty.hpp"

namespace featureflow {
namespace {

class Equation : public Penalty {
 public:
  using Penalty::Penalty;
  Traits traits() const override { return {.unimodal = linear(), .constant_curvature = linear()}; }

 private:
  void apply(std::span<double> z, std::span<double> log_likelihood,
             std::span<double> curvature) const override {
    for (std::size_t j = 0; j < log_likelihood.size(); ++j) log_likelihood[j] -= 0.5 * z[j] * z[j];
    for (double& value : z) value = -value;
    std::ranges::fill(curvature, 1);
  }
};

}  // namespace

SharedLikelihood equation_likelihood(Formula residual, Vector sigma) {
  return std::make_shared<Equation>(std::move(residual), std::move(sigma));
}

}  // namespace featureflow
