#pragma once

#include "condition/observation.hpp"

namespace featureflow {

/// A log-likelihood that is quadratic in the coefficients c. With its noise multiplied by nu, it is
/// constant - rows log nu - (squares - 2 linear^T d + d^T gram d) / (2 nu^2), with d = c - origin.
struct Quadratic {
  std::shared_ptr<const Matrix> gram;  ///< lower triangle
  Matrix linear;                       ///< one column
  double squares = 0, constant = 0, rows = 0;
  Matrix origin;  ///< one column, or empty for 0. An origin near the posterior avoids cancellation
  Matrix root;    ///< J with J^T J = gram, if there are far fewer rows than coefficients; or empty

  /// Minus half the gradient of the bracketed term above, at one column of coefficients.
  Matrix slope(ConstView coefficients) const;
  /// The bracketed term above, for each column of `coefficients`.
  Vector residual_squares(ConstView coefficients) const;
  double log_likelihood(double residual_squares, double noise_scale) const;
  /// Adds the log-likelihood at each column of `coefficients`, and its gradient unless that is
  /// empty.
  void add_to(std::span<double> values, View gradients, ConstView coefficients,
              double noise_scale) const;
};

/// Whether a condition is linear and Gaussian: `gaussian` rows, or areal means.
bool is_conjugate(const Condition& condition);

/// The normal equations of a conjugate condition, summed over the ranks; or, if each has all the
/// rows, divided among them. Rows are streamed, so the memory does not grow with their number.
/// Collective.
Quadratic reduce_conjugate(const Communicator& comm, const Blocks& blocks,
                           const Conditions& conditions, std::size_t index);

}  // namespace featureflow
