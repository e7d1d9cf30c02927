#include "basis/laplacian/basin.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "numerics/blas.hpp"

namespace featureflow::laplacian {
namespace {

constexpr std::size_t most_dense_nodes = 400;
/// The limit on a residual's norm, and on the departure from orthonormality. The eigenfunctions are
/// stored in single precision.
constexpr double acceptable_error = 1e-5;
/// A very fine mesh's matrix has a large norm, which magnifies harmless errors in the residuals. So
/// beyond this norm they are measured relative to it.
constexpr double large_norm = 1e6;

/// One way to run spectrum slicing.
struct Route {
  MatSolverType solver;
  MatOrderingType ordering;  ///< null for the solver's own
  PetscInt pairs, vectors;   ///< pairs sought at each shift; Lanczos vectors
  double tolerance;
  /// A vector is orthogonalised again if the first pass leaves less than this share of its norm.
  double least_left;
};

#ifdef PETSC_HAVE_SUITESPARSE
constexpr MatOrderingType least_fill = MATORDERINGAMD;
#else
constexpr MatOrderingType least_fill = MATORDERINGND;
#endif
#ifdef PETSC_HAVE_MUMPS
constexpr Route pivoting{MATSOLVERMUMPS, nullptr, 60, 140, 1e-10, 0.7};
#else
constexpr Route pivoting{MATSOLVERPETSC, MATORDERINGND, 60, 140, 1e-10, 0.7};
#endif
// At SLEPc's share of 0.7 nearly every vector takes two passes. The result is verified either way.
constexpr Route lean{MATSOLVERPETSC, least_fill, 20, 50, 1e-9, 0.3};

// PETSc's own factors solve several times faster than MUMPS's, but are not pivoted. Only on large
// meshes in three dimensions does the factorisation dominate, which MUMPS does by blocks.
std::array<Route, 2> routes(std::size_t dimensions, std::size_t nodes) {
  return dimensions == 3 && nodes > 12000 ? std::array{pivoting, lean} : std::array{lean, pivoting};
}

void set_factorisation(PC factors, const Route& route) {
  check(PCSetType(factors, PCCHOLESKY));
  check(PCFactorSetMatSolverType(factors, route.solver));
  if (route.ordering != nullptr) check(PCFactorSetMatOrderingType(factors, route.ordering));
}

OwnedEPS slicing_solver(Mat matrix, double low, double high, const Route& route) {
  OwnedEPS solver;
  check(EPSCreate(PETSC_COMM_SELF, solver.out()));
  check(EPSSetOperators(solver, matrix, nullptr));
  check(EPSSetProblemType(solver, EPS_HEP));
  check(EPSSetType(solver, EPSKRYLOVSCHUR));
  check(EPSSetWhichEigenpairs(solver, EPS_ALL));
  check(EPSSetInterval(solver, low, high));
  check(EPSSetTolerances(solver, route.tolerance, 100));
  check(EPSKrylovSchurSetDimensions(solver, route.pairs, route.vectors, route.vectors));
  BV vectors = nullptr;
  check(EPSGetBV(solver, &vectors));
  check(BVSetOrthogonalization(vectors, BV_ORTHOG_CGS, BV_ORTHOG_REFINE_IFNEEDED, route.least_left,
                               BV_ORTHOG_BLOCK_GS));
  ST transform = nullptr;
  check(EPSGetST(solver, &transform));
  check(STSetType(transform, STSINVERT));
  check(STSetMatStructure(transform, SAME_NONZERO_PATTERN));
  KSP linear = nullptr;
  check(EPSKrylovSchurGetKSP(solver, &linear));
  check(KSPSetType(linear, KSPPREONLY));
  PC factors = nullptr;
  check(KSPGetPC(linear, &factors));
  set_factorisation(factors, route);
  check(EPSSetFromOptions(solver));
  return solver;
}

OwnedVec borrow(std::span<double> values) {
  OwnedVec vector;
  check(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, static_cast<PetscInt>(values.size()),
                              values.data(), vector.out()));
  return vector;
}

Eigenpairs converged_pairs(EPS solver, std::size_t expected, std::size_t size) {
  EPSConvergedReason reason = EPS_CONVERGED_ITERATING;
  PetscInt found = 0;
  check(EPSGetConvergedReason(solver, &reason));
  check(EPSGetConverged(solver, &found));
  if (reason <= 0 || static_cast<std::size_t>(found) != expected) {
    throw std::runtime_error(fmt::format("SLEPc found {} of a slice's {} eigenpairs ({})", found,
                                         expected, EPSConvergedReasons[reason]));
  }
  Eigenpairs pairs{Vector(expected), Matrix(expected, size)};
  for (PetscInt i = 0; i < found; ++i) {
    check(EPSGetEigenpair(solver, i, &pairs.values[i], nullptr, borrow(pairs.vectors.row(i)),
                          nullptr));
  }
  return pairs;
}

// Checks the residuals and the orthonormality, which the solver only estimates.
void verify(Mat matrix, Eigenpairs& pairs) {
  const std::size_t count = pairs.values.size();
  Matrix overlaps(count, count);
  add_outer(pairs.vectors, Op::plain, overlaps);
  add_diagonal(overlaps, -1);
  Vector errors(overlaps.flat().begin(), overlaps.flat().end()), image(pairs.vectors.cols());
  double norm = 0;
  check(MatNorm(matrix, NORM_INFINITY, &norm));
  for (std::size_t i = 0; i < count; ++i) {
    const auto vector = pairs.vectors.row(i);
    check(MatMult(matrix, borrow(vector), borrow(image)));
    for (std::size_t j = 0; j < image.size(); ++j) image[j] -= pairs.values[i] * vector[j];
    errors.push_back(std::sqrt(dot(image, image)) / std::max(1.0, norm / large_norm));
  }
  for (const double error : errors) {
    if (std::abs(error) <= acceptable_error) continue;
    throw std::runtime_error(fmt::format("SLEPc's eigenvectors are off by {:.1e}", error));
  }
  if (!std::ranges::is_sorted(pairs.values)) throw std::runtime_error("SLEPc's order is wrong");
}

}  // namespace

