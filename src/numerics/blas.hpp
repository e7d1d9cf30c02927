#pragma once

#include <string>

#include "featureflow/matrix.hpp"

// Dense algebra on one rank, by BLAS and LAPACK. Symmetric and triangular matrices use their lower
// triangle. Empty operands are allowed.
namespace featureflow {

enum class Op { plain, transposed };

/// c = alpha op(a) op(b) + beta c
void multiply(ConstView a, Op op_a, ConstView b, Op op_b, View c, double alpha = 1,
              double beta = 0);
Matrix product(ConstView a, ConstView b);
/// lower(c) += alpha op(a) op(a)^T
void add_outer(ConstView a, Op op, View c, double alpha = 1);
/// lower(c) += a^T b, for a product known to be symmetric. Part of the upper triangle is
/// overwritten. `c` may also be only the last rows of such a product, and `a` its columns for
/// those.
void add_symmetric_product(ConstView a, ConstView b, View c);
/// The symmetric matrix stored in lower(a), times b.
Matrix symmetric_product(ConstView a, ConstView b);

/// Replaces lower(a) by its Cholesky factor; false if it is not positive definite.
[[nodiscard]] bool cholesky(View a);
/// b = op(lower)^-1 b
void solve_left(ConstView lower, Op op, View b);
/// b = b op(lower)^-1
void solve_right(ConstView lower, Op op, View b);
/// b = op(lower) b
void multiply_triangular(ConstView lower, Op op, View b);
/// lower(a) = lower^-1 a lower^-T
void whiten_symmetric(ConstView lower, View a);
/// The Cholesky factor of a a^T, for an `a` with no fewer columns than rows. It never forms that
/// product, so it stays accurate when `a` is ill-conditioned.
Matrix lower_factor(Matrix a);
/// Replaces the rows of such an `a` by orthonormal ones Q, and returns the lower triangular R with
/// a = R Q.
Matrix orthonormalise_rows(Matrix& a);
/// Ascending eigenvalues of lower(a), which is replaced by the eigenvectors, one a row.
Vector symmetric_eigen(View a);

void copy(ConstView from, View to);
void fill(View a, double value);
/// to += alpha from
void add(ConstView from, View to, double alpha = 1);
/// Adds alpha times one column to every column of `a`.
void add_to_columns(ConstView column, View a, double alpha = 1);
void add_diagonal(View a, double value);
void scale_rows(View a, std::span<const double> factors);
Matrix transpose(ConstView a);
double dot(std::span<const double> a, std::span<const double> b);
/// The dot product of each column of `a` with the same column of `b`.
Vector column_dots(ConstView a, ConstView b);
/// The mean over the columns, as one column.
Matrix mean_column(ConstView a);

/// Ranks share a node's cores, so BLAS gets one thread unless OPENBLAS_NUM_THREADS asks otherwise.
void default_to_one_blas_thread();
/// An OpenBLAS that is older than the processor falls back to SSE3 kernels, which are several times
/// slower. Unless OPENBLAS_CORETYPE is set, this selects the widest kernels that the processor
/// supports. Call it before any BLAS, and before other threads start.
void default_to_widest_blas_kernels();
std::string blas_description();

}  // namespace featureflow
