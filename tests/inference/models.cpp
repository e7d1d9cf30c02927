// Models of several unknowns, against dense formulas and quadrature.
#include "basis/marginals.hpp"
#include "condition/likelihoods.hpp"
#include "condition/normal_form.hpp"
#include "inference/problems.hpp"
#include "integration/marginal.hpp"
#include "numerics/maximise.hpp"
#include "planning/model_factory.hpp"
#include "support/catch.hpp"

using namespace featureflow;

namespace {

using Family = Distribution::Family;
using Kind = Number::Kind;
constexpr Input first_field{}, second_field{Input::Kind::field, 1};
constexpr Input first_parameter{Input::Kind::parameter, 0}, offsets{Input::Kind::offsets};

void add_field(Line& line, const std::string& name, Prior prior) {
  line.settings.fields.push_back({line.settings.domain, std::move(prior), {}, false, name});
}

void link(Line& line, const std::string& name, Distribution prior, Number number,
          double power = 1) {
  const std::size_t j = line.settings.parameters.size();
  line.settings.parameters.push_back({name, prior});
  line.settings.links.push_back(
      {number, {j}, [=](std::span<const double> values) { return std::pow(values[j], power); }});
}

// Rows whose residual, over `noise`, is standard normal. The residual names these inputs.
void add_equation(Line& line, const Sample& data, const std::string& residual, double noise,
                  const std::map<std::string, Input>& inputs) {
  Expression expression = Expression::parse(residual, "residual");
  for (const auto& named : inputs) {
    expression = expression.substitute(named.first, Expression::of({.field = named.first}));
  }
  auto form = std::make_shared<NormalForm>(expression, Expression(noise), expression.field_terms());
  for (const FieldTerm& term : form->terms) form->inputs.push_back(inputs.at(term.field));
  const Vector values = line.part(data.y);
  const Formula formula{expression,
                        std::vector<Probe>(form->terms.size()),
                        values.size(),
                        {{"x", line.part(data.x)}, {"y", values}}};
  line.conditions.items.push_back(
      {.name = "equation",
       .points = column(line.part(data.x)),
       .rows = equation_likelihood(formula, Vector(values.size(), noise)),
       .outputs = Outputs::of(form->inputs),
       .normal = form});
}

// A posterior that is a mixture over one standard normal z, by quadrature.
struct Mixture {
  Exact field;
  double mean = 0, sd = 0;  // of the parameter

  Mixture(const Distribution& prior, const std::function<Exact(double)>& given)
      : field(given(prior.value(0))) {
    std::ranges::fill(field.mean, 0);
    std::ranges::fill(field.sd, 0);
    const double level = field.log_evidence;
    double mass = 0;
    for (int k = -250; k <= 250; ++k) {
      const double z = 0.02 * k, value = prior.value(z);
      const Exact one = given(value);
      const double weight = std::exp(one.log_evidence - level - z * z / 2);
      mass += weight;
      mean += weight * value;
      sd += weight * value * value;
      for (std::size_t i = 0; i < one.mean.size(); ++i) {
        field.mean[i] += weight * one.mean[i];
        field.sd[i] += weight * (one.mean[i] * one.mean[i] + one.sd[i] * one.sd[i]);
      }
    }
    const auto finish = [&](double& first, double& second) {
      first /= mass;
      second = std::sqrt(second / mass - first * first);
    };
    finish(mean, sd);
    for (std::size_t i = 0; i < field.mean.size(); ++i) finish(field.mean[i], field.sd[i]);
    field.log_evidence = level + std::log(0.02 * mass / std::sqrt(2 * std::numbers::pi));
  }

  void check(const Inference& result, double constant = 0) const {
    CHECK(result.doubts.empty());
    CHECK(field.error(result) < 0.13);
    CHECK(result.log_evidence + constant == Approx(field.log_evidence).margin(0.15));
    CHECK(result.parameters[0].mean == Approx(mean).margin(0.1 * sd));
    CHECK(result.parameters[0].sd == Approx(sd).epsilon(0.12));
    CHECK(result.parameters[0].rhat < 1.05);
  }
};

double log_normal_constant(std::size_t rows, double noise) {
  return -static_cast<double>(rows) * std::log(noise * std::sqrt(2 * std::numbers::pi));
}

}  // namespace

