#include <algorithm>

#include "condition/likelihoods.hpp"
#include "featureflow/featureflow.hpp"
#include "inference/guided_rows.hpp"
#include "inference/stops.hpp"
#include "sampling/corrector.hpp"
#include "sampling/state_moments.hpp"
#include "support/catch.hpp"

using namespace featureflow;

TEST_CASE("Gaussian rows give the exact posterior and evidence", "[mpi]") {
  Line line;
  const Sample data(25, 0.1);
  line.settings.fields[0].basis.kind =
      GENERATE(BasisKind::sine, BasisKind::laplacian, BasisKind::dense);
  line.settings.sampler.draws = 4000;
  line.gaussian(data.x, data.y, 0.1);
  const Inference result = line.run();
  const Exact exact = Exact::regression(line.settings, data, 0.1);
  CHECK(exact.error(result) < 0.06);
  const double limit = line.settings.fields[0].basis.kind == BasisKind::laplacian ? 0.1 : 1e-3;
  CHECK(result.log_evidence == Approx(exact.log_evidence).margin(limit));
  CHECK(result.converged);
  CHECK(line.log.warnings.empty());
}

TEST_CASE("offsets, a trend and areal means enter the exact posterior", "[mpi]") {
  Line line;
  Prior& prior = line.settings.fields[0].prior;
  const Sample data(18, 0.1);
  prior.trend = [](ConstView points, Probe, std::span<double> out) {
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = 0.3 * points(i, 0);
  };
  line.gaussian(data.x, data.y, 0.1);
  Offset offset{0.4, {"pass"}, column({0, 1, 2}), {}};
  const Range mine = line.mine(18);
  for (std::size_t i = mine.first; i < mine.end(); ++i) offset.group.push_back(i % 3);
  line.conditions.items[0].offsets = {offset};
  const Vector box{1.0, 1.2, 1.4};
  line.conditions.items.push_back({"box", Matrix(0, 1), ArealRows{}});
  if (line.comm.root()) {
    line.conditions.items[1] = {"box", column(box),
                                ArealRows{Statistic::mean, {0, 3}, {0.7}, {0.05}}};
  }

  Vector x = data.x;
  x.insert(x.end(), box.begin(), box.end());
  Matrix mix(19, 21), residual = column(data.y);
  for (std::size_t i = 0; i < 21; ++i) mix(std::min<std::size_t>(i, 18), i) = i < 18 ? 1 : 1.0 / 3;
  Matrix covariance = product(product(mix, rbf(prior, x, x)), transpose(mix));
  Vector departure(19, 0.7 - 0.2 - 0.3 * 1.2);
  for (std::size_t i = 0; i < 18; ++i) {
    departure[i] = data.y[i] - 0.2 - 0.3 * x[i];
    for (std::size_t j = i % 3; j < 18; j += 3) covariance(i, j) += 0.16 + (i == j ? 0.01 : 0);
  }
  covariance(18, 18) += 0.0025;
  const Vector& grid = line.settings.domain.axes()[0].nodes;
  Exact exact(prior, covariance, product(mix, rbf(prior, x, grid)), column(departure));
  for (std::size_t i = 0; i < grid.size(); ++i) exact.mean[i] += 0.3 * grid[i];

  line.settings.sampler.draws = 4000;
  const Inference result = line.run();
  CHECK(exact.error(result) < 0.06);
  CHECK(result.log_evidence == Approx(exact.log_evidence).margin(1e-3));
  CHECK(result.offsets[0][0].coefficients.rows() == 3);
}

TEST_CASE("a guided Gaussian likelihood gives the exact posterior, evidence and energy", "[mpi]") {
  Line line;
  line.conditions.replicated = GENERATE(false, true);
  const bool known_simple = line.conditions.replicated;
  const Sample data(12, 0.02);
  line.settings.sampler.draws = 2000;
  line.typed_gaussian(data.x, data.y, 0.02, {known_simple, true});
  const Inference result = line.run();
  const Exact exact = Exact::regression(line.settings, data, 0.02);
  CHECK(result.converged);
  CHECK(exact.error(result) < 0.09);
  CHECK(result.log_evidence == Approx(exact.log_evidence).margin(0.01));
  // Equation 54.
  const double divergence = result.diagnostics.vector("log_likelihood")[0] - exact.log_evidence;
  CHECK(result.diagnostics.number("guidance_energy") == Approx(divergence).epsilon(0.1));
  CHECK(result.diagnostics.vector("misfit")[0] == Approx(1).margin(0.6));
}

