#include "featureflow/likelihood.hpp"

namespace featureflow {

void PointLikelihood::evaluate(const Batch& batch) const {
  const std::size_t particles = batch.values.cols();
  for (std::size_t i = 0; i < batch.rows.size(); ++i) {
    double curvature = 0;
    for (std::size_t p = 0; p < particles; ++p) {
      const Terms terms = at(batch.rows[i], batch.values(i, p));
      if (!batch.log_likelihood.empty()) batch.log_likelihood[p] += terms.log_likelihood;
      batch.slopes(i, p) = terms.slope;
      curvature += terms.curvature;
    }
    if (!batch.curvature.empty())
      batch.curvature(i, 0) = curvature / static_cast<double>(particles);
  }
}

}  // namespace featureflow
