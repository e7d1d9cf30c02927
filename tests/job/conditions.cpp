#include <cmath>
#include <numbers>

#include "condition/normal_form.hpp"
#include "setup/setup.hpp"
#include "support/catch.hpp"
#include "support/input_files.hpp"

using namespace featureflow;

namespace {

const std::string line = "[domain]\naxes = [{ name = 'x', from = 0, to = 4, points = 5 }]\n";
const std::string only_f = "[prior]\nlengthscale = 1\n";
const std::string several = only_f + R"toml([field.g]
lengthscale = 2
[parameters]
a = "normal(0, 1)"
s = "lognormal(0, 1)"
)toml";
// With two rows, a third rank reads none.
const std::string two_rows = "x,value,z,n\n1,3,2,5\n2.5,0,4,6\n";

Setup load(const std::string& model, const std::string& kind, const std::string& keys,
           const std::string& table = two_rows, const Communicator& comm = Communicator::world()) {
  const InputFolder folder;
  folder.text("rows.csv", table);
  folder.netcdf("m.nc",
                {{"x", {{"x", 5}}, ramp(5)}, {"m", {{"x", 5}}, {0, 1, 2, 3, std::nan("")}}});
  const std::string text =
      line + model + "\n[[condition]]\ndata = 'rows.csv'\nkind = '" + kind + "'\n" + keys;
  Reporter silent;
  return load_setup(parse_problem(text, folder / "p.toml"), comm, silent);
}

// The values at which conditions are tried: f = 0.2 x, and constants for the rest.
constexpr double g = -0.4, a = 0.7, s = 1.3, offset = 0.25;

double value_of(const Input& input, double x) {
  if (input.kind == Input::Kind::offsets) return offset;
  if (input.kind == Input::Kind::parameter) return input.index == 0 ? a : s;
  if (input.probe.total_order() > 0) return input.index == 0 ? 0.2 : 0;
  return input.index == 0 ? 0.2 * x : g;
}

/// Outputs x points, stacked as in a batch.
Matrix outputs_of(const Condition& condition) {
  const Outputs seen = condition.seen();
  const std::size_t n = condition.points.rows();
  Matrix values(seen.count * n, 1);
  for (std::size_t i = 0; i < n; ++i) {
    for (const auto& [input, output, weights] : seen.summands) {
      values(output * n + i, 0) +=
          (weights.empty() ? 1 : weights[i]) * value_of(input, condition.points(i, 0));
    }
    for (std::size_t k = 0; k < seen.constants.size(); ++k) {
      if (!seen.constants[k].empty()) values(k * n + i, 0) += seen.constants[k][i];
    }
  }
  return values;
}

double noise_scale(const Setup& setup) {
  for (const Link& link : setup.settings.links) {
    if (link.number.kind == Number::Kind::noise) return link.value(Vector{a, s});
  }
  return 1;
}

double normal(double residual, double sd) {
  return -std::pow(residual / sd, 2) / 2 - std::log(sd * std::sqrt(2 * std::numbers::pi));
}

/// Of the first condition over all ranks, whatever form it took.
double log_likelihood(const Setup& setup) {
  const Condition& condition = setup.conditions.items[0];
  const Matrix values = outputs_of(condition);
  std::vector<std::uint32_t> rows(condition.points.rows());
  for (std::uint32_t i = 0; i < rows.size(); ++i) rows[i] = i;
  double sum = 0;
  if (const auto* exact = std::get_if<GaussianRows>(&condition.rows)) {
    for (const std::size_t i : rows) {
      const double sd = exact->noise[i] * noise_scale(setup);
      const double seen = values(i, 0) * (exact->weights.empty() ? 1 : exact->weights(i, 0));
      sum += normal(exact->value[i] - seen, sd) - (exact->normalised ? 0 : normal(0, sd));
    }
  } else {
    Matrix slopes = values;
    REQUIRE(condition.probes().size() == condition.seen().count);
    std::get<2>(condition.rows)->evaluate({rows, values, noise_scale(setup), {&sum, 1}, slopes});
  }
  return setup.conditions.replicated ? sum : Communicator::world().sum(sum);
}

double by_normal_form(const Setup& setup) {
  const Condition& condition = setup.conditions.items[0];
  const NormalForm& form = *condition.normal;
  const std::size_t n = condition.points.rows();
  std::map<std::string, Vector> columns = form.columns;
  for (std::size_t k = 0; k < form.terms.size(); ++k) {
    for (std::size_t i = 0; i < n; ++i) {
      columns[form.terms[k].name()].push_back(value_of(form.inputs[k], condition.points(i, 0)));
    }
  }
  const auto column = [&](const std::string& name) -> const Vector& { return columns.at(name); };
  const Vector residual = form.residual.evaluate(column, n), noise = form.noise.evaluate(column, n);
  double sum = 0;
  for (std::size_t i = 0; i < n; ++i) {
    const double sd = noise[i] * noise_scale(setup);
    sum += form.constant - form.weight * std::log(sd) - std::pow(residual[i] / sd, 2) / 2;
  }
  return sum;
}

