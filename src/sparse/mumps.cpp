#include <dmumps_c.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "featureflow/error.hpp"
#include "parallel/memory.hpp"
#include "sparse/factor.hpp"
#include "sparse/work.hpp"

namespace featureflow {
namespace {

enum Job : std::int8_t { begin = -1, end = -2, analyse = 1, factorise = 2, substitute = 3 };

// MUMPS's error codes for a zero or negative pivot, too small a work space, and a failed
// allocation.
constexpr std::array singular{-6, -10, -40};
constexpr std::array cramped{-8, -9, -11, -14, -17, -20};
constexpr std::array no_memory{-5, -7, -13, -19};
// The extra work space, as a percentage of the analysis's estimate: at first, and at most.
constexpr int first_margin = 10, last_margin = 640;

// MUMPS encodes a large size as minus its number of millions.
constexpr double million = 1e6;
double decoded(int size) {
  return size < 0 ? -million * size : size;
}

class SpreadFactor final : public SparseFactor {
 public:
  SpreadFactor(const Communicator& comm, Ordering ordering, std::size_t negative)
      : comm_(comm), ordering_(std::move(ordering)), negative_(negative) {
    mumps_.comm_fortran = MPI_Comm_c2f(comm.handle());
    mumps_.par = 1;
    mumps_.sym = negative > 0 ? 2 : 1;
    run(begin);
    for (const int stream : {1, 2, 3, 4}) control(stream) = 0;
    control(6) = 0;   // no permutation to improve the pivots
    control(7) = 1;   // our ordering
    control(8) = 0;   // no scaling, to which Cholesky's accuracy is insensitive
    control(12) = 1;  // and so no compression of the graph either
    control(13) = 1;  // no ScaLAPACK at the root: it does not count negative pivots
    control(14) = first_margin;
    control(18) = 3;  // each rank gives its own entries
    control(28) = 1;
    control(33) = 1;  // the determinant
    // From MUMPS 5.5 on, this selects a faster symbolic factorisation.
    if (std::size(mumps_.icntl) >= 58) control(58) = 2;
    mumps_.n = static_cast<int>(ordering_.size());
    for (int& place : ordering_) ++place;
    mumps_.perm_in = ordering_.data();
  }
  SpreadFactor(const SpreadFactor&) = delete;
  SpreadFactor& operator=(const SpreadFactor&) = delete;
  ~SpreadFactor() override { run(end); }

  bool factor(Triplets mine) override {
    mumps_.nnz_loc = static_cast<MUMPS_INT8>(mine.values.size());
    mumps_.irn_loc = mine.rows.data();
    mumps_.jcn_loc = mine.cols.data();
    mumps_.a_loc = mine.values.data();
    if (!std::exchange(analysed_, true)) {
      const TimedCall timed(sparse_work().analysing);
      matrix_entries_ = static_cast<double>(comm_.total(mine.values.size()));
      check(run(analyse));
      require_factor_room(comm_, 1e6 * information(16));
    }
    const TimedCall timed(sparse_work().factoring);
    int status = factor_in_room();
    for (; std::ranges::count(cramped, status) > 0 && control(14) < last_margin;
         status = factor_in_room())
      control(14) *= 2;
    if (std::ranges::count(singular, status) > 0) return false;
    check(status);
    sparse_work().note_factor(
        {static_cast<double>(mumps_.n), matrix_entries_, entries(), mumps_.rinfog[2]});
    return static_cast<std::size_t>(information(12)) == negative_ &&
           std::isfinite(log_determinant());
  }

  double log_determinant() const override {
    return std::log(std::abs(mumps_.rinfog[11])) + information(34) * std::numbers::ln2;
  }

  // MUMPS takes the right-hand sides by columns, on the first rank.
  void solve(Matrix& b) const override {
    const TimedCall timed(sparse_work().solving);
    sparse_work().solving.flops += 4 * entries() * static_cast<double>(b.cols());
    const std::size_t size = ordering_.size();
    comm_.sum(b.flat());
    Matrix columns;
    comm_.agree([&] { columns = Matrix(comm_.root() ? b.cols() : 0, size); });
    const auto each_entry = [&](const auto& act) {
      for (std::size_t i = 0; i < b.rows(); ++i) {
        for (std::size_t j = 0; j < columns.rows(); ++j) act(b(i, j), columns(j, i));
      }
    };
    each_entry([](double from, double& to) { to = from; });
    const std::size_t rows = b.rows(), cols = b.cols();
    b = {};  // a run's memory peaks here, when MUMPS makes its own copy
    mumps_.rhs = columns.data();
    mumps_.nrhs = control(27) = static_cast<int>(cols);
    mumps_.lrhs = mumps_.n;
    check(run(substitute));
    comm_.agree([&] { b = Matrix(rows, cols); });
    each_entry([](double& to, double from) { to = from; });
    comm_.broadcast(b.flat());
  }

 private:
  int& control(std::size_t number) const { return mumps_.icntl[number - 1]; }
  int information(std::size_t number) const { return mumps_.infog[number - 1]; }

  double entries() const { return decoded(information(29)); }

  // The status is the same on every rank.
  int run(Job job) const {
    mumps_.job = job;
    dmumps_c(&mumps_);
    return information(1);
  }

  // We allocate the work space and reuse it, because touching gigabytes of new pages takes a third
  // as long as a factorisation.
  int factor_in_room() {
    const double foreseen = decoded(mumps_.info[7]);
    const int millions =
        static_cast<int>(foreseen * (100 + control(14)) / (100 + first_margin) / million) + 1;
    comm_.agree([&] {
      if (mumps_.lwk_user == -millions) return;
      room_.reset();
      room_ =
          std::make_unique_for_overwrite<double[]>(static_cast<std::size_t>(million * millions));
    });
    mumps_.wk_user = room_.get();
    mumps_.lwk_user = -millions;
    return run(factorise);
  }

  void check(int status) const {
    if (status >= 0) return;
    if (std::ranges::count(no_memory, status) > 0) {
      throw InputError(fmt::format(
          "the factorisation of {} unknowns ran out of memory on {} ranks; use more nodes, or a "
          "larger basis.spacing",
          mumps_.n, comm_.size()));
    }
    throw std::runtime_error(fmt::format("the sparse factorisation failed: MUMPS error {} ({})",
                                         status, information(2)));
  }

  Communicator comm_;
  Ordering ordering_;
  std::size_t negative_;
  bool analysed_ = false;
  double matrix_entries_ = 0;
  std::unique_ptr<double[]> room_;
  mutable DMUMPS_STRUC_C mumps_{};
};

}  // namespace

void require_factor_room(const Communicator& comm, double bytes) {
  require_memory(comm, bytes, "the mesh's factor",
                 "use more ranks or a larger basis.spacing; offsets and boxes that tie distant "
                 "places together also enlarge it");
}

std::unique_ptr<SparseFactor> spread_factor(const Communicator& comm, Ordering ordering,
                                            std::size_t negative) {
  return std::make_unique<SpreadFactor>(comm, std::move(ordering), negative);
}

}  // namespace featureflow
