#include "basis/flat_basis.hpp"

#include <algorithm>
#include <cmath>

#include "basis/skeleton.hpp"
#include "numerics/blas.hpp"

namespace featureflow {

void FlatBasis::evaluate(ConstView points, Probe probe, View out) const {
  const Matrix flat = chart_.flatten(points);
  const std::vector<Chart::Part> parts = chart_.expand(points, probe);
  if (parts.size() == 1 && parts[0].weights.empty()) {
    evaluate_flat(flat, parts[0].orders, out);
    return;
  }
  fill(out, 0);
  Matrix term(out.rows(), out.cols());
  for (const Chart::Part& part : parts) {
    evaluate_flat(flat, part.orders, term);
    if (!part.weights.empty()) scale_rows(term, part.weights);
    add(term, out);
  }
}

Design FlatBasis::design(ConstView points, std::span<const Probe> probes) const {
  const std::optional<PerAxis> factors = band();
  if (!factors) return direct_design(*this, points, probes);
  Matrix phase = chart_.flatten(points);
  for (std::size_t i = 0; i < phase.rows(); ++i) {
    for (std::size_t a = 0; a < phase.cols(); ++a) phase(i, a) *= (*factors)[a];
  }
  return skeleton_design(*this, points, probes, phase);
}

PerAxis FlatBasis::band_of(ConstView wavenumbers) {
  PerAxis highest{1e-300, 1e-300, 1e-300};
  for (std::size_t j = 0; j < wavenumbers.rows(); ++j) {
    for (std::size_t a = 0; a < wavenumbers.cols(); ++a) {
      highest[a] = std::max(highest[a], std::abs(wavenumbers(j, a)));
    }
  }
  double widest = 1;
  for (std::size_t j = 0; j < wavenumbers.rows(); ++j) {
    double square = 0;
    for (std::size_t a = 0; a < wavenumbers.cols(); ++a) {
      square += std::pow(wavenumbers(j, a) / highest[a], 2);
    }
    widest = std::max(widest, square);
  }
  for (double& factor : highest) factor *= std::sqrt(widest);
  return highest;
}

}  // namespace featureflow