struct Row {
  double f, value, z, n;
};

double poisson(double count, double mean) {
  return count * std::log(mean) - mean - std::lgamma(count + 1);
}
double cauchy(double residual, double scale) {
  return -std::log(std::numbers::pi * scale * (1 + std::pow(residual / scale, 2)));
}
double geometric(double count, double mean) {
  return count * std::log(mean / (1 + mean)) - std::log(1 + mean);
}

enum class Form { exact, likelihood, with_normal_form };
struct Case {
  std::string kind, keys;
  Form form;
  std::size_t outputs, links;  ///< no outputs for a condition of f alone
  double (*plain)(Row);
};

std::vector<Case> cases() {
  const std::string shared = "\noffset = { sd = 1 }";
  return {
      {"gaussian", "noise = 2\nof = 'z * f + 1'" + shared, Form::exact, 0, 0,
       [](Row r) { return normal(r.value - r.z * (r.f + offset) - 1, 2); }},
      {"gaussian", "noise = 's^2 * z'\nof = 'f + 2 * g + a * z + n'", Form::exact, 1, 1,
       [](Row r) { return normal(r.value - r.f - 2 * g - a * r.z - r.n, s * s * r.z); }},
      {"gaussian", "noise = 2\nof = '3 * g'" + shared, Form::exact, 1, 0,
       [](Row r) { return normal(r.value - 3 * g - offset, 2); }},
      {"gaussian", "noise = 2\nof = '3 * f + g'" + shared, Form::exact, 1, 0,
       [](Row r) { return normal(r.value - 3 * (r.f + offset) - g, 2); }},
      {"gaussian", "noise = 2\nvalue = 'value - a * z'", Form::exact, 1, 0,
       [](Row r) { return normal(r.value - a * r.z - r.f, 2); }},
      {"gaussian", "noise = 2\nof = 'f + s * z'", Form::with_normal_form, 1, 0,
       [](Row r) { return normal(r.value - r.f - s * r.z, 2); }},
      {"gaussian", "noise = 's'\nof = 'f * exp(g)'", Form::with_normal_form, 2, 1,
       [](Row r) { return normal(r.value - r.f * std::exp(g), s); }},
      {"gaussian", "noise = 's * exp(g)'\nof = 'f + a * z'", Form::with_normal_form, 3, 0,
       [](Row r) { return normal(r.value - r.f - a * r.z, s * std::exp(g)); }},
      {"gaussian", "noise = 's + z'", Form::with_normal_form, 2, 0,
       [](Row r) { return normal(r.value - r.f, s + r.z); }},
      {"gaussian", "noise = 's'\nof = 1", Form::with_normal_form, 1, 0,
       [](Row r) { return normal(r.value - 1, s); }},
      {"student-t", "noise = 's * z'\ndof = 1", Form::likelihood, 0, 1,
       [](Row r) { return cauchy(r.value - r.f, s * r.z); }},
      {"student-t", "noise = 'exp(g)'\ndof = 's / 1.3'\nof = 'f + a'", Form::likelihood, 3, 0,
       [](Row r) { return cauchy(r.value - r.f - a, std::exp(g)); }},
      {"bernoulli", "value = 'value > 0'\nof = '2 * f'", Form::likelihood, 1, 0,
       [](Row r) { return -std::log1p(std::exp((r.value > 0 ? -2 : 2) * r.f)); }},
      {"binomial", "trials = 'n'\nof = 'g + s'", Form::likelihood, 1, 0,
       [](Row r) {
         return std::log(r.value > 0 ? 10 : 1) + r.value * (g + s) -
                r.n * std::log1p(std::exp(g + s));
       }},
      {"poisson", "exposure = 'z'" + shared, Form::likelihood, 0, 0,
       [](Row r) { return poisson(r.value, r.z * std::exp(r.f + offset)); }},
      {"poisson", "exposure = 's * z'\nof = 'f * g'", Form::likelihood, 3, 0,
       [](Row r) { return poisson(r.value, s * r.z * std::exp(r.f * g)); }},
      {"negative-binomial", "dispersion = 1\nexposure = 'z'", Form::likelihood, 0, 0,
       [](Row r) { return geometric(r.value, r.z * std::exp(r.f)); }},
      {"negative-binomial", "dispersion = 1\nexposure = 's'", Form::likelihood, 2, 0,
       [](Row r) { return geometric(r.value, s * std::exp(r.f)); }},
      {"negative-binomial", "dispersion = 's / 1.3'\nexposure = 'z'\nof = 'f + g + a'",
       Form::likelihood, 2, 0,
       [](Row r) { return geometric(r.value, r.z * std::exp(r.f + g + a)); }},
      {"custom", "log_likelihood = '-cosh(f * g - a)'" + shared, Form::likelihood, 4, 0,
       [](Row r) { return -std::cosh((r.f + offset) * g - a); }},
      {"inequality", "holds = 'f >= g'\nsoftness = 's'", Form::likelihood, 3, 0,
       [](Row r) { return std::log(std::erfc((g - r.f) / s / std::numbers::sqrt2) / 2); }},
      {"equation", "residual = 'd(f, x) - g - z'\nsigma = 3", Form::exact, 1, 0,
       [](Row r) { return -std::pow((0.2 - g - r.z) / 3, 2) / 4; }},
      {"equation", "residual = 's * f - z'\nsigma = 3", Form::with_normal_form, 2, 0,
       [](Row r) { return -std::pow((s * r.f - r.z) / 3, 2) / 4; }},
      {"equation", "residual = 'f - z'\nsigma = 's'", Form::with_normal_form, 2, 0,
       [](Row r) { return (-std::pow((r.f - r.z) / s, 2) / 2 - std::log(s)) / 2; }},
      {"equation", "residual = 'f - z'\nsigma = 's'\nreduce = 'sum'", Form::with_normal_form, 2, 0,
       [](Row r) { return -std::pow((r.f - r.z) / s, 2) / 2 - std::log(s); }},
  };
}