TEST_CASE("a sum of fields, a covariate and a changing offset is conditioned on exactly", "[mpi]") {
  Line line;
  line.conditions.replicated = GENERATE(false, true);
  const Prior kept = line.settings.fields[0].prior, fine{Kernel::rbf, {{0.25}}, 0.3, -0.1};
  const Prior roll{Kernel::rbf, {{1.5}}, 0.25};
  add_field(line, "fine", fine);
  line.settings.parameters.push_back({"slope", Distribution(Family::normal, 0.5, 2)});
  const Sample data(40, 0.2), other(40, 0.5, 2);  // whose columns serve as covariates
  line.gaussian(data.x, data.y, 0.2);
  Condition& condition = line.conditions.items[0];
  condition.outputs = {1,
                       {{first_field},
                        {second_field, 0, line.part(other.y)},
                        {first_parameter, 0, line.part(other.x)},
                        {offsets}}};
  std::vector<std::uint32_t> groups(line.mine(40).count);
  for (std::size_t i = 0; i < groups.size(); ++i) groups[i] = (line.mine(40).first + i) % 2;
  condition.offsets = {
      {0.5, {"pass"}, column({0, 1}), groups, line.part(data.x), 1.5, line.part(other.x)}};

  Matrix covariance = rbf(kept, data.x, data.x), residual = column(data.y);
  const Matrix of_fine = rbf(fine, data.x, data.x), of_roll = rbf(roll, other.x, other.x);
  for (std::size_t i = 0; i < 40; ++i) {
    residual(i, 0) -= kept.mean + fine.mean * other.y[i] + 0.5 * other.x[i];
    for (std::size_t j = 0; j < 40; ++j) {
      covariance(i, j) += other.y[i] * other.y[j] * of_fine(i, j) + 4 * other.x[i] * other.x[j] +
                          (i % 2 == j % 2 ? data.x[i] * data.x[j] * of_roll(i, j) : 0);
    }
  }
  add_diagonal(covariance, 0.04);
  const Inference result = line.run();
  CHECK(result.converged);
  const Vector& nodes = line.settings.domain.axes()[0].nodes;
  const Matrix points = column(nodes), ones(nodes.size(), 1, 1.0);
  const Probe value;
  for (const std::size_t f : {0, 1}) {
    Matrix cross = rbf(f == 0 ? kept : fine, data.x, nodes);
    if (f == 1) scale_rows(cross, other.y);
    const Exact exact(f == 0 ? kept : fine, covariance, cross, residual);
    CHECK(result.log_evidence == Approx(exact.log_evidence).margin(0.03));
    const Vector mean = marginal_means(result.fields[f], points, value);
    const Vector sd = marginal_sds(result.fields[f], {points, {&value, 1}, ones});
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      CHECK(mean[i] == Approx(exact.mean[i]).margin(0.02 * exact.sd[i]));
      CHECK(sd[i] == Approx(exact.sd[i]).epsilon(0.02));
    }
  }
  Matrix cross = column(other.x);
  scale_rows(cross, Vector(40, 4));
  const Exact slope({.variance = 4, .mean = 0.5}, covariance, cross, residual);
  CHECK(result.parameters[0].mean == Approx(slope.mean[0]).margin(0.02 * slope.sd[0]));
  CHECK(result.parameters[0].sd == Approx(slope.sd[0]).epsilon(0.02));
}

TEST_CASE("the solver for few rows agrees with the dense one", "[mpi]") {
  constexpr std::size_t n = 30;
  const Communicator comm = Communicator::world();
  const std::array roots{normal_columns(3, n, 1, Purpose::start),
                         normal_columns(2, n, 2, Purpose::start)};
  std::array grams{Matrix(n, n), Matrix(n, n)};
  std::vector<PrecisionTerm> terms;
  for (std::size_t s = 0; s < 2; ++s) {
    add_outer(roots.at(s), Op::transposed, grams.at(s));
    terms.push_back({&grams.at(s), &roots.at(s), s == 0 ? 0.01 : 2});
  }
  Vector scale(n);
  std::vector<std::size_t> all(n);
  for (std::size_t j = 0; j < n; ++j) scale[all[j] = j] = std::pow(0.8, j);
  const SolverPointer thin = thin_solver(terms, scale),
                      dense = dense_solver(comm, terms, scale, all);
  CHECK(thin->log_determinant() == Approx(dense->log_determinant()));
  const InverseSummary one = thin->inverse(comm, 2), other = dense->inverse(comm, 2);
  CHECK(relative_error(column(one.diagonal), column(other.diagonal)) < 1e-9);
  CHECK(relative_error(column(one.traces), column(other.traces)) < 1e-9);
  CHECK(relative_error(thin->cholesky_factor(comm), dense->cholesky_factor(comm)) < 1e-9);
  const Matrix right = normal_columns(n, 2, 3, Purpose::start);
  Matrix first = right, second = right, back = right;
  thin->solve(comm, first);
  dense->solve(comm, second);
  CHECK(relative_error(first, second) < 1e-9);
  thin->colour(comm, back);
  thin->whiten(back);
  CHECK(relative_error(back, right) < 1e-9);
}

