#pragma once

#include <functional>
#include <vector>

#include "altimetry/gate_kernels.hpp"
#include "featureflow/likelihood.hpp"

namespace featureflow {

/// Many smooth functions of one number, each a polynomial in t = (f - centre) / radius on |t| <= 1.
/// It is stored by powers of t, so that particles close to the centre need only the first few.
struct PolynomialTable {
  /// The powers above 0 that are summed for close, middling and far particles.
  static constexpr std::array<std::size_t, 3> degrees{12, 20, table_terms - 1};
  /// The most that stopping early changes a value.
  static constexpr double truncation = 1e-8;

  /// Two cache lines: all that close particles read.
  struct alignas(64) Head {
    double centre, inverse_radius, constant;
    std::array<float, 2> reach;             ///< the largest |t| for the first two degrees
    std::array<double, degrees[0]> powers;  ///< from the first

    std::size_t degree(double farthest) const {
      return degrees[(farthest > reach[0] ? 1 : 0) + (farthest > reach[1] ? 1 : 0)];
    }
  };
  using Tail = std::array<double, degrees[2] - degrees[0]>;

  /// The values of t at which `append` wants a function, from 1 down to -1.
  static const TableTerms& nodes();
  /// The Chebyshev series through the values at `nodes`.
  static TableTerms chebyshev(const TableTerms& values);
  void append(double centre, double radius, const TableTerms& series);

  struct Exact {
    double value, slope;
  };
  /// Adds each particle's values to `batch.log_likelihood` and fills `batch.slopes`, in SIMD.
  /// Beyond a row's radius it asks `outside`.
  void evaluate(const Batch& batch,
                const std::function<Exact(std::size_t row, double f)>& outside) const;

  std::vector<Head> heads;
  std::vector<Tail> tails;
};

}  // namespace featureflow
