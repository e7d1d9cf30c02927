#include "condition/likelihoods.hpp"
#include "mesh/review.hpp"
#include "mesh/solver.hpp"
#include "mesh/windows.hpp"
#include "support/catch.hpp"
#include "support/matrices.hpp"

namespace featureflow {
namespace {

const Domain plane({Axis::uniform("x", 0, 1, 6), Axis::uniform("y", 0, 1, 6)});
const Domain strip({Axis::uniform("time", 0, 1, 5), Axis::uniform("x", 0, 1, 6)});

Settings on_mesh(const Domain& domain, Prior prior, std::vector<std::string> learned = {}) {
  Settings settings = Settings::of_field(
      domain, std::move(prior),
      {.kind = BasisKind::mesh, .boundary = Boundary::none, .spacing = {0.2, 0.25}});
  settings.learning.parameters = std::move(learned);
  return settings;
}

// Sixty rows that every rank holds, in three groups with an offset each.
Conditions rows_on(const Domain& domain, bool counts) {
  constexpr std::size_t count = 60;
  Condition condition{"rows", uniform_points(domain, count, 1)};
  Offset offset{0.3, {"group"}, Matrix(3, 1, Vector{0, 1, 2})};
  Vector values;
  for (std::size_t i = 0; i < count; ++i) {
    const double wave = 1 + std::sin(5 * condition.points(i, 0) + 3 * condition.points(i, 1)) +
                        0.3 * std::sin(static_cast<double>(i * i));
    values.push_back(counts ? std::round(std::exp(wave)) : wave);
    offset.group.push_back(i % 3);
  }
  condition.rows = GaussianRows{.value = values, .noise = Vector(count, 0.2)};
  if (counts) condition.rows = poisson_likelihood(values, Vector(count, 1));
  condition.offsets = {offset};
  return {{condition}, true};
}

struct Bench {
  Bench(Settings problem, Conditions rows)
      : settings(std::move(problem)), conditions(std::move(rows)) {
    const Vector start = unknowns.start_point();
    solver.follow({solver.factory().planner().plan(unknowns.start()), start, start});
  }