/// The integral of exp(k x).
double rise(double k, double from, double to) {
  return (std::exp(k * to) - std::exp(k * from)) / k;
}

}  // namespace

TEST_CASE("each condition takes the simplest form that has its log-likelihood", "[mpi]") {
  for (const Case& each : cases()) {
    CAPTURE(each.kind, each.keys);
    const Setup setup = load(several, each.kind, each.keys);
    const Condition& condition = setup.conditions.items[0];
    const double expected = each.plain({0.2, 3, 2, 5}) + each.plain({0.5, 0, 4, 6});
    CHECK(log_likelihood(setup) == Approx(expected).epsilon(1e-12));
    CHECK(std::holds_alternative<GaussianRows>(condition.rows) == (each.form == Form::exact));
    CHECK((condition.outputs ? condition.outputs->count : 0) == each.outputs);
    CHECK(setup.settings.links.size() == each.links);
    REQUIRE((condition.normal != nullptr) == (each.form == Form::with_normal_form));
    if (condition.normal) CHECK(by_normal_form(setup) == Approx(expected).epsilon(1e-12));
  }
}

TEST_CASE("a rank with no row has the same outputs as the others", "[mpi]") {
  const Setup setup =
      load(several + "[[condition]]\nkind = 'gaussian'\ndata = 'rows.csv'\nwhere = 'z == 0'\n" +
               "of = 'f + a * z'\nnoise = 'exp(g)'",
           "poisson", "", [] {
             std::string table = "x,value,z\n";
             for (int i = 0; i < 5001; ++i) table += "1,3," + std::to_string(i) + "\n";
             return table;
           }());
  CHECK_FALSE(setup.conditions.replicated);
  CHECK(setup.conditions.items[0].outputs->summands.size() == 3);
  CHECK(log_likelihood(setup) == Approx(normal(2.8, std::exp(g))));
}

TEST_CASE("a linear `of` may have dozens of covariates", "[mpi]") {
  std::string model = only_f + "[parameters]\n", of = "f";
  for (int k = 0; k < 60; ++k) {
    model += "b" + std::to_string(k) + " = 'normal(0, 1)'\n";
    of += " + b" + std::to_string(k) + " * sin(" + std::to_string(k) + " * z)";
  }
  const Outputs outputs = *load(model, "poisson", "of = '" + of + "'").conditions.items[0].outputs;
  CHECK((outputs.count == 1 && outputs.summands.size() == 61));
  CHECK(outputs.summands[0].weights.empty());
  CHECK_THROWS_WITH(load(model, "poisson", "of = 'sin(" + of + ")'"), Says("limit of 32"));
}