TEST_CASE("a sharp constraint gives the truncated normal and its mass", "[mpi]") {
  Line line;
  line.conditions.replicated = true;
  line.settings.fields[0].prior.mean = 0;
  line.settings.sampler.draws = 1500;
  line.typed({2.0}, sharp_constraint(0.01), {.unimodal = true});
  const Inference result = line.run();
  const Matrix draws = result.fields[0].evaluate(column({2.0}));
  CHECK(result.converged);
  CHECK(mean_column(draws)(0, 0) == Approx(std::sqrt(1.5 * 2 / std::numbers::pi)).margin(0.07));
  CHECK(std::abs(result.log_evidence - std::log(0.5 + 0.005 / std::sqrt(1.5))) <
        4 * result.log_evidence_se);
  CHECK(result.log_evidence_se < 0.1);
}

TEST_CASE("very sharp inequalities match rejection sampling", "[mpi]") {
  Line line;
  line.conditions.replicated = GENERATE(false, true);
  Prior& prior = line.settings.fields[0].prior;
  prior.mean = -1;
  line.settings.sampler.draws = 2000;
  const Vector x{1.0, 1.2, 1.4, 1.6, 1.8, 2.0, 2.2};
  add_bound(line, x, 1e-6);

  Matrix root = rbf(prior, x, x), free = normal_columns(x.size(), 200'000, 5, Purpose::draw);
  REQUIRE(cholesky(root));
  multiply_triangular(root, Op::plain, free);
  free = transpose(free);
  Matrix sums(x.size(), 1);
  double kept = 0;
  for (std::size_t j = 0; j < free.rows(); ++j) {
    if (std::ranges::min(free.row(j)) + prior.mean < 0) continue;
    add({free.row(j).data(), x.size(), 1}, sums);
    ++kept;
  }

  const Inference result = line.run();
  const Matrix draws = result.fields[0].evaluate(column(x)), means = mean_column(draws);
  CHECK(result.converged);
  CHECK(std::ranges::min(draws.flat()) > -1e-4);
  for (std::size_t i = 0; i < x.size(); ++i) {
    CHECK(means(i, 0) == Approx(prior.mean + sums(i, 0) / kept).margin(0.06));
  }
  CHECK(std::abs(result.log_evidence - std::log(kept / double(free.rows()))) <
        4 * result.log_evidence_se + 0.03);
}

TEST_CASE("counts pass simulation-based calibration") {
  constexpr std::size_t trials = 120, draws = 31, bins = 4;
  const Vector x{0.3, 0.9, 1.4, 2.2, 2.5, 3.1, 4.0, 4.8};
  std::array<std::array<double, bins>, 2> counted{};
  for (std::size_t trial = 0; trial < trials; ++trial) {
    Line line;
    line.settings.fields[0].basis.features = 16;
    line.settings.sampler = {.draws = 1, .seed = 1000 + trial};
    const Matrix truth = line.run().fields[0].evaluate(column(x));
    Vector counts;
    Random random(trial, Purpose::simulation);
    for (const double f : truth.flat()) {
      double count = -1, time = 0;
      for (; time < std::exp(f); ++count) time -= std::log(random.uniform());
      counts.push_back(count);
    }
    add_counts(line, x, counts);
    line.settings.sampler = {.draws = draws, .seed = trial, .steps = 4};
    const Matrix drawn = line.run().fields[0].evaluate(column(x));
    // The rank of the truth among the draws: of one value, and of the likelihood.
    Vector fit(draws);
    for (std::size_t i = 0; i < x.size(); ++i) {
      for (std::size_t j = 0; j < draws; ++j) {
        fit[j] +=
            counts[i] * (drawn(i, j) - truth(i, 0)) - std::exp(drawn(i, j)) + std::exp(truth(i, 0));
      }
    }
    const auto below =
        std::ranges::count_if(drawn.row(3), [&](double f) { return f < truth(3, 0); });
    const auto worse = std::ranges::count_if(fit, [](double gain) { return gain < 0; });
    ++counted[0].at(below * bins / (draws + 1));
    ++counted[1].at(worse * bins / (draws + 1));
  }
  for (const auto& histogram : counted) {
    double chi_square = 0;
    for (const double count : histogram) chi_square += std::pow(count - 30, 2) / 30;
    CHECK(chi_square < 11.34);  // the 99% point for 3 degrees of freedom
  }
}

TEST_CASE("a problem too hard for its budget says so", "[mpi]") {
  Line line;
  line.conditions.replicated = true;
  line.settings.sampler.budget = 40;
  line.typed(line.settings.domain.axes()[0].nodes, sharp_constraint(1e-4), {.unimodal = true});
  const Inference result = line.run();
  CHECK_FALSE(result.converged);
  CHECK(std::isnan(result.log_evidence));
  CHECK_THAT(line.log.warnings, Says("sampler.budget"));
}

TEST_CASE("hopeless modes are left and reported") {
  Line line;
  line.settings.fields[0].prior.mean = 0;
  line.settings.sampler.budget = 600;
  line.typed({2.0}, two_wells(300));
  const Inference result = line.run();
  CHECK(result.converged);
  CHECK(std::ranges::min(result.fields[0].evaluate(column({2.0})).flat()) > 0.9);
  CHECK_THAT(line.log.warnings, Says("restarted"));
}

TEST_CASE("modes at two places of a long domain get their right weights", "[mpi]") {
  Line line;
  line.conditions.replicated = GENERATE(false, true);
  line.settings.domain = Domain({Axis::uniform("x", 0, 60, 61)});
  line.settings.fields[0].prior.mean = 0;
  line.settings.sampler.draws = 1000;
  const std::array wells{two_wells(0.6, 0.1), two_wells(-4, 0.1)};
  line.typed({20.0, 41.0}, [&](std::size_t i, double f) { return wells.at(i)(i, f); });
  const Inference result = line.run();
  const Matrix means = mean_column(result.fields[0].evaluate(column({20.0, 41.0})));
  CHECK(result.converged);
  CHECK(means(0, 0) == Approx(std::tanh(0.6)).margin(0.09));
  CHECK(means(1, 0) == Approx(std::tanh(-4)).margin(0.02));
}

TEST_CASE("modes at one place are not called converged until they are joined", "[mpi]") {
  Line line;
  line.settings.domain = Domain({Axis::uniform("x", 0, 100, 101)});
  line.settings.fields[0].prior.mean = 0;
  line.typed({50.0}, two_wells(0.5, 0.1));
  const Inference whole = line.run();
  CHECK(whole.converged);
  CHECK(relative_error(run_in_fits(line, 11).fields[0].coefficients,
                       whole.fields[0].coefficients) == 0);
  line.settings.sampler.budget = 30;
  CHECK_FALSE(line.run().converged);
}

TEST_CASE("a likelihood that is not finite rejects, or names its row", "[mpi]") {
  Line line;
  const bool hopeless = GENERATE(false, true);
  line.typed({1.0, 1.2}, [hopeless](std::size_t i, double f) -> Terms {
    const double gap = hopeless && i == 1 ? -1 : f - 0.5;
    return {3 * std::log(gap), 3 / gap, 3 / (gap * gap)};
  });
  if (hopeless) {
    line.conditions.items[0].origin = [&](std::size_t row) {
      return "line " + std::to_string(line.mine(2).first + row + 1);
    };
    CHECK_THROWS_WITH(line.run(), Says("'typed', line 2"));
  } else {
    CHECK(std::ranges::min(line.run().fields[0].evaluate(column({1.0, 1.2})).flat()) > 0.5);
  }
}

TEST_CASE("the paper's sampler tends to the posterior as bridge_draws grows", "[mpi]") {
  Line line;
  line.conditions.replicated = true;
  const Sample data(2, 0.6);
  line.settings.fields[0].basis.features = 16;
  line.settings.sampler = {
      .method = Method::monte_carlo, .draws = 500, .steps = 100, .bridge_draws = 60};
  line.settings.sampler.integrator = GENERATE(Integrator::sde, Integrator::ode);
  line.typed_gaussian(data.x, data.y, 0.6);
  const Inference result = line.run();
  CHECK(Exact::regression(line.settings, data, 0.6).error(result) < 0.2);
  CHECK_FALSE(result.converged);
}

TEST_CASE("areal maxima are met to within their noise", "[mpi]") {
  Line line;
  line.conditions.replicated = GENERATE(false, true);
  const Vector& grid = line.settings.domain.axes()[0].nodes;
  const Vector highest{1.0, -0.5};
  const Range mine = line.mine(2);
  ArealRows rows{Statistic::max, {0}, line.part(highest), Vector(mine.count, 1e-3)};
  for (std::size_t i = 1; i <= mine.count; ++i) rows.starts.push_back(13 * i);
  line.conditions.items.push_back(
      {"max", Matrix(column(grid).view().row_range(13 * mine.first, 13 * mine.count)), rows});
  line.settings.sampler.draws = 20;
  const Inference result = line.run();
  const Matrix draws = transpose(result.fields[0].evaluate(column(grid)));
  double squares = 0;
  for (std::size_t j = 0; j < 20; ++j) {
    for (std::size_t box = 0; box < 2; ++box) {
      squares += std::pow(std::ranges::max(draws.row(j).subspan(13 * box, 13)) - highest[box], 2);
    }
  }
  CHECK(std::sqrt(squares / 40) == Approx(1.2e-3).margin(0.7e-3));
  CHECK_FALSE(result.converged);
}

TEST_CASE("diagnostics match an autoregression's, and see a chain apart") {
  Matrix trace = normal_columns(2000, 8, 1, Purpose::start);
  for (std::size_t t = 1; t < trace.rows(); ++t) {
    add(trace.view().row_range(t - 1, 1), trace.view().row_range(t, 1), 0.6);
  }
  CHECK(diagnose(trace).ess == Approx(16000 * 0.4 / 1.6).epsilon(0.1));
  CHECK(diagnose(trace).rhat < 1.005);
  Matrix shifted = trace, widened = trace;
  for (std::size_t t = 0; t < trace.rows(); ++t) {
    shifted(t, 0) += 2;
    widened(t, 0) *= 4;
  }
  CHECK(diagnose(shifted).rhat > 1.05);
  CHECK(diagnose(widened).rhat > 1.05);
  Matrix many = normal_columns(16, 128, 2, Purpose::start);
  CHECK(diagnose(many).apart < apart_limit);
  for (std::size_t t = 0; t < many.rows(); ++t) many(t, 5) += 10;
  CHECK(diagnose(many).apart > apart_limit);
  CHECK(diagnose(Matrix(10, 4, 1.0)).ess == 0);
}

TEST_CASE("the library refuses one rank's bad rows on every rank", "[mpi]") {
  const Line line;
  Process process(line.settings.domain, line.settings.fields[0].prior);
  process.observe("gauge", column({line.comm.root() ? 9.0 : 1.0}), {0.0}, {0.1});
  CHECK_THROWS_WITH(process.sample(MPI_COMM_WORLD), Says("'gauge': point 0 is outside"));
}

TEST_CASE("a likelihood that throws on one rank stops them all", "[mpi]") {
  Line line;
  line.typed({1.0, 2.0}, [](std::size_t row, double f) -> Terms {
    if (row == 1) throw std::out_of_range("no such row");
    return {-f * f, -2 * f, 2};
  });
  CHECK_THROWS_WITH(line.run(), Says("no such row"));
}

TEST_CASE("precise Student-t rows far from the prior's mean match a quadrature") {
  Line line;
  line.settings.sampler.draws = 2000;
  const Vector values{2.0, 2.01, 1.99, 2.02, -3.0};
  line.conditions.items.push_back(
      {"t", Matrix(5, 1, 2.0), student_t_likelihood(values, Vector(5, 0.01), 4)});
  double mass = 0, first = 0, second = 0;
  for (int i = 0; i < 4000; ++i) {
    const double f = 1.8 + 1e-4 * i;
    double density = std::exp(-std::pow(f - 0.2, 2) / 3) / std::sqrt(3 * std::numbers::pi);
    for (const double y : values) density *= 37.5 * std::pow(1 + std::pow((y - f) / 0.02, 2), -2.5);
    mass += density;
    first += density * f;
    second += density * f * f;
  }
  const double mean = first / mass, sd = std::sqrt(second / mass - mean * mean);
  const Inference result = line.run();
  Matrix draws = result.fields[0].evaluate(column({2.0}));
  add_to_columns(column({mean}), draws, -1);
  CHECK(result.converged);
  CHECK(std::abs(mean_column(draws)(0, 0)) < 0.1 * sd);
  CHECK(std::sqrt(dot(draws.flat(), draws.flat()) / 2000) == Approx(sd).epsilon(0.08));
  CHECK(result.log_evidence == Approx(std::log(1e-4 * mass)).margin(0.1));
}

TEST_CASE("a basis too coarse for precise rows does not claim convergence", "[mpi]") {
  Line line;
  const Sample data(200, 0.02);
  line.gaussian(data.x, data.y, 0.002);
  SECTION("of a fixed size") {
    line.settings.fields[0].basis.features = 12;
  }
  SECTION("on a coarse grid") {
    line.settings.fields[0].basis.kind = BasisKind::dense;
    line.settings.domain = Domain({Axis::uniform("x", 0, 5, 6)});
  }
  SECTION("of random features, on a long domain") {
    line.settings.fields[0].basis.kind = BasisKind::fourier;
    line.settings.fields[0].prior.lengthscales[0].value = 0.1;
  }
  CHECK_FALSE(line.run().converged);
  CHECK_THAT(line.log.warnings, Says("leave out detail") && Says("miss condition 'gaussian'"));
}

TEST_CASE("the states' moments keep a direction in which they hardly vary", "[mpi]") {
  const double narrow = GENERATE(1.0, 1e-9);
  Matrix states = normal_columns(2, 500, 1, Purpose::simulation);
  const Matrix own(states.view().row_range(1, 1));
  for (std::size_t j = 0; j < 500; ++j) states(1, j) = states(0, j) + narrow * own(0, j);
  const Matrix root = moments_of_states(Communicator::world(), states).root;
  const double mean = mean_column(own)(0, 0);
  CHECK(std::hypot(root(1, 0) - root(0, 0), root(1, 1) - root(0, 1)) ==
        Approx(narrow * std::sqrt((dot(own.flat(), own.flat()) - 500 * mean * mean) / 499)));
}