TEST_CASE("a hyperparameter is integrated out, under exact and under guided rows", "[mpi]") {
  Line line;
  const bool guided = GENERATE(false, true);
  const Kind kind = GENERATE(Kind::lengthscale, Kind::variance, Kind::noise);
  if (guided && kind == Kind::noise) return;
  line.conditions.replicated = kind != Kind::variance;
  line.settings.sampler.draws = 1500;
  const Distribution prior = kind == Kind::lengthscale ? Distribution(Family::lognormal, -0.3, 0.4)
                             : kind == Kind::variance  ? Distribution(Family::half_normal, 2)
                                                       : Distribution(Family::gamma, 3, 3);
  link(line, "theta", prior, {kind}, kind == Kind::variance ? 2 : 1);
  const Sample data(10, 0.3);
  guided ? line.typed_gaussian(data.x, data.y, 0.3, {.unimodal = true})
         : line.gaussian(data.x, data.y, 0.3);
  const Mixture exact(prior, [&](double theta) {
    Settings at = line.settings;
    if (kind == Kind::lengthscale) at.fields[0].prior.lengthscales[0].value = theta;
    if (kind == Kind::variance) at.fields[0].prior.variance = theta * theta;
    return Exact::regression(at, data, kind == Kind::noise ? 0.3 * theta : 0.3);
  });
  exact.check(line.run());
}

TEST_CASE("a length scale is integrated out where some rows are exact and some guided", "[mpi]") {
  Line line;
  line.settings.sampler.draws = 1500;
  const Distribution prior(Family::lognormal, -0.3, 0.4);
  link(line, "theta", prior, {Kind::lengthscale});
  const Sample data(10, 0.3);
  const auto half = [](const Vector& all, std::size_t k) {
    return Vector(&all[5 * k], &all[5 * k] + 5);
  };
  line.gaussian(half(data.x, 0), half(data.y, 0), 0.3);
  line.typed_gaussian(half(data.x, 1), half(data.y, 1), 0.3, {.unimodal = true});
  const Mixture exact(prior, [&](double theta) {
    Settings at = line.settings;
    at.fields[0].prior.lengthscales[0].value = theta;
    return Exact::regression(at, data, 0.3);
  });
  const Inference result = line.run();
  exact.check(result);
  CHECK(result.diagnostics.number("acceptance") > 0.6);  // which a wrong gradient would lower
}

TEST_CASE("events that are summed once give the likelihood of their rows", "[mpi]") {
  Line line;
  const Sample places(40, 0);
  Vector weights(40, 0.2);
  std::fill_n(weights.begin(), 25, 0);
  line.conditions.items.push_back(
      {"events", column(line.part(places.x)), events_likelihood(line.part(weights))});
  Storage nothing;
  Session session(line.comm, line.log, nothing);
  ModelFactory factory(line.settings, line.conditions, {}, session);
  const Hyperparameters theta(line.settings, line.conditions);
  const ModelPointer model = factory.model(factory.plan(theta, Needs::none(1)), theta);

  const Matrix coefficients = normal_columns(model->size(), 3, 1, Purpose::start);
  Matrix features(40, model->size()), sums(1, 3), slopes(40, 3);
  model->field(0).basis->evaluate(column(places.x), {}, features);
  const Matrix values = product(features, coefficients);
  for (std::size_t i = 0; i < 40; ++i) {
    for (std::size_t j = 0; j < 3; ++j) {
      const double f = line.settings.fields[0].prior.mean + values(i, j);
      sums(0, j) += i < 25 ? f : -0.2 * std::exp(f);
      slopes(i, j) = i < 25 ? 1 : -0.2 * std::exp(f);
    }
  }
  const Particles found = model->evaluate(coefficients, theta, Wanted::both);
  CHECK(relative_error(found.value, sums) < 1e-4);
  CHECK(relative_error(found.gradient, product(transpose(features), slopes)) < 1e-4);
}