Basin::Basin(OwnedMat matrix, std::size_t dimensions)
    : matrix_(std::move(matrix)), dimensions_(dimensions) {
  PetscInt size = 0;
  check(MatGetSize(matrix_, &size, nullptr));
  size_ = static_cast<std::size_t>(size);
}

bool Basin::dense() const {
  return size_ <= most_dense_nodes;
}

const Eigenpairs& Basin::all_pairs() {
  if (all_) return *all_;
  Matrix vectors(size_, size_);
  Vector unit(size_);
  for (std::size_t i = 0; i < size_; ++i) {
    unit[i] = 1;
    check(MatMult(matrix_, borrow(unit), borrow(vectors.row(i))));
    unit[i] = 0;
  }
  Vector values = symmetric_eigen(vectors);
  return all_.emplace(Eigenpairs{std::move(values), std::move(vectors)});
}

std::size_t Basin::count_below(double bound) {
  if (dense()) {
    const Vector& values = all_pairs().values;
    return static_cast<std::size_t>(std::ranges::lower_bound(values, bound) - values.begin());
  }
  if (factors_ == nullptr) {
    check(MatDuplicate(matrix_, MAT_COPY_VALUES, shifted_.out()));
    check(PCCreate(PETSC_COMM_SELF, factors_.out()));
    check(PCSetOptionsPrefix(factors_, "st_"));
    set_factorisation(factors_, routes(dimensions_, size_)[0]);
    check(PCSetFromOptions(factors_));
  }
  check(MatCopy(matrix_, shifted_, SAME_NONZERO_PATTERN));
  check(MatShift(shifted_, -bound));
  check(PCSetOperators(factors_, shifted_, shifted_));
  check(PCSetUp(factors_));
  Mat factor = nullptr;
  PetscInt negative = 0;
  check(PCFactorGetMatrix(factors_, &factor));
  check(MatGetInertia(factor, &negative, nullptr, nullptr));
  return static_cast<std::size_t>(negative);
}

Eigenpairs Basin::solve(double low, double high, Range ranks) {
  if (dense()) {
    const Eigenpairs& all = all_pairs();
    const auto values = std::span(all.values).subspan(ranks.first, ranks.count);
    return {{values.begin(), values.end()},
            Matrix(all.vectors.view().row_range(ranks.first, ranks.count))};
  }
  factors_ = {};
  shifted_ = {};
  const auto attempt = [&](const Route& route) {
    const OwnedEPS solver = slicing_solver(matrix_, low, high, route);
    check(EPSSolve(solver));
    Eigenpairs pairs = converged_pairs(solver, ranks.count, size_);
    verify(matrix_, pairs);
    return pairs;
  };
  try {
    return attempt(routes(dimensions_, size_)[0]);
  } catch (const std::runtime_error&) {
    return attempt(routes(dimensions_, size_)[1]);
  }
}

}  // namespace featureflow::laplacian