  Settings settings;
  Conditions conditions;
  Reporter silent;
  Storage nowhere;
  Session session{Communicator::world(), silent, nowhere};
  Unknowns unknowns{settings, conditions};
  MeshSolver solver{settings, conditions, unknowns, session};
};

Matrix identity(std::size_t size) {
  Matrix result(size, size);
  add_diagonal(result, 1);
  return result;
}

const std::vector<std::pair<Domain, Prior>> priors{
    {plane, {.kernel = Kernel::matern, .lengthscales = {{0.5}}, .variance = 2, .smoothness = 1}},
    {plane, {.kernel = Kernel::matern, .lengthscales = {{0.5}}, .smoothness = 1.5}},
    {plane,
     {.kernel = Kernel::matern,
      .lengthscales = {{0.7, "x"}, {0.4, "y"}},
      .smoothness = 2,
      .rotation = 30}},
    {strip,
     {.kernel = Kernel::matern32,
      .lengthscales = {{0.5, "x"}, {0.8, "time"}},
      .time_kernel = Kernel::matern52}}};

}  // namespace

TEST_CASE("a prior's product, inverse, determinant and noise are those of its assembled rows") {
  for (const auto& [domain, prior] : priors) {
    Bench bench(on_mesh(domain, prior), {});
    const System& system = bench.solver.solve({}, {}).system;
    const std::size_t n = system.size();
    Sparse upper{n};
    RowSum sum(n);
    const auto rows = system.prior().rows();
    Matrix dense(n, n), applied = identity(n);
    for (std::size_t i = 0; i < n; ++i) {
      rows(i, sum);
      sum.flush(upper);
      upper.each(i, [&](std::size_t j, double value) { dense(i, j) = dense(j, i) = value; });
    }
    system.prior().apply(applied);
    CHECK(relative_error(applied, dense) < 1e-12);
    system.prior().solve(applied);
    CHECK(relative_error(applied, identity(n)) < 1e-8);

    REQUIRE(cholesky(dense));
    double log_determinant = 0;
    for (std::size_t i = 0; i < n; ++i) log_determinant += 2 * std::log(dense(i, i));
    CHECK(system.prior().log_determinant() == Approx(log_determinant).margin(1e-6));

    constexpr std::size_t draws = 4000;
    Matrix noise(n, draws), covariance(n, n);
    system.prior().noise(7, 0, noise);
    solve_left(dense, Op::plain, noise);
    add_outer(noise, Op::plain, covariance, 1.0 / draws);
    CHECK(relative_error(lower_part(covariance), identity(n)) < 6 * std::sqrt(2.0 / draws));
  }
}

TEST_CASE("the time that limits a mesh's refinement does not grow with the draws") {
  for (const bool counts : {false, true}) {
    const auto cost_of = [&](std::size_t draws) {
      Settings settings = on_mesh(plane, priors.front().second);
      settings.sampler.draws = draws;
      Bench bench(settings, rows_on(plane, counts));
      const MeshPlanner& planner = bench.solver.factory().planner();
      const Hyperparameters theta = bench.unknowns.start();
      return planner.cost(planner.plan(theta), theta, 1);
    };
    const MeshCost few = cost_of(2), many = cost_of(100'000);
    CHECK(many.seconds > 2 * few.seconds);
    CHECK(many.seconds - many.extra_seconds == Approx(few.seconds));
  }
}

TEST_CASE("the assembled curvature is that of a sweep and its adjoint", "[mpi]") {
  for (const auto& [domain, prior] : priors) {
    Bench bench(on_mesh(domain, prior), rows_on(domain, true));
    const System& system = bench.solver.solve({}, {}).system;
    const Matrix x = normal_columns(system.size(), 3, 1, Purpose::draw);
    Matrix share = system.comm().root() ? x : Matrix(x.rows(), x.cols());
    system.prior().apply(share);
    system.add_curvature(x, share);
    CHECK(relative_error(system.solve(share), x) < 1e-7);
  }
}

TEST_CASE("narrow batches give the same draws and variances", "[mpi]") {
  const auto& [domain, prior] = priors[3];
  Bench bench(on_mesh(domain, prior), rows_on(domain, false));
  const auto solved = [&](std::size_t batch) {
    const_cast<MeshModel&>(bench.solver.model()).batch = batch;
    const System& system = bench.solver.solve({}, {}).system;
    const Vector variances = mesh_outlook(system, review_places(system.model(), {}))[0].variance;
    return std::pair(
        Matrix(1, variances.size(), variances),
        draw_windows(bench.solver, {}, *bench.nowhere.shelf(bench.session.comm)).members);
  };
  const auto wide = solved(batch_columns), narrow = solved(7);
  CHECK(relative_error(narrow.first, wide.first) < 1e-9);
  CHECK(relative_error(narrow.second, wide.second) < 1e-9);

  CHECK(affordable_batch(1e6, {.entries = 1e9}, 1024) == batch_columns);
  CHECK(affordable_batch(4e7, {.entries = 4e11}, 64) == batch_columns);
  CHECK(affordable_batch(4e7, {.entries = 4e11}, 1024) == 4);
}

TEST_CASE("the evidence's slopes are its differences", "[mpi]") {
  for (const bool counts : {false, true}) {
    for (const std::size_t example : {0U, 2U, 3U}) {
      const auto& [domain, prior] = priors[example];
      std::vector<std::string> learned{"lengthscale", "variance", "mean", "offset",
                                       counts ? "mean" : "noise"};
      if (prior.rotation) learned.emplace_back("rotation");
      Bench bench(on_mesh(domain, prior, learned), rows_on(domain, counts));
      const auto moved = [&](std::size_t i, double by) {
        Vector point = bench.unknowns.start_point();
        point[i] = by;
        return point;
      };
      std::vector<Direction> directions;
      for (const Unknowns::Item& item : bench.unknowns.items()) {
        directions.push_back({bench.unknowns.at(moved(directions.size(), score_step)),
                              item.kind() == Number::Kind::mean});
      }
      constexpr std::size_t simulations = 3000;
      const Score score =
          score_evidence(bench.solver.solve({}, moved(0, 0)).system, directions, simulations);
      for (std::size_t i = 0; i < directions.size(); ++i) {
        constexpr double step = 0.02;
        const double above = bench.solver.solve({}, moved(i, step), true).log_evidence;
        const double slope =
            (above - bench.solver.solve({}, moved(i, -step), true).log_evidence) / (2 * step);
        CAPTURE(counts, example, bench.unknowns.items()[i].name);
        CHECK(score.gradient[i] ==
              Approx(slope).margin(0.04 + 6 * std::sqrt(score.information(i, i) / simulations)));
      }
    }
  }
}

}  // namespace featureflow