TEST_CASE("offsets are multiplied, change along a column, and link their numbers", "[mpi]") {
  const Setup setup = load(several, "gaussian",
                           "noise = 1\noffset = [{ sd = 2 }, { by = 'n', times = 'z / 2', along = "
                           "'x', sd = '3 * s', lengthscale = 'exp(a) / 2' }]");
  const Offset& roll = setup.conditions.items[0].offsets[1];
  CHECK(roll.times == Vector{1, 2});
  CHECK(roll.along == Vector{1, 2.5});
  CHECK((roll.sd == Approx(3) && roll.lengthscale == Approx(0.5)));
  const std::vector<Link>& links = setup.settings.links;
  REQUIRE(links.size() == 2);
  CHECK(links[0].number == Number{Number::Kind::offset_sd, 0, 1});
  CHECK(links[1].number == Number{Number::Kind::offset_lengthscale, 0, 1});
  CHECK(links[0].value(Vector{a, s}) == Approx(3 * s));
  CHECK(links[1].parameters == std::vector<std::size_t>{0});
}

TEST_CASE("in a box, axes are those of each point, and columns are the box's", "[mpi]") {
  const Setup setup = load(several, "areal",
                           "statistic = 'mean'\nnoise = 's'\nof = 'g + a * z + x'\n"
                           "offset = { sd = 1, times = 'z' }",
                           "x_min,x_max,value,z\n0,1,7,2\n2,4,8,3\n");
  const Condition& condition = setup.conditions.items[0];
  const double base = g + offset;
  CHECK(same_values(outputs_of(condition).flat(), {base + 2 * a, base + 2 * a + 1, base + 3 * a + 2,
                                                   base + 3 * a + 3, base + 3 * a + 4}));
  CHECK(condition.offsets[0].times == Vector{2, 2, 3, 3, 3});
  CHECK(setup.settings.links.size() == 1);
}

TEST_CASE("events integrate their rate over where they were looked for", "[mpi]") {
  const std::string events = "x,z\n1,2\n2.5,4\n4.5,1\n";
  const auto of = [&](const std::string& model, const std::string& keys) {
    return log_likelihood(load(model, "events", keys, events));
  };
  const double whole = 0.7 - rise(0.2, 0, 4);
  CHECK(of(only_f, "") == Approx(whole).epsilon(1e-10));
  CHECK(of("halo = 2\n" + only_f, "") == Approx(whole).epsilon(1e-10));
  CHECK(of("inside = 'x != 2'\n" + only_f, "") ==
        Approx(0.7 - rise(0.2, 0, 1.5) - rise(0.2, 2.5, 4)).epsilon(1e-10));
  CHECK(of(only_f, "where = 'z > 3'") == Approx(whole - 0.2).epsilon(1e-10));
  CHECK(of(only_f, "where = 'x < 1.7'") == Approx(0.2 - rise(0.2, 0, 1.7)).epsilon(1e-4));
  CHECK(of(several, "of = 'g + a * x'\noffset = { sd = 1 }") ==
        Approx(2 * (g + offset) + 3.5 * a - std::exp(g + offset) * rise(a, 0, 4)).epsilon(1e-8));
  // The grid is x up to 3, keeps that value in the rest of its cell, and then has none.
  CHECK(of(only_f + "[grids]\nm = { file = 'm.nc' }", "of = 'f + m'") ==
        Approx(4.2 - rise(1.2, 0, 3) - std::exp(3) * rise(0.2, 3, 3.5)).epsilon(5e-3));
  CHECK_FALSE(load(only_f, "events", "", events).conditions.items[0].has_misfit);
}

