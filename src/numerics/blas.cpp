#include "numerics/blas.hpp"

#include <cblas.h>
#include <lapack.h>
#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "numerics/triangular.hpp"

// Only an OpenBLAS with threads, and that chooses its kernels at run time, has all of these. No
// header declares them.
extern "C" {
[[gnu::weak]] int blas_thread_shutdown_();  // NOLINT(readability-identifier-naming)
[[gnu::weak]] void gotoblas_dynamic_quit();
[[gnu::weak]] void gotoblas_dynamic_init();
}

// LAPACK is column-major, so it sees each lower triangle as the upper one of the transpose.
namespace featureflow {
namespace {

int count(std::size_t n) {
  return static_cast<int>(n);
}
int lead(ConstView a) {
  return std::max(1, count(a.stride()));
}
CBLAS_TRANSPOSE flag(Op op) {
  return op == Op::plain ? CblasNoTrans : CblasTrans;
}

// The R of a = R Q. With `form`, `a` is replaced by Q, and otherwise it is overwritten.
Matrix householder(Matrix& a, bool form) {
  const int rows = count(a.cols()), cols = count(a.rows());
  constexpr int block = 64;  // LAPACK's own is no larger
  const int room = std::max(block * cols, 1);
  Vector reflections(a.rows()), work(static_cast<std::size_t>(room));
  int info = 0;
  LAPACK_dgeqrf(&rows, &cols, a.data(), &rows, reflections.data(), work.data(), &room, &info);
  Matrix lower(a.rows(), a.rows());
  for (std::size_t i = 0; i < a.rows(); ++i) std::copy_n(&a(i, 0), i + 1, &lower(i, 0));
  if (form) {
    LAPACK_dorgqr(&rows, &cols, &cols, a.data(), &rows, reflections.data(), work.data(), &room,
                  &info);
  }
  return lower;
}

Op other(Op op) {
  return op == Op::plain ? Op::transposed : Op::plain;
}

// The blocks of a lower triangle that is cut in two, at a multiple of the widest SIMD tile.
template <class T>
struct Halves {
  explicit Halves(BasicView<T> whole)
      : cut((whole.rows() / 2 + 15) / 16 * 16),
        rest(whole.rows() - cut),
        top(whole.row_range(0, cut).col_range(0, cut)),
        below(whole.row_range(cut, rest).col_range(0, cut)),
        corner(whole.row_range(cut, rest).col_range(cut, rest)) {}

