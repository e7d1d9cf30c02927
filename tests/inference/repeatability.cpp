// Draws are the same on any number of ranks, and after any stops.
#include "inference/guided_rows.hpp"
#include "inference/stops.hpp"
#include "sampling/corrector.hpp"
#include "support/catch.hpp"

using namespace featureflow;

TEST_CASE("polished draws in a poor mode are drawn again, also across checkpoints", "[mpi]") {
  Line line;
  line.conditions.replicated = true;
  line.settings.fields[0].prior.mean = 0.8;
  line.settings.sampler.draws = 30;
  line.conditions.items.push_back(
      {"max", column({0.0, 0.2, 0.4}), ArealRows{Statistic::max, {0, 3}, {1.0}, {1e-3}}});
  line.typed({4.0}, two_wells(300));
  const Inference result = line.run();
  CHECK(std::ranges::min(result.fields[0].evaluate(column({4.0})).flat()) > 0.9);
  CHECK_THAT(line.log.warnings, Says("drawn again; 0 such draws remain"));
  CHECK(relative_error(run_in_fits(line, 17).fields[0].coefficients,
                       result.fields[0].coefficients) == 0);
}

TEST_CASE("draws do not depend on the rank count", "[mpi]") {
  const bool replicated = GENERATE(false, true);
  std::vector<Matrix> found;
  for (const Communicator& comm : {Communicator::world(), Communicator::self()}) {
    Line line{comm};
    line.conditions.replicated = replicated;
    line.settings.learning.parameters = {"lengthscale"};
    add_counts(line, {0.5, 1.0, 2.0, 3.5, 4.0}, {30, 24, 3, 10, 52});
    if (replicated) line.typed({2.7}, sharp_constraint(0.05));
    found.push_back(line.run().fields[0].coefficients);
  }
  CHECK(relative_error(found[0], found[1]) <= (replicated ? 0 : 1e-6));
}

TEST_CASE("ranks that divide a large curvature and metric give the same bits", "[mpi]") {
  std::vector<Inference> found;
  for (const Communicator& comm : {Communicator::world(), Communicator::self()}) {
    Line line{comm};
    line.conditions.replicated = true;
    line.settings.fields[0].prior.kernel = Kernel::matern32;
    line.settings.fields[0].basis.features = 400;
    add_counts(line, {0.5, 1.0, 2.0, 3.5, 4.0}, {30, 24, 0, 0, 52});
    line.conditions.items[0].offsets.push_back(
        {.sd = 1, .keys = Matrix(2, 0), .group = {0, 0, 1, 1, 0}});
    add_counts(line, {1.5, 3.0}, {0, 7});
    line.gaussian({0.2, 4.6}, {1.0, -0.5}, 0.4);
    found.push_back(line.run());
    CHECK(found.back().converged);
  }
  CHECK(relative_error(found[0].fields[0].coefficients, found[1].fields[0].coefficients) == 0);
  CHECK(relative_error(found[0].fields[0].moments->root, found[1].fields[0].moments->root) == 0);
}

TEST_CASE("a run that is stopped again and again ends with the same bits", "[mpi]") {
  Line line;
  const Sample data(10, 0.1);
  line.settings.fields[0].basis.kind = BasisKind::laplacian;
  line.settings.learning = {{"lengthscale"},
                            GENERATE(Scheme::evidence, Scheme::online, Scheme::outer)};
  line.settings.learning.rounds = 3;
  line.settings.sampler = {.draws = 10, .steps = 20};
  if (line.settings.learning.scheme == Scheme::online)
    line.settings.sampler.method = Method::monte_carlo;
  line.typed_gaussian(data.x, data.y, 0.1);
  const Inference whole = line.run();
  const Inference resumed = run_in_fits(line, 7);
  CHECK(relative_error(resumed.fields[0].coefficients, whole.fields[0].coefficients) == 0);
  CHECK(resumed.history.vector("lengthscale") == whole.history.vector("lengthscale"));
}

TEST_CASE("special moves and extended rounds end with the same bits after stops", "[mpi]") {
  Line line;
  line.conditions.replicated = true;
  if (GENERATE(false, true)) {
    add_bound(line, {1.0, 1.5, 3.0}, 1e-5);
  } else {
    line.settings.parameters.push_back(
        {"v", Distribution(Distribution::Family::lognormal, 0, 0.5)});
    line.settings.links.push_back(
        {{Number::Kind::variance}, {0}, [](std::span<const double> values) { return values[0]; }});
    add_counts(line, {0.5, 1.0, 2.0}, {3, 0, 7});
    line.settings.sampler.draws = 1500;
  }
  const Inference whole = line.run();
  CHECK(whole.converged);
  CHECK(
      relative_error(
          run_in_fits(line, whole.chains.log_density.size() > 1500 ? 20 : 4).fields[0].coefficients,
          whole.fields[0].coefficients) == 0);
}