TEST_CASE("a variance is integrated out under a count, which is far from Gaussian", "[mpi]") {
  Line line;
  line.conditions.replicated = GENERATE(false, true);
  line.settings.sampler.draws = 4000;
  const Distribution prior(Family::half_normal, 2);
  link(line, "sd", prior, {Kind::variance}, 2);
  const auto one_count = [](std::size_t, double f) -> PointLikelihood::Terms {
    return {f - std::exp(f), 1 - std::exp(f), std::exp(f)};
  };
  line.typed({2.0}, one_count, {.unimodal = true});
  double mass = 0, mean_sd = 0, mean_f = 0;
  for (int i = -250; i <= 250; ++i) {
    const double z = 0.02 * i, sd = prior.value(z);
    for (int k = -500; k <= 500; ++k) {
      const double u = 0.01 * k, f = 0.2 + sd * u;
      const double weight = std::exp(f - std::exp(f) - (z * z + u * u) / 2);
      mass += weight;
      mean_sd += weight * sd;
      mean_f += weight * f;
    }
  }
  const Inference result = line.run();
  CHECK(result.converged);
  CHECK(result.parameters[0].mean == Approx(mean_sd / mass).margin(0.06));
  CHECK(mean_column(result.fields[0].evaluate(column({2.0})))(0, 0) ==
        Approx(mean_f / mass).margin(0.06));
  CHECK(result.log_evidence == Approx(std::log(mass * 1e-4 / std::numbers::pi)).margin(0.12));
}

TEST_CASE("a parameter that multiplies a field is sampled, with or without its normal form",
          "[mpi]") {
  Line line;
  line.conditions.replicated = true;
  line.settings.sampler.draws = 1500;
  line.settings.fields[0].prior.mean = 0;
  const Distribution prior(Family::lognormal, 0, 0.4);
  line.settings.parameters.push_back({"gain", prior});
  const Sample data(12, 0.3);
  add_equation(line, data, "gain * f - y", 0.3, {{"gain", first_parameter}, {"f", first_field}});
  const bool collapsed = GENERATE(true, false);
  if (!collapsed) line.conditions.items[0].normal.reset();
  const Mixture exact(prior, [&](double gain) {
    Sample scaled = data;
    for (double& y : scaled.y) y /= gain;
    Exact one = Exact::regression(line.settings, scaled, 0.3 / gain);
    one.log_evidence -= 12 * std::log(gain);
    return one;
  });
  const Inference result = line.run();
  exact.check(result, log_normal_constant(12, 0.3));
  CHECK(result.diagnostics.has("guidance_energy") != collapsed);
}

TEST_CASE("the modes of a sign, and the best of many, get their weights", "[mpi]") {
  Line line;
  line.conditions.replicated = true;
  line.settings.sampler.draws = 1500;
  line.settings.fields[0].prior.mean = 0;
  const Sample data(20, 0.1);
  SECTION("a sign") {
    const Distribution prior(Family::normal, 0.31, 1);
    line.settings.parameters.push_back({"gain", prior});
    add_equation(line, data, "gain * f - y", 0.1, {{"gain", first_parameter}, {"f", first_field}});
    const Mixture exact(prior, [&](double gain) {
      Sample scaled = data;
      for (double& y : scaled.y) y /= gain;
      Exact one = Exact::regression(line.settings, scaled, 0.1 / std::abs(gain));
      one.log_evidence -= 20 * std::log(std::abs(gain));
      return one;
    });
    exact.check(line.run(), log_normal_constant(20, 0.1));
  }
  SECTION("a frequency") {
    line.settings.parameters.push_back({"w", Distribution(Family::uniform, 5, 100)});
    Sample wavy = data;
    for (std::size_t i = 0; i < 20; ++i) wavy.y[i] += std::sin(23.3 * wavy.x[i]);
    add_equation(line, wavy, "f + sin(w * x) - y", 0.1,
                 {{"w", first_parameter}, {"f", first_field}});
    line.settings.sampler.seed = GENERATE(1, 2);
    CHECK(line.run().parameters[0].mean == Approx(23.3).margin(0.05));
  }
}

