#pragma once

#include <functional>

#include "numerics/blas.hpp"
#include "parallel/communicator.hpp"

// Dense algebra on replicated matrices, with the arithmetic spread over the ranks. Everything here
// is collective, and leaves the same numbers on every rank.
namespace featureflow {

/// Below this size a message costs more than the arithmetic that it saves.
inline constexpr std::size_t smallest_spread = 384;

/// Replaces lower(a) by its Cholesky factor; false if it is not positive definite. The result is
/// bitwise the same on any number of ranks.
[[nodiscard]] bool spread_cholesky(const Communicator& comm, Matrix& a);

/// b = op(lower)^-1 b, each rank solving for a share of the columns.
void spread_solve(const Communicator& comm, ConstView lower, Op op, Matrix& b);

/// lower(alpha a a^T), which is bitwise the same on any number of ranks.
Matrix spread_outer(const Communicator& comm, ConstView a, double alpha = 1);

/// lower(a) = lower^-1 a lower^-T
void spread_whiten(const Communicator& comm, ConstView lower, Matrix& a);

/// The parts of C = (lower lower^T)^-1 that the evidence's gradient needs.
struct InverseSummary {
  Vector diagonal;
  Vector traces;  ///< of C diag(scale) G diag(scale), for each symmetric G given
};
InverseSummary spread_inverse(const Communicator& comm, ConstView lower,
                              std::span<const ConstView> symmetric, std::span<const double> scale);

/// Sums lower(a) over the ranks.
void sum_lower(const Communicator& comm, Matrix& a);

/// This rank's share of the rows of a lower triangle. The bands are the same on any number of
/// ranks, so what is computed band by band is bitwise the same too. Not collective.
std::vector<Range> own_bands(const Communicator& comm, std::size_t size);
/// Gives every rank each of those bands of lower(a), from its owner.
void share_bands(const Communicator& comm, Matrix& a);

}  // namespace featureflow
