#pragma once

#include "basis/laplacian.hpp"

namespace featureflow::laplacian {

/// sin(n pi (t - start) / length) for n = 1, 2, ..., orthonormal over their interval.
struct TimeSines {
  double start = 0, length = 1;

  double frequency(std::size_t n) const;
  /// A derivative of each of the first `out.size()`.
  void evaluate(double time, int order, std::span<double> out) const;
};

/// One function of a basis: an eigenfunction, times sine number `time` unless that is 0.
struct Product {
  std::size_t space = 0, time = 0;
};

/// The axis `time`, unless it is missing or a slice with no halo.
std::optional<std::size_t> time_axis(const Domain& domain);
std::optional<TimeSines> time_sines(const Domain& domain, double padding);

/// The products that `selection` asks for, in ascending order of scaled wavenumber.
std::vector<Product> select_products(const Vector& eigenvalues,
                                     const std::optional<TimeSines>& sines,
                                     const ModeSelection& selection);

}  // namespace featureflow::laplacian