TEST_CASE("the marginal's gradient matches finite differences", "[mpi]") {
  Line line;
  add_field(line, "k", {Kernel::rbf, {{2.0}}, 0.3});
  line.settings.fields[1].basis.features = 5;
  line.settings.parameters.push_back({"shift", Distribution(Family::gamma, 2, 2)});
  link(line, "scale", Distribution(Family::lognormal, 0.5, 0.3), {Kind::lengthscale, 1});
  link(line, "variance", Distribution(Family::lognormal, 0, 0.5), {Kind::variance});
  link(line, "noise", Distribution(Family::lognormal, 0, 0.5), {Kind::noise, 1});
  const Sample data(15, 0.2), direct(4, 0.2, 2);
  add_equation(line, data, "exp(k) * f + shift - y", 0.2,
               {{"k", second_field}, {"f", first_field}, {"shift", first_parameter}});
  line.gaussian(direct.x, direct.y, 0.3);
  line.conditions.items[1].outputs = {1, {{first_field}, {second_field}}};

  Storage nothing;
  Session session(line.comm, line.log, nothing);
  ModelFactory factory(line.settings, line.conditions, {}, session);
  const Hyperparameters theta(line.settings, line.conditions);
  const ModelPointer model = factory.model(factory.plan(theta, Needs::none(2)), theta);
  const Partition outer = partition(*model, theta);
  CHECK(
      (outer.exact && outer.parameters.size() == 4 && outer.fields == std::vector<std::size_t>{1}));
  Marginal marginal(line.settings, model, theta, outer, model->centre(theta));
  const Vector at{0.3, -0.2, 0.6, -0.7, 0.5, -0.4, 0.2, 0.1, -0.3};
  marginal.calibrate(at);
  const Slope differences = central_differences(
      [&](const Vector& z) { return marginal.evaluate(column(z), Wanted::value).value(0, 0); }, at,
      1e-4);
  CHECK(relative_error(marginal.evaluate(column(at)).gradient, column(differences.gradient)) <
        0.03);
}

TEST_CASE("several fields' numbers and an offset's are learned to the exact evidence's top") {
  Line line;
  add_field(line, "fine", {Kernel::rbf, {{0.2}}, 0.05});
  line.settings.fields[0].prior = {Kernel::rbf, {{2.0}}, 1};
  line.settings.learning.parameters = {"fine.lengthscale", "fine.variance", "gaussian.offset"};
  Sample data(150, 0.1);
  std::vector<std::uint32_t> groups;
  for (std::size_t i = 0; i < 150; ++i) {
    groups.push_back(i % 30);
    data.y[i] += 0.4 * std::sin(7.0 * groups[i]) + 0.3 * std::sin(11 * data.x[i]);
  }
  line.gaussian(data.x, data.y, 0.1);
  line.conditions.items[0].outputs = {1, {{first_field}, {second_field}, {offsets}}};
  line.conditions.items[0].offsets = {{0.05, {"pass"}, Matrix(30, 1), groups}};
  const Inference result = line.run();
  const auto evidence = [&](const Vector& logs) {
    Prior fine = result.fields[1].prior;
    fine.lengthscales[0].value *= std::exp(logs[0]);
    fine.variance *= std::exp(logs[1]);
    Matrix covariance = rbf(result.fields[0].prior, data.x, data.x);
    add(rbf(fine, data.x, data.x), covariance);
    for (std::size_t e = 0; e < covariance.flat().size(); ++e) {
      if (groups[e / 150] != groups[e % 150]) continue;
      covariance.flat()[e] += std::pow(result.offsets[0][0].sd * std::exp(logs[2]), 2);
    }
    add_diagonal(covariance, 0.01);
    return Exact({}, covariance, Matrix(150, 0), column(data.y)).log_evidence;
  };
  CHECK(result.log_evidence == Approx(evidence(Vector(3))).margin(0.1));
  CHECK(maximise([&](const Vector& at) { return central_differences(evidence, at, 1e-4); },
                 Vector(3), Vector(3, -2), Vector(3, 2), 1e-6)
            .gain < 0.05);
}

TEST_CASE("what cannot be integrated is refused by name") {
  Line line;
  link(line, "scale", Distribution(Family::lognormal, 0, 0.3), {Kind::lengthscale});
  line.gaussian({1, 2}, {0, 1}, 0.3);
  line.settings.sampler.method = Method::monte_carlo;
  CHECK_THROWS_WITH(line.run(), Says("cannot integrate"));
  line.settings.sampler.method = Method::calibrated;
  line.settings.fields[0].basis.kind = BasisKind::dense;
  CHECK_THROWS_WITH(line.run(), Says("parameter 'scale' cannot be integrated over"));
}
