#include <cblas.h>
#include <cholmod.h>
#include <lapacke.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "featureflow/error.hpp"
#include "numerics/blas.hpp"
#include "sparse/factor.hpp"
#include "sparse/work.hpp"

namespace featureflow {

using Long = SuiteSparse_long;

struct LocalFactor::Cholmod {
  cholmod_common common{};
  cholmod_factor* factor = nullptr;
  std::vector<Long> starts, columns;

  // The upper triangle by rows is the lower one by columns.
  cholmod_sparse view(const Sparse& matrix) {
    cholmod_sparse result{};
    result.nrow = result.ncol = matrix.rows();
    result.nzmax = columns.size();
    result.p = starts.data();
    result.i = columns.data();
    result.x = const_cast<double*>(matrix.values.data());
    result.stype = -1;
    result.itype = CHOLMOD_LONG;
    result.xtype = CHOLMOD_REAL;
    result.sorted = result.packed = 1;
    return result;
  }

  void check() const {
    if (common.status == CHOLMOD_OUT_OF_MEMORY) throw std::bad_alloc();
    if (common.status < 0)
      throw std::runtime_error("CHOLMOD error " + std::to_string(common.status));
  }

  /// A dense block of the factor, by columns: its own columns' rows, and then those below.
  struct Supernode {
    Long first, width, height;
    const Long* rows;
    double* values;
  };
  Supernode supernode(std::size_t s) const {
    const auto at = [&](const void* array, std::size_t k) {
      return static_cast<const Long*>(array)[k];
    };
    return {at(factor->super, s), at(factor->super, s + 1) - at(factor->super, s),
            at(factor->pi, s + 1) - at(factor->pi, s),
            static_cast<const Long*>(factor->s) + at(factor->pi, s),
            static_cast<double*>(factor->x) + at(factor->px, s)};
  }

  // Gathers the inverse's entries among the rows below a supernode, from the later supernodes.
  void gather(const Supernode& node, const std::vector<std::size_t>& owner, Vector& block) const {
    const Long below = node.height - node.width;
    const Long* rows = node.rows + node.width;
    block.resize(below * below);
    std::vector<Long> places(below);
    for (Long j = 0; j < below;) {
      const Supernode later = supernode(owner[rows[j]]);
      for (Long i = j, k = 0; i < below; ++i) {
        while (later.rows[k] < rows[i]) ++k;
        places[i] = k;
      }
      for (; j < below && rows[j] < later.first + later.width; ++j) {
        const double* column = later.values + (rows[j] - later.first) * later.height;
        for (Long i = j; i < below; ++i) block[j * below + i] = column[places[i]];
      }
    }
  }
};

LocalFactor::LocalFactor(const Sparse& pattern, const Ordering& ordering)
    : cholmod_(std::make_unique<Cholmod>()) {
  cholmod_common& common = cholmod_->common;
  cholmod_l_start(&common);
  common.print = 0;
  common.supernodal = CHOLMOD_SUPERNODAL;
  common.nmethods = 1;
  common.method[0].ordering = ordering.empty() ? CHOLMOD_AMD : CHOLMOD_GIVEN;
  cholmod_->starts.assign(pattern.starts.begin(), pattern.starts.end());
  cholmod_->columns.assign(pattern.columns.begin(), pattern.columns.end());
  std::vector<Long> order(ordering.size());
  for (std::size_t i = 0; i < order.size(); ++i) order[ordering[i]] = static_cast<Long>(i);
  cholmod_sparse view = cholmod_->view(pattern);
  cholmod_->factor =
      cholmod_l_analyze_p(&view, order.empty() ? nullptr : order.data(), nullptr, 0, &common);
  cholmod_->check();
}

LocalFactor::~LocalFactor() {
  cholmod_l_free_factor(&cholmod_->factor, &cholmod_->common);
  cholmod_l_finish(&cholmod_->common);
}

bool LocalFactor::factor(const Sparse& matrix) {
  cholmod_sparse view = cholmod_->view(matrix);
  // CHOLMOD would start threads of its own, and ranks already fill the cores. But a BLAS that
  // counts on OpenMP's threads would wait for ever if they were forbidden.
  const bool blas_needs_threads = openblas_get_parallel() == OPENBLAS_OPENMP &&
                                  std::max(openblas_get_num_threads(), omp_get_max_threads()) > 1;
  const int levels = omp_get_max_active_levels();
  if (!blas_needs_threads) omp_set_max_active_levels(0);
  cholmod_l_factorize(&view, cholmod_->factor, &cholmod_->common);
  omp_set_max_active_levels(levels);
  cholmod_->check();
  return cholmod_->factor->minor == cholmod_->factor->n && std::isfinite(log_determinant());
}

double LocalFactor::log_determinant() const {
  double sum = 0;
  for (std::size_t s = 0; s < cholmod_->factor->nsuper; ++s) {
    const Cholmod::Supernode node = cholmod_->supernode(s);
    for (Long j = 0; j < node.width; ++j) sum += 2 * std::log(node.values[j * node.height + j]);
  }
  return sum;
}

double LocalFactor::bytes() const {
  return static_cast<double>(sizeof(double) *
                             (cholmod_->factor->xsize + cholmod_->factor->maxcsize));
}

double LocalFactor::entries() const {
  return cholmod_->common.lnz;
}

double LocalFactor::flops() const {
  return cholmod_->common.fl;
}

void LocalFactor::solve(View b) const {
  if (b.empty()) return;
  Matrix columns = transpose(b);
  cholmod_dense dense{b.rows(),       b.cols(), columns.flat().size(), b.rows(),
                      columns.data(), nullptr,  CHOLMOD_REAL,          CHOLMOD_DOUBLE};
  cholmod_dense* solution = cholmod_l_solve(CHOLMOD_A, cholmod_->factor, &dense, &cholmod_->common);
  cholmod_->check();
  copy(transpose(ConstView(static_cast<double*>(solution->x), b.cols(), b.rows())), b);
  cholmod_l_free_dense(&solution, &cholmod_->common);
}

// Takahashi's recursion by supernodes, from the last to the first, each overwritten by its part of
// the inverse Z: with Y = L21 L11^-1, Z21 = -Z22 Y and Z11 = (L11 L11^T)^-1 - Y^T Z21.
Vector LocalFactor::inverse_diagonal() {
  const cholmod_factor& factor = *cholmod_->factor;
  std::vector<std::size_t> owner(factor.n);
  Vector diagonal(factor.n), block, y;
  for (std::size_t s = factor.nsuper; s-- > 0;) {
    const Cholmod::Supernode node = cholmod_->supernode(s);
    const int width = int(node.width), height = int(node.height), below = height - width;
    double *top = node.values, *bottom = top + width;
    cholmod_->gather(node, owner, block);
    y.resize(node.width * below);
    if (below > 0) {
      cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasNoTrans, CblasNonUnit, below, width,
                  1, top, height, bottom, height);
      LAPACKE_dlacpy_work(LAPACK_COL_MAJOR, 'A', below, width, bottom, height, y.data(), below);
    }
    LAPACKE_dpotri_work(LAPACK_COL_MAJOR, 'L', width, top, height);
    if (below > 0) {
      cblas_dsymm(CblasColMajor, CblasLeft, CblasLower, below, width, -1, block.data(), below,
                  y.data(), below, 0, bottom, height);
      cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, width, width, below, -1, y.data(), below,
                  bottom, height, 1, top, height);
    }
    for (Long j = 0; j < node.width; ++j) {
      owner[node.first + j] = s;
      diagonal[static_cast<const Long*>(factor.Perm)[node.first + j]] = top[j * node.height + j];
    }
  }
  return diagonal;
}