TEST_CASE("the points of an integral are shared over the ranks", "[mpi]") {
  const Communicator world = Communicator::world();
  const std::string model = "[prior]\nlengthscale = 0.002\n";
  const Setup setup = load(model, "events", "");
  CHECK(setup.counts[0].kept == 2);
  const std::size_t events = world.root() ? 2 : 0;  // which count for little
  CHECK(setup.conditions.items[0].points.rows() == events + world.share(8000).count);
  CHECK(log_likelihood(setup) == Approx(0.7 - rise(0.2, 0, 4)).epsilon(1e-10));
  CHECK(setup.fingerprint == load(model, "events", "", two_rows, Communicator::self()).fingerprint);
  const Setup learned = load(model + "[learning]\nparameters = 'lengthscale'", "events", "");
  CHECK(learned.conditions.items[0].points.rows() == events + world.share(16000).count);

  std::string many = "x\n";
  for (int i = 0; i < 16'000; ++i) many += "1\n";
  const Setup crowded = load(model, "events", "", many);
  const std::size_t rows = crowded.conditions.items[0].points.rows();
  CHECK(world.total(rows) == 24'000);
  CHECK(rows == (world.root() ? 15'000 : 0) + world.share(9000).count);
}

TEST_CASE("each field has the units of what measures it", "[mpi]") {
  const InputFolder folder;
  const std::vector<std::pair<std::string, std::size_t>> rows{{"row", 2}};
  folder.netcdf("rows.nc", {{"x", rows, {1, 2}},
                            {"height", rows, {1, 2}, NC_DOUBLE, {{"units", "cm"}}},
                            {"heat", rows, {1, 2}, NC_DOUBLE, {{"units", "K"}}}});
  const std::string start = "[[condition]]\nkind = 'gaussian'\ndata = 'rows.nc'\nnoise = 's'\n";
  Reporter silent;
  const Setup setup =
      load_setup(parse_problem(line + several + start + "value = 'height'\nof = 'f + a * x'\n" +
                                   start + "value = 'heat'\nof = 'g'\n",
                               folder / "p.toml"),
                 Communicator::world(), silent);
  CHECK(setup.units == "cm");
  CHECK(setup.units_of.at("g") == "K");
}

TEST_CASE("a mistake in a condition is explained", "[mpi]") {
  const std::string boxes = "x_min,x_max,value\n0,1,7\n", mean = "statistic = 'mean'\n";
  const std::vector<std::array<std::string, 4>> mistakes{
      {"binomial", "trials = 'z'", "3 successes in 2 `trials`"},
      {"binomial", "trials = 'z / 4'", "a whole number"},
      {"binomial", "trials = 's'", "cannot use the parameter 's'"},
      {"binomial", "", "'trials' is missing"},
      {"poisson", "value = 'value + g'", "cannot use the field 'g'"},
      {"poisson", "of = 'g / (z - 4)'", "not finite at"},
      {"negative-binomial", "dispersion = 'z - 2'", "line 2"},
      {"negative-binomial", "dispersion = 's'\nexposure = '-z'", "above 0"},
      {"events", "of = 'f + a * z'", "a column like 'z'"},
      {"events", "offset = { by = 'n', sd = 1 }", "remove `by`"},
      {"events", "offset = { times = 'z', sd = 1 }", "a column like 'z'"},
      {"events", "where = 'x < 3 and z > 1'", "but not both"},
      {"gaussian", "noise = 'a'", "the middle of the prior"},
      {"gaussian", "noise = 's * (z - 3)'", "line 2"},
      {"gaussian", "noise = 1\nof = 'x'", "no field or parameter"},
      {"gaussian", "noise = 1\nwhere = 'g > 0'", "cannot use the field 'g'"},
      {"gaussian", "noise = 1\ncolumns = { g = 'z' }", "'g' is a field"},
      {"gaussian", "noise = 1\nof = 'f + a'", "has a column 'a'", "x,value,a\n1,1,1\n"},
      {"gaussian", "noise = 1\nvalue = 'f'", "has a column 'f'", "x,f\n1,1\n"},
      {"gaussian", "noise = 1\noffset = { sd = 'g' }", "not on the field 'g'"},
      {"gaussian", "noise = 1\noffset = { sd = 1, times = 'a' }", "cannot use the parameter 'a'"},
      {"gaussian", "noise = 1\nof = 'd(f, x) + g'\noffset = { sd = 1 }", "remove `offset`"},
      {"custom", "log_likelihood = '-g^2'\noffset = { sd = 1 }", "remove `offset`"},
      {"areal", mean + "noise = 1\nof = 'f * g'", "linear", boxes},
      {"areal", mean + "noise = 1\nof = 'f + s'", "normal priors", boxes},
      {"areal", mean + "noise = 'exp(g)'", "the noise of a box", boxes},
      {"areal", mean + "noise = 1\nvalue = 'value - g'", "cannot use a field", boxes},
      {"altimeter", "swh = 's'", "cannot use the parameter 's'"}};
  for (const auto& [kind, keys, cause, table] : mistakes) {
    CAPTURE(kind, keys);
    CHECK_THROWS_WITH(load(several, kind, keys, table.empty() ? two_rows : table), Says(cause));
  }
  CHECK_THROWS_WITH(load(only_f, "inequality", "holds = 'x >= 0'\nsoftness = 1"),
                    Says("does not use the field f"));
  CHECK_THROWS_WITH(load("[prior]\nlengthscale = 1e-9\n", "events", ""), Says("length scales"));
  CHECK_THROWS_WITH(load(only_f + "[field.g]\nlengthscale = 1\nmean = '1 / (x - 2.5)'\n", "poisson",
                         "of = 'f + g'"),
                    Says("a row of"));
}