  std::size_t cut, rest;
  BasicView<T> top, below, corner;
};

// op_b(b) = op(lower)^-1 op_b(b). Halving the triangle leaves nearly all the work to products.
void solve(ConstView lower, Op op, View b, Op op_b) {
  if (b.empty()) return;
  if (lower.rows() <= triangular::most_rows) return triangular::solve(lower, op, b, op_b);
  const Halves halves(lower);
  const bool by_rows = op_b == Op::plain;
  View early = by_rows ? b.row_range(0, halves.cut) : b.col_range(0, halves.cut);
  View late = by_rows ? b.row_range(halves.cut, halves.rest) : b.col_range(halves.cut, halves.rest);
  if (op == Op::transposed) std::swap(early, late);
  solve(op == Op::plain ? halves.top : halves.corner, op, early, op_b);
  if (by_rows) {
    multiply(halves.below, op, early, Op::plain, late, -1, 1);
  } else {
    multiply(early, Op::plain, halves.below, other(op), late, -1, 1);
  }
  solve(op == Op::plain ? halves.corner : halves.top, op, late, op_b);
}

}  // namespace

Matrix::Matrix(ConstView from) : Matrix(from.rows(), from.cols()) {
  copy(from, view());
}

void multiply(ConstView a, Op op_a, ConstView b, Op op_b, View c, double alpha, double beta) {
  if (c.empty()) return;
  const std::size_t inner = op_a == Op::plain ? a.cols() : a.rows();
  if (c.cols() == 1 && op_b == Op::plain && inner > 0) {
    cblas_dgemv(CblasRowMajor, flag(op_a), count(a.rows()), count(a.cols()), alpha, a.data(),
                lead(a), b.data(), lead(b), beta, c.data(), lead(c));
    return;
  }
  cblas_dgemm(CblasRowMajor, flag(op_a), flag(op_b), count(c.rows()), count(c.cols()), count(inner),
              alpha, a.data(), lead(a), b.data(), lead(b), beta, c.data(), lead(c));
}

Matrix product(ConstView a, ConstView b) {
  Matrix c(a.rows(), b.cols());
  multiply(a, Op::plain, b, Op::plain, c);
  return c;
}

void add_outer(ConstView a, Op op, View c, double alpha) {
  if (a.empty()) return;
  cblas_dsyrk(CblasRowMajor, CblasLower, flag(op), count(c.rows()),
              count(op == Op::plain ? a.cols() : a.rows()), alpha, a.data(), lead(a), 1, c.data(),
              lead(c));
}

void add_symmetric_product(ConstView a, ConstView b, View c) {
  const std::size_t panel = std::max<std::size_t>(64, c.cols() / 8), above = c.cols() - c.rows();
  for (std::size_t first = 0; first < c.rows(); first += panel) {
    const std::size_t rows = std::min(panel, c.rows() - first), width = above + first + rows;
    multiply(a.col_range(first, rows), Op::transposed, b.col_range(0, width), Op::plain,
             c.row_range(first, rows).col_range(0, width), 1, 1);
  }
}

Matrix symmetric_product(ConstView a, ConstView b) {
  Matrix c(b.rows(), b.cols());
  if (c.empty()) return c;
  if (b.cols() == 1) {
    cblas_dsymv(CblasRowMajor, CblasLower, count(b.rows()), 1, a.data(), lead(a), b.data(), lead(b),
                0, c.data(), 1);
  } else {
    cblas_dsymm(CblasRowMajor, CblasLeft, CblasLower, count(b.rows()), count(b.cols()), 1, a.data(),
                lead(a), b.data(), lead(b), 0, c.data(), lead(c));
  }
  return c;
}

bool cholesky(View a) {
  if (a.rows() <= triangular::most_rows) return triangular::factor(a);
  const Halves halves(a);
  if (!cholesky(halves.top)) return false;
  solve_right(halves.top, Op::transposed, halves.below);
  add_outer(halves.below, Op::plain, halves.corner, -1);
  return cholesky(halves.corner);
}

void solve_left(ConstView lower, Op op, View b) {
  if (b.cols() != 1 || b.empty()) return solve(lower, op, b, Op::plain);
  cblas_dtrsv(CblasRowMajor, CblasLower, flag(op), CblasNonUnit, count(b.rows()), lower.data(),
              lead(lower), b.data(), lead(b));
}

void solve_right(ConstView lower, Op op, View b) {
  solve(lower, other(op), b, Op::transposed);
}

void multiply_triangular(ConstView lower, Op op, View b) {
  if (b.empty()) return;
  cblas_dtrmm(CblasRowMajor, CblasLeft, CblasLower, flag(op), CblasNonUnit, count(b.rows()),
              count(b.cols()), 1, lower.data(), lead(lower), b.data(), lead(b));
}

void whiten_symmetric(ConstView lower, View a) {
  const int kind = 1, n = count(a.rows()), stride = lead(a), lower_stride = lead(lower);
  int info = 0;
  LAPACK_dsygst(&kind, "U", &n, a.data(), &stride, lower.data(), &lower_stride, &info);
}

Matrix lower_factor(Matrix a) {
  Matrix lower = householder(a, false);
  for (std::size_t j = 0; j < lower.rows(); ++j) {
    for (std::size_t i = lower.rows(); i-- > j && lower(j, j) < 0;) lower(i, j) = -lower(i, j);
  }
  return lower;
}

Matrix orthonormalise_rows(Matrix& a) {
  return householder(a, true);
}

Vector symmetric_eigen(View a) {
  const std::size_t size = a.rows();
  Vector values(size), work(1 + 6 * size + 2 * size * size);
  std::vector<int> integers(3 + 5 * size);
  const int n = count(size), stride = lead(a), work_size = count(work.size()),
            integer_size = count(integers.size());
  int info = 0;
  LAPACK_dsyevd("V", "U", &n, a.data(), &stride, values.data(), work.data(), &work_size,
                integers.data(), &integer_size, &info);
  if (info != 0) throw std::runtime_error("a dense eigensolve did not converge");
  return values;
}

void copy(ConstView from, View to) {
  for (std::size_t i = 0; i < from.rows(); ++i) std::ranges::copy(from.row(i), to.row(i).begin());
}

void fill(View a, double value) {
  for (std::size_t i = 0; i < a.rows(); ++i) std::ranges::fill(a.row(i), value);
}

void add(ConstView from, View to, double alpha) {
  for (std::size_t i = 0; i < from.rows(); ++i) {
    for (std::size_t j = 0; j < from.cols(); ++j) to(i, j) += alpha * from(i, j);
  }
}

void add_to_columns(ConstView column, View a, double alpha) {
  for (std::size_t i = 0; i < a.rows(); ++i) {
    const double shift = alpha * column(i, 0);
    for (double& value : a.row(i)) value += shift;
  }
}

void add_diagonal(View a, double value) {
  for (std::size_t i = 0; i < a.rows(); ++i) a(i, i) += value;
}

void scale_rows(View a, std::span<const double> factors) {
  for (std::size_t i = 0; i < a.rows(); ++i) {
    const double factor = factors[i];
    for (double& value : a.row(i)) value *= factor;
  }
}

Matrix transpose(ConstView a) {
  Matrix result(a.cols(), a.rows());
  if (!a.empty()) {
    cblas_domatcopy(CblasRowMajor, CblasTrans, count(a.rows()), count(a.cols()), 1, a.data(),
                    lead(a), result.data(), lead(result));
  }
  return result;
}

double dot(std::span<const double> a, std::span<const double> b) {
  return cblas_ddot(count(a.size()), a.data(), 1, b.data(), 1);
}

Vector column_dots(ConstView a, ConstView b) {
  Vector sums(a.cols());
  for (std::size_t i = 0; i < a.rows(); ++i) {
    for (std::size_t j = 0; j < a.cols(); ++j) sums[j] += a(i, j) * b(i, j);
  }
  return sums;
}

Matrix mean_column(ConstView a) {
  Matrix mean(a.rows(), 1);
  for (std::size_t i = 0; i < a.rows(); ++i) {
    for (const double value : a.row(i)) mean(i, 0) += value;
    mean(i, 0) /= static_cast<double>(a.cols());
  }
  return mean;
}

void default_to_one_blas_thread() {
  const char* asked = std::getenv("OPENBLAS_NUM_THREADS");
  if (openblas_get_parallel() == OPENBLAS_OPENMP) {
    // Such a build ignores the variable, and most of its versions follow OpenMP's count alone.
    const long wanted = asked != nullptr ? std::strtol(asked, nullptr, 10) : 1;
    const auto threads = static_cast<int>(std::clamp<long>(wanted, 1, omp_get_num_procs()));
    omp_set_num_threads(threads);
    openblas_set_num_threads(threads);
    return;
  }
  if (asked != nullptr) return;
  openblas_set_num_threads(1);
  // Idle threads would spin for a tenth of a second, on the cores of the other ranks.
  if (blas_thread_shutdown_ != nullptr) blas_thread_shutdown_();
}

void default_to_widest_blas_kernels() {
#ifdef __x86_64__
  if (std::getenv("OPENBLAS_CORETYPE") != nullptr || gotoblas_dynamic_init == nullptr ||
      std::string_view(openblas_get_corename()) != "Prescott" || !__builtin_cpu_supports("avx2")) {
    return;
  }
  setenv("OPENBLAS_CORETYPE", __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell", 1);
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
#endif
}

std::string blas_description() {
  return std::string(openblas_get_config()) + ", kernels for " + openblas_get_corename();
}

}  // namespace featureflow
