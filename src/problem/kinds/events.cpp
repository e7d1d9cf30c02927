#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "data/columns.hpp"
#include "data/prior_map.hpp"
#include "data/quadrature.hpp"
#include "expression/names.hpp"
#include "featureflow/error.hpp"
#include "model/landmarks.hpp"
#include "prior/sd_factor.hpp"
#include "prior/spectrum.hpp"

#include "problem/condition_builder.hpp"
#include "problem/kinds/list.hpp"

namespace featureflow {
namespace {

/// The column of the quadrature's weights, which is 0 at an event. No user can type it.
constexpr const char* weight_column = "`weight`";
/// Quadrature points in a length scale, for a smooth field and for a rough one.
constexpr double smooth_points = 4, rough_points = 8;
/// The largest spurious gain in log-likelihood that a Matern field may get by being low at the
/// quadrature points and high between them.
constexpr double tolerated_gain = 0.25;
/// The fraction of its variance that points h apart miss is below this times (h / lengthscale)^(2
/// nu).
constexpr double missed_variance = 0.2;
/// Ten points for each feature of a large basis, which is then too smooth to be low only at the
/// points.
constexpr double ample_points = 65'536;
/// The peaks of exp(f) narrow as the sd of f grows. Beyond this sd the data rule out higher peaks.
constexpr double largest_sd = 3;
/// The factor on the density of points if a length scale may end shorter than it starts.
constexpr double margin = 2;
/// A length scale that falls to this fraction of its start has only two points in it.
constexpr double least_scale = 0.25;
/// A covariate gets two points a cell along each axis on a grid of up to this many nodes, else one.
constexpr std::size_t small_grid = 50'000;
constexpr std::size_t most_points = 20'000'000;
/// An event is visited once and a point at every step, so a rank takes this many events for a
/// point.
constexpr std::size_t event_ratio = 16;

bool is_of_place(const std::string& name, const RowSource& source) {
  return is_of_place(name, source.statement.spec.rows, source.model.domain, source.model.grids);
}

/// The expressions of a condition that its integral takes at every point.
std::vector<Expression> integrands(const ConditionSpec& spec) {
  std::vector<Expression> all{spec.settings.at("of")};
  for (const OffsetSpec& offset : spec.offsets) {
    if (offset.times) all.push_back(*offset.times);
    if (offset.along) all.push_back(*offset.along);
  }
  return all;
}

void refuse_columns(const RowSource& source) {
  const ConditionSpec& spec = source.statement.spec;
  const std::string cause = "the rate is integrated over the whole domain, where ";
  for (const OffsetSpec& offset : spec.offsets) {
    if (offset.by.empty()) continue;
    throw InputError(spec.where + ": " + cause + "no group of " + quote(offset.by[0]) +
                     " applies; remove `by`, or give each group a condition of its own");
  }
  for (const Expression& expression : integrands(spec)) {
    for (const std::string& name : expression.names()) {
      if (is_of_place(name, source)) continue;
      expression.fail(cause + "a column like " + quote(name) +
                      " has no value; it may use only the axes and [grids]");
    }
  }
}

/// The filter `where`, if it describes the region that was surveyed, and not which events to count.
std::optional<Expression> window_of(const RowSource& source) {
  const std::optional<Expression>& filter = source.statement.spec.rows.filter;
  if (!filter) return {};
  const std::vector<std::string> names = filter->names();
  const auto of_place = [&](const std::string& name) { return is_of_place(name, source); };
  if (std::ranges::none_of(names, of_place)) return {};
  if (std::ranges::all_of(names, of_place)) return filter;
  filter->fail(
      "for events, it may bound the region by axes and grids, or choose events by their columns, "
      "but not both; `domain.inside` can also bound the region");
}

/// The shortest distance along one of its axes over which a field changes.
double shortest_scale(const FieldSettings& field, std::size_t axis) {
  const Prior& prior = field.prior;
  const Domain& domain = field.domain;
  double own = HUGE_VAL, in_space = HUGE_VAL, speed = 0;
  for (const Lengthscale& scale : prior.lengthscales) {
    if (covers(scale, domain, axis)) own = std::min(own, scale.value);
    if (scale.axis != "time") in_space = std::min(in_space, scale.value);
  }
  if (prior.kernel == Kernel::periodic) {
    own = prior.period * std::min(own, 1.0) / (2 * std::numbers::pi);
    return prior.decay > 0 ? std::min(own, prior.decay) : own;
  }
  if (!domain.is_time(axis)) return prior.rotation ? in_space : own;
  for (const Drift& drift : prior.drift) speed = std::hypot(speed, drift.value);
  return speed > 0 ? std::min(own, in_space / speed) : own;
}

/// The Matern order along an axis; infinite for a kernel with all derivatives.
double order_along(const FieldSettings& field, std::size_t axis) {
  Prior one = field.prior;
  if (field.domain.is_time(axis)) one.kernel = one.time_kernel.value_or(one.kernel);
  one.time_kernel.reset();
  return smoothness(one);
}

/// The mean distance between some nodes along an axis, as a Density counts it.
double spacing(const Vector& nodes, const Domain& domain, std::size_t axis) {
  if (nodes.size() < 2) return HUGE_VAL;
  const std::string& name = domain.axes()[axis].name;
  const bool degrees = domain.geographic() && (name == "lon" || name == "lat");
  return std::abs(nodes.back() - nodes.front()) / static_cast<double>(nodes.size() - 1) *
         (degrees ? earth_radius_km * std::numbers::pi / 180 : 1);
}

/// A stationary prior that needs as fine a quadrature as the field does where it is roughest.
FieldSettings at_its_roughest(FieldSettings field) {
  Prior& prior = field.prior;
  if (!prior.sd_factor && !prior.lengthscale_factor) return field;
  constexpr std::size_t places = 4096;  // enough to come near a smooth map's extremes
  const Matrix points = landmarks(field.domain, places);
  prior.variance *= std::pow(std::ranges::max(factor_at(prior.sd_factor, points)), 2);
  const double shortest = std::ranges::min(factor_at(prior.lengthscale_factor, points));
  for (Lengthscale& scale : prior.lengthscales) {
    if (scale.axis != "time") scale.value *= shortest;
  }
  return field;
}

// If each point represents n events and misses a variance v, the field gains n^2 v / 2 in
// log-likelihood by being low there. So more events need a finer rule for a Matern field. Returns
// the factor by which the rule is finer than the minimum, along each axis.
double resolve_field(const ModelContext& model, std::size_t index, double events,
                     Density& density) {
  const FieldSettings field = at_its_roughest(model.fields[index]);
  const Domain& domain = field.domain;
  const double excess = std::clamp(std::sqrt(field.prior.variance), 1.0, largest_sd);
  Density own{};
  double dimensions = 0, order = HUGE_VAL, missed = 0;
  double count = 1 - static_cast<double>(std::ranges::count(domain.inside(), 0)) /
                         static_cast<double>(domain.size());
  for (std::size_t a = 0; a < domain.dimensions(); ++a) {
    const Vector& nodes = domain.axes()[a].nodes;
    if (nodes.size() == 1) continue;
    const double nu = order_along(field, a);
    const double points = excess * (nu < 2.5 ? rough_points : smooth_points);
    own[a] = points / shortest_scale(field, a) * (model.scales_vary[index] ? margin : 1);
    count *= own[a] * spacing(nodes, domain, a) * static_cast<double>(nodes.size() - 1);
    missed = std::max(missed, missed_variance * field.prior.variance * std::pow(points, -2 * nu));
    order = std::min(order, nu);
    ++dimensions;
  }
  const double gain = events * events / count * missed / 2;
  double finer = std::pow(gain / tolerated_gain, 1 / (dimensions + 2 * order));
  // A length scale that is not fixed may become as short as the events can resolve.
  if (model.scales_vary[index])
    finer = std::max(finer, std::pow(2 * events / count, 1 / dimensions));
  finer = std::min(finer, std::pow(std::max(ample_points, events) / count, 1 / dimensions));
  for (std::size_t a = 0; a < domain.dimensions(); ++a) {
    double& along = density[field.axes.empty() ? a : field.axes[a]];
    along = std::max(along, own[a] * std::max(finer, 1.0));
  }
  return std::max(finer, 1.0);
}

/// How fast a known function varies cannot be told, unless it is linear or quadratic. So the rule
/// is made as fine as the domain's grid, or as the function's own grid if that is coarser.
void resolve_known(const ModelContext& model, const Expression& expression, Density& density) {
  const Domain& domain = model.domain;
  const double points = domain.size() <= small_grid ? 2 : 1;
  const FieldTerm variable{.field = "`axis`"};
  for (const std::string& name : expression.names()) {
    const bool is_grid = model.grids.has(name);
    const int degree =
        expression.substitute(name, Expression::of(variable)).degree_in([&](const FieldTerm& term) {
          return term == variable;
        });
    for (std::size_t a = 0; a < domain.dimensions(); ++a) {
      const Axis& axis = domain.axes()[a];
      if (!is_grid && (axis.name != axis_name(name) || degree <= 2)) continue;
      const double own = is_grid ? spacing(model.grids.nodes(name, a), domain, a) : 0;
      density[a] = std::max(density[a], points / std::max(own, spacing(axis.nodes, domain, a)));
    }
  }
}

Density density_of(const RowSource& source, std::size_t events) {
  const ConditionSpec& spec = source.statement.spec;
  Density density{};
  for (const std::size_t field : source.statement.fields()) {
    resolve_field(source.model, field, static_cast<double>(events), density);
    resolve_known(source.model, source.model.means[field], density);
    if (const PriorMap* map = PriorMap::of(source.model.fields[field].prior.sd_factor)) {
      resolve_known(source.model, map->shape, density);
    }
  }
  for (const Expression& expression : integrands(spec)) {
    resolve_known(source.model, expression, density);
  }
  for (const OffsetSpec& offset : spec.offsets) {
    // An offset that varies along a coordinate is treated as a general function of it, such as a
    // sine.
    if (offset.along)
      resolve_known(source.model, Expression::call("sin", {*offset.along}), density);
  }
  return density;
}

/// Where an event would have been kept: in the window, and with a value of each grid that it needs.
Region region_of(const RowSource& source, const RowRequest& request) {
  const ModelContext& model = source.model;
  const std::optional<Expression> window = window_of(source);
  std::vector<std::string> needed = request.columns;
  for (const std::string& name : window ? window->names() : std::vector<std::string>()) {
    if (!window->tests_validity_of(name)) needed.push_back(name);
  }
  std::erase_if(needed, [&](const std::string& name) { return !model.grids.has(name); });
  if (!window && needed.empty()) return {};
  return [&model, window, needed](ConstView points) {
    std::map<std::string, Vector> columns;
    const auto column = [&](const std::string& name) -> const Vector& {
      if (!columns.contains(name)) {
        columns[name] = sample_place(name, points, model.domain, model.grids);
      }
      return columns[name];
    };
    Vector holds = window.value_or(Expression(1.0)).evaluate(column, points.rows());
    for (const std::string& name : needed) {
      std::ranges::transform(holds, column(name), holds.begin(), [](double so_far, double value) {
        return std::isnan(value) ? 0 : so_far;
      });
    }
    std::vector<std::uint8_t> within(holds.size());
    std::ranges::transform(holds, within.begin(), is_true);
    return within;
  };
}

void append_rule(const RowSource& source, const Region& region, Rows& rows) try {
  const ModelContext& model = source.model;
  const Quadrature rule =
      quadrature(model.domain, density_of(source, rows.counts.kept), most_points, region);
  Table& table = rows.table;
  std::vector<std::uint8_t> keep(table.rows(), 1);
  for (std::size_t k = 0; k < table.names.size(); ++k) {
    const Vector more = table.names[k] == weight_column
                            ? rule.weights
                            : sample_place(table.names[k], rule.points, model.domain, model.grids);
    table.columns[k].insert(table.columns[k].end(), more.begin(), more.end());
  }
  constexpr std::uint64_t files = 1U << 24U, positions = std::uint64_t{1} << 40U;
  for (std::size_t i = 0; i < rule.weights.size(); ++i) {
    table.origins.places.push_back({(table.origins.files.size() - 1) % files, i % positions});
  }
  Vector points(rows.points.flat().begin(), rows.points.flat().end());
  points.insert(points.end(), rule.points.flat().begin(), rule.points.flat().end());
  rows.points = Matrix(table.rows(), model.domain.dimensions(), std::move(points));

  // A point may fall just beyond an edge that cuts its cell.
  const auto within =
      region ? region(rule.points) : std::vector<std::uint8_t>(rule.weights.size(), 1);
  if (std::ranges::count(within, 1) == 0) {
    throw InputError("the region in which events were looked for is too small for the grid");
  }
  keep.insert(keep.end(), within.begin(), within.end());
  rows.keep(keep);
} catch (const InputError& error) {
  throw InputError(source.statement.spec.where + ": " + error.what() +
                   "; check the length scales, the grid and `where`");
}

/// The events, and after them the points of the integral.
KindRows read(const RowSource& source) {
  const ConditionSpec& spec = source.statement.spec;
  const Domain& domain = source.model.domain;
  const Communicator& comm = source.comm;
  if (domain.size() == 1) throw InputError(spec.where + ": events need a domain with an extent");
  refuse_columns(source);
  const RowRequest request = source.request_with_means();
  const Region region = region_of(source, request);

  // The integral ends at the grid's edge, so the events must too.
  const Domain without_halo(domain.axes(), domain.inside());
  Rows rows = load_rows(spec.rows, request, without_halo, source.model.grids, comm);
  rows.counts.just_outside = 0;
  rows.table.names.emplace_back(weight_column);
  rows.table.columns.emplace_back(rows.table.rows());
  rows.table.origins.files.push_back({"the integral over the domain", "point"});
  // Only the last rank appends the points, so the rows have the same order on any number of ranks.
  comm.agree([&] {
    if (comm.rank() + 1 == comm.size()) append_rule(source, region, rows);
  });
  rebalance(rows, comm, {rows.counts.kept, event_ratio});
  source.reporter.info(fmt::format("condition '{}': the rate is integrated at {} points", spec.name,
                                   comm.total(rows.table.rows()) - rows.counts.kept));
  return table_rows(std::move(rows), source);
}

void make(ConditionBuilder& rows) {
  rows.observe(events_likelihood(rows.table().column(weight_column)), {rows["of"]});
  rows.condition().has_misfit = false;
  const ModelContext& model = rows.model();
  double finer = HUGE_VAL;
  for (const Input& input : rows.condition().inputs()) {
    if (input.kind != Input::Kind::field || !model.scales_vary[input.index]) continue;
    Density unused{};
    finer = std::min(finer, resolve_field(model, input.index, double(rows.total_rows()), unused));
  }
  rows.condition().least_scale = least_scale / finer;
}

}  // namespace

Kind events_kind() {
  return {.name = "events", .keys = {Key::of()}, .make = make, .read = read, .needs_data = true};
}

}  // namespace featureflow
