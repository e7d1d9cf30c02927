#pragma once

#include "numerics/blas.hpp"

// Factors and solves with small triangles, for blas.cpp. BLAS runs these at a fraction of its speed
// for products, yet a chain may take one at every step, and large ones reduce to them. The
// instruction set is chosen at run time.
namespace featureflow::triangular {

/// The most rows that a triangle may have here. The work space then fits in a core's own cache.
inline constexpr std::size_t most_rows = 128;

/// Replaces lower(a) by its Cholesky factor; false if it is not positive definite.
[[nodiscard]] bool factor(View a);
/// op_b(b) = op(lower)^-1 op_b(b)
void solve(ConstView lower, Op op, View b, Op op_b);

}  // namespace featureflow::triangular
