#include <numeric>

#include "featureflow/error.hpp"
#include "numerics/maximise.hpp"
#include "numerics/philox.hpp"
#include "numerics/record.hpp"
#include "parallel/memory.hpp"
#include "parallel/spread.hpp"
#include "support/catch.hpp"
#include "support/matrices.hpp"

using namespace featureflow;

namespace {

Matrix positive_definite(std::size_t n, std::uint64_t seed) {
  const Matrix root = normal_columns(n, n, seed, Purpose::start);
  Matrix a(n, n);
  multiply(root, Op::plain, root, Op::transposed, a);
  add_diagonal(a, static_cast<double>(n));
  return a;
}

}  // namespace

TEST_CASE("an error on one rank is thrown on all", "[mpi]") {
  const Communicator comm = Communicator::world();
  const auto fail_last = [&] {
    if (comm.rank() + 1 == comm.size()) throw InputError("the last rank's own");
  };
  CHECK_THROWS_AS(comm.agree(fail_last), InputError);
  CHECK_THROWS_WITH(comm.agree(fail_last), Says("the last rank's own"));
  CHECK_THROWS_WITH(require_memory(comm, comm.root() ? 1e18 : 0, "it", "shrink it"),
                    Says("shrink it"));
}

TEST_CASE("shares join up in order, also when some are empty", "[mpi]") {
  const Communicator comm = Communicator::world();
  for (const std::size_t total : {0, 1, 7}) {
    const Range mine = comm.share(total);
    std::vector<std::size_t> part(mine.count), all(total);
    std::iota(part.begin(), part.end(), mine.first);
    std::iota(all.begin(), all.end(), 0);
    CHECK(comm.join<std::size_t>(part) == all);
  }
}

TEST_CASE("spread algebra matches the plain forms", "[mpi]") {
  const Communicator comm = Communicator::world();
  const std::size_t n = GENERATE(5, 500);
  const Matrix a = positive_definite(n, 1), other = positive_definite(n, 2);
  Matrix plain = a, spread = a, alone = a;
  REQUIRE(cholesky(plain));
  REQUIRE(spread_cholesky(comm, spread));
  REQUIRE(spread_cholesky(Communicator::self(), alone));
  CHECK(relative_error(lower_part(spread), lower_part(plain)) < 1e-13);
  CHECK(relative_error(lower_part(spread), lower_part(alone)) == 0);

  const Matrix right = normal_columns(n, 2, 3, Purpose::start);
  Matrix solved = right;
  spread_solve(comm, spread, Op::plain, solved);
  spread_solve(comm, spread, Op::transposed, solved);
  CHECK(relative_error(product(a, solved), right) < 1e-12);

  Matrix inverse(n, n);
  add_diagonal(inverse, 1);
  solve_left(plain, Op::plain, inverse);
  solve_left(plain, Op::transposed, inverse);
  const InverseSummary summary =
      spread_inverse(comm, spread, std::array{other.view()}, Vector(n, 2));
  CHECK(summary.diagonal[n / 2] == Approx(inverse(n / 2, n / 2)));
  CHECK(summary.traces[0] == Approx(4 * dot(inverse.flat(), other.flat())));

  Matrix white = lower_part(a), identity(n, n);
  add_diagonal(identity, 1);
  spread_whiten(comm, spread, white);
  CHECK(relative_error(lower_part(white), identity) < 1e-12);

  const Matrix outer = spread_outer(comm, right, 2);
  Matrix twice(n, n);
  multiply(right, Op::plain, right, Op::transposed, twice, 2);
  CHECK(relative_error(outer, lower_part(twice)) < 1e-14);
  CHECK(relative_error(outer, spread_outer(Communicator::self(), right, 2)) == 0);

  Matrix summed = a, indefinite = a;
  sum_lower(comm, summed);
  CHECK(summed(n - 1, 1) == Approx(static_cast<double>(comm.size()) * a(n - 1, 1)));
  indefinite(n - 2, n - 2) = -1;
  CHECK_FALSE(spread_cholesky(comm, indefinite));
}

TEST_CASE("random columns are standard normal and do not depend on their neighbours") {
  const Matrix all = normal_columns(20000, 3, 7, Purpose::flow, 4);
  CHECK(relative_error(normal_columns(20000, 1, 7, Purpose::flow, 4, 2),
                       all.view().col_range(2, 1)) == 0);
  Matrix moments(3, 3), identity(3, 3);
  add_diagonal(identity, 1);
  multiply(all, Op::transposed, all, Op::plain, moments, 1.0 / 20000);
  CHECK(relative_error(moments, identity) < 0.04);
  const auto beyond = std::ranges::count_if(all.flat(), [](double x) { return x > 1.959964; });
  CHECK(static_cast<double>(beyond) / 60000 == Approx(0.025).margin(0.0025));
}

TEST_CASE("Philox gives the bits of its authors' implementation") {
  CHECK(philox({1, 2, 3, 4}, {5, 6}) ==
        std::array<std::uint64_t, 4>{0xa39b5519339fe354, 0xaceb1228efc25196, 0xa0a2e3c25aa5f4fc,
                                     0x8d0cfa9332720df});
}

TEST_CASE("maximise finds a curved valley's top, and stops at a bound") {
  const auto valley = [](const Vector& point) {
    return central_differences(
        [](const Vector& x) {
          return -std::pow(1 - x[0], 2) - 5 * std::pow(x[1] - x[0] * x[0], 2);
        },
        point, 1e-6);
  };
  Maximum best{{-0.5, 1}};
  for (int round = 0; round < 5; ++round)
    best = maximise(valley, best.point, {-2, -2}, {2, 2}, 1e-9);
  CHECK(best.point[0] == Approx(1).margin(1e-3));
  for (int round = 0; round < 5; ++round) {
    best = maximise(valley, round == 0 ? Vector{0, 1} : best.point, {-2, -2}, {0.5, 2}, 1e-9);
  }
  CHECK(best.point[0] == Approx(0.5));
  CHECK(best.point[1] == Approx(0.25).margin(1e-3));
}

TEST_CASE("a record names what is missing") {
  Record inner, outer;
  inner.set("a", Matrix(2, 3, 1.5));
  outer.set("group", inner);
  CHECK(outer.group("group").matrix("a").cols() == 3);
  CHECK_THROWS_WITH(outer.number("group/a"), Says("group/a"));
  outer.erase("group");
  CHECK_FALSE(outer.has("group"));
}