namespace {

class RepeatedFactor final : public SparseFactor {
 public:
  RepeatedFactor(const Communicator& comm, Ordering ordering)
      : comm_(comm), ordering_(std::move(ordering)) {}

  // The entries arrive sorted by row and then by column, and the ranks hold consecutive rows.
  bool factor(Triplets mine) override {
    if (!local_) {
      const std::vector<int> rows = comm_.join<int>(mine.rows), cols = comm_.join<int>(mine.cols);
      matrix_ = {ordering_.size()};
      for (std::size_t k = 0; k < rows.size(); ++k) {
        matrix_.push(cols[k] - 1, 0);
        if (k + 1 == rows.size() || rows[k + 1] != rows[k]) matrix_.end_row();
      }
    }
    matrix_.values = comm_.join<double>(mine.values);
    mine = {};
    bool definite = false;
    if (!local_) {
      const TimedCall timed(sparse_work().analysing);
      comm_.agree([&] { local_.emplace(matrix_, ordering_); });
      require_factor_room(comm_, local_.value().bytes());
    }
    const TimedCall timed(sparse_work().factoring);
    sparse_work().note_factor({static_cast<double>(matrix_.rows()),
                               static_cast<double>(matrix_.values.size()), local_.value().entries(),
                               local_.value().flops()});
    comm_.agree([&] { definite = local_.value().factor(matrix_); });
    matrix_.values = {};
    return !comm_.any(!definite);
  }

  double log_determinant() const override { return local_.value().log_determinant(); }

  void solve(Matrix& b) const override {
    const TimedCall timed(sparse_work().solving);
    sparse_work().solving.flops += 4 * local_.value().entries() * static_cast<double>(b.cols());
    comm_.sum(b.flat());
    const Range mine = comm_.share(b.cols());
    comm_.agree([&] { local_.value().solve(b.view().col_range(mine.first, mine.count)); });
    fill(b.view().col_range(0, mine.first), 0);
    fill(b.view().col_range(mine.end(), b.cols() - mine.end()), 0);
    comm_.sum(b.flat());
  }

 private:
  Communicator comm_;
  Ordering ordering_;
  Sparse matrix_;
  std::optional<LocalFactor> local_;
};

}  // namespace

std::unique_ptr<SparseFactor> repeated_factor(const Communicator& comm, Ordering ordering) {
  return std::make_unique<RepeatedFactor>(comm, std::move(ordering));
}

}  // namespace featureflow
