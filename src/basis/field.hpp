#pragma once

#include "basis/basis.hpp"

namespace featureflow {

/// Draws of a field, which can be evaluated anywhere. Every rank holds the same.
struct Field {
  Domain domain;
  Prior prior;
  BasisPointer basis;
  Matrix coefficients;  ///< features x draws: scale times the weights xi

  /// A probe of every draw, mean and trend included: points x draws. Not collective. It works in
  /// blocks, and is fastest for tens of thousands of points at once.
  Matrix evaluate(ConstView points, Probe probe = {}) const;
};

/// The inverse of `Basis::store`. Throws an InputError if the record is not whole.
BasisPointer restore_basis(const Domain& domain, const Prior& prior, const Record& record);

}  // namespace featureflow
