#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "condition/probes.hpp"
#include "featureflow/error.hpp"
#include "io/store/map_file.hpp"
#include "io/store/stored_shelf.hpp"
#include "result/chains_group.hpp"
#include "result/data_sample.hpp"
#include "result/prior_values.hpp"
#include "result/quantity.hpp"
#include "result/result.hpp"
#include "result/varying_priors.hpp"
#include "setup/files.hpp"
#include "setup/maps.hpp"
#include "sparse/work.hpp"

namespace featureflow {
namespace {

// Degrees from the equator within which a stored current is missing, as in `predict` by default.
constexpr double equator_band = 5;

std::string group_of(const std::string& name) {
  return name == "f" ? "" : "fields/" + name + "/";
}

std::string units_in(const UnitsByName& units, const std::string& name) {
  return units.contains(name) ? units.at(name) : "";
}

// A map that is described in the layout, and still to be written.
struct PendingMap {
  StoredMap map;
  Quantity quantity;
  MapContents contents;
  Sites sites;

  // Nothing in it varies along the axes that it lacks, so any place along those will do.
  Matrix on_all_axes(ConstView points, const Domain& domain) const {
    if (map.axes.empty()) return Matrix(points);
    Matrix lifted(points.rows(), domain.dimensions());
    for (std::size_t i = 0; i < points.rows(); ++i) {
      domain.coordinates(0, lifted.row(i));
      for (std::size_t a = 0; a < map.axes.size(); ++a) lifted(i, map.axes[a]) = points(i, a);
    }
    return lifted;
  }
};

std::vector<PendingMap> add_maps(const Problem& problem, const Setup& setup,
                                 const FittedModel& model, const Communicator& comm,
                                 Reporter& reporter, Layout& layout) {
  std::vector<PendingMap> maps;
  for (const StoredMap& map : stored_maps(problem, setup)) {
    try {
      maps.push_back({map, Quantity(Expression::parse(map.name, map.name), model, equator_band)});
    } catch (const InputError& error) {  // a basis lacks a derivative; the run still succeeds
      reporter.warn(fmt::format("the result has no map of '{}': {}", map.name, error.what()));
      continue;
    }
    PendingMap& pending = maps.back();
    pending.contents = {.long_name = pending.quantity.long_name(),
                        .units = pending.quantity.units(),
                        .draws = std::min(model.draws(), problem.output_draws.value_or(SIZE_MAX)),
                        .source = pending.quantity.source(),
                        .group = group_of(map.name),
                        .single = problem.output_single,
                        .compression = problem.output_compression};
    pending.sites = grid_sites(*map.domain, 1, model.draws(), comm, layout, group_of(map.name));
    describe_map(pending.contents, pending.sites, layout);
  }
  if (maps.empty() || maps[0].map.name != "f") {
    for (const Axis& axis : model.domain.axes()) layout.add_axis(axis);
  }
  return maps;
}

void add_number(const std::string& name, const std::string& long_name, const std::string& units,
                double value, Layout& layout) {
  Attributes attributes{{"long_name", long_name}};
  if (!units.empty()) attributes.emplace_back("units", units);
  layout.variables.push_back({name, {}, attributes, {value}});
}

void add_priors(const Settings& settings, const FittedModel& model, Layout& layout) {
  for (std::size_t k = 0; k < model.fields.size(); ++k) {
    const Field& field = model.fields[k];
    for (const PriorValue& each :
         values_of(field.prior, k, field.domain, units_in(model.units, field.name))) {
      const char* note =
          is_linked(settings, each.number) ? ", at the medians of its parameters" : "";
      add_number(group_of(field.name) + each.name, each.long_name + note, each.units, each.value,
                 layout);
    }
    add_varying_prior(field, group_of(field.name), units_in(model.units, field.name), layout);
  }
}

// Every draw, whatever `output.draws` is: they take little room.
void add_parameters(const FittedModel& model, Layout& layout) {
  if (model.parameters.empty()) return;
  layout.dimensions.push_back({"parameters/draw", model.draws()});
  for (const StoredParameter& parameter : model.parameters) {
    layout.variables.push_back({"parameters/" + parameter.name,
                                {"parameters/draw"},
                                {{"long_name", "posterior draws of " + parameter.name}},
                                parameter.draws});
  }
}

void add_evidence_and_noise(const Inference& inference, Layout& layout) {
  add_number("log_evidence", "logarithm of the evidence", "1", inference.log_evidence, layout);
  add_number("log_evidence_se", "standard error of log_evidence", "1", inference.log_evidence_se,
             layout);

  // A dimension of length 0 is an unlimited one to netCDF, and cdo would take it for time.
  if (inference.noise_scales.empty()) return;
  Vector numbers(inference.noise_scales.size());
  std::iota(numbers.begin(), numbers.end(), 0.0);
  layout.dimensions.push_back({"condition", numbers.size()});
  layout.variables.push_back({"condition",
                              {"condition"},
                              {{"long_name", "place of the condition in the problem"}},
                              numbers,
                              StoredType::int32});
  layout.variables.push_back(
      {"noise_scale",
       {"condition"},
       {{"long_name", "multiplier of the condition's noise"}, {"units", "1"}},
       inference.noise_scales});
}

Record counts_record(const RowCounts& counts) {
  Record record;
  for (const auto& [name, count] : {std::pair{"files", counts.files},
                                    {"rows_read", counts.read},
                                    {"rows_kept", counts.kept},
                                    {"rows_outside", counts.outside},
                                    {"rows_filtered", counts.filtered},
                                    {"rows_missing", counts.missing},
                                    {"rows_unfit", counts.unfit}}) {
    record.set(name, static_cast<double>(count));
  }
  return record;
}

Record offset_record(const OffsetSpec& spec, const Offset& offset,
                     const OffsetPosterior& posterior) {
  Record record;
  for (std::size_t i = 0; i < offset.by.size(); ++i) {
    record.set(fmt::format("by_{}", i), offset.by[i]);
  }
  record.set("sd", posterior.sd);
  record.set("keys", offset.keys);
  record.set("draws", posterior.coefficients);
  if (spec.times) record.set("times", spec.times->text());
  if (!spec.along) return record;
  record.set("along", spec.along->text());
  record.set("lengthscale", posterior.lengthscale);
  record.set("width", static_cast<double>(posterior.basis.width));
  record.set("length", posterior.basis.length);
  record.set("starts", posterior.basis.starts);
  return record;
}

Record conditions_record(const Problem& problem, const Setup& setup, const Inference& inference) {
  Record all;
  for (std::size_t c = 0; c < setup.conditions.items.size(); ++c) {
    const Condition& condition = setup.conditions.items[c];
    Record record = counts_record(setup.counts[c]);
    record.set("name", condition.name);
    record.set("kind", problem.conditions[c].kind);
    // Where parameters multiply the noise, its expression says so.
    const bool linked = is_linked(setup.settings, {Number::Kind::noise, c});
    record.set("noise_scale", linked ? 1 : inference.noise_scales[c]);
    for (std::size_t k = 0; k < condition.offsets.size(); ++k) {
      const OffsetPosterior& posterior = inference.offsets[c][k];
      Record own = offset_record(problem.conditions[c].offsets[k], condition.offsets[k], posterior);
      if (posterior.sd != condition.offsets[k].sd &&
          !is_linked(setup.settings, {Number::Kind::offset_sd, c, k})) {
        own.set("learned", 1.0);
      }
      if (!is_lone_field(setup.scope)) own.set("first", static_cast<double>(posterior.first));
      record.set(fmt::format("offset_{}", k), own);
    }
    all.set(fmt::format("condition_{}", c), record);
  }
  return all;
}

// Version 1 can hold only one stationary field, offsets that are constants, and no kernel basis or
// sheets.
int version_needed(const Problem& problem, const Setup& setup, const Inference& inference) {
  if (inference.shelf && !inference.shelf->contents().empty()) return 2;
  const Prior& first = setup.settings.fields[0].prior;
  if (first.sd_factor || first.lengthscale_factor) return 2;
  const auto varies = [](const OffsetSpec& offset) { return offset.times || offset.along; };
  for (const ConditionSpec& condition : problem.conditions) {
    if (std::ranges::any_of(condition.offsets, varies)) return 2;
  }
  if (setup.settings.fields[0].basis.kind == BasisKind::kernel) return 2;
  return is_lone_field(setup.scope) ? 1 : 2;
}

Record timings_record(const Communicator& comm, const Reporter& reporter) {
  Record record;
  for (const auto& [phase, seconds] : reporter.timings()) record.set("seconds/" + phase, seconds);
  record.set("ranks", static_cast<double>(comm.size()));
  record.set("collective_calls", static_cast<double>(traffic().calls));
  record.set("collective_bytes", static_cast<double>(traffic().bytes));
  record.set("collective_seconds", traffic().seconds);
  const SparseWork& work = sparse_work();
  if (work.factoring.calls == 0) return record;
  for (const auto& [name, part] : {std::pair{"factor", work.factoring}, {"solve", work.solving}}) {
    record.set(fmt::format("sparse/{}_calls", name), part.calls);
    record.set(fmt::format("sparse/{}_flops", name), part.flops);
    record.set(fmt::format("sparse/{}_seconds", name), part.seconds);
  }
  record.set("sparse/analysis_seconds", work.analysing.seconds);
  record.set("sparse/largest_unknowns", work.largest.unknowns);
  record.set("sparse/largest_matrix_entries", work.largest.matrix_entries);
  record.set("sparse/largest_entries", work.largest.entries);
  record.set("sparse/largest_flops", work.largest.flops);
  return record;
}

// This rank's part of a variable over the shots.
using ShotColumns = std::vector<std::pair<std::string, Vector>>;

void add_sea_state(const SeaStateOutput& state, const Setup& setup, const Communicator& comm,
                   Layout& layout, ShotColumns& columns) {
  if (state.variables.empty()) return;
  const Matrix& points = setup.conditions.items[state.condition].points;
  const std::size_t shots = setup.conditions.replicated && !comm.root() ? 0 : points.rows();
  const std::string group = fmt::format("sea_state/condition_{}/", state.condition);
  layout.dimensions.push_back({group + "shot", comm.total(shots)});
  std::string coordinates;
  for (std::size_t a = 0; a < points.cols(); ++a) {
    const std::string& name = setup.settings.domain.axes()[a].name;
    coordinates += (a == 0 ? "" : " ") + name;
    layout.variables.push_back({group + name, {group + "shot"}, coordinate_attributes(name)});
    Vector& column = columns.emplace_back(group + name, shots).second;
    for (std::size_t i = 0; i < shots; ++i) column[i] = points(i, a);
  }
  for (const ShotVariable& variable : state.variables) {
    Attributes attributes{{"long_name", variable.long_name}, {"coordinates", coordinates}};
    if (!variable.units.empty()) attributes.emplace_back("units", variable.units);
    layout.variables.push_back({group + variable.name, {group + "shot"}, attributes});
    columns.emplace_back(group + variable.name, shots == 0 ? Vector() : variable.values);
  }
}

}  // namespace

Attributes provenance(bool converged, const std::string& doubts, const std::string& problem) {
  Attributes attributes{{"converged", converged ? 1 : 0}, {"problem", problem}};
  if (!doubts.empty()) attributes.emplace_back("doubts", doubts);
  return attributes;
}

void require_storable(const Problem& problem, const Setup& setup) {
  const Settings& settings = setup.settings;
  std::string taken =
      " mean sd draws draw point quantiles probability exceedance threshold variance variance_map "
      "prior_mean"
      " noise_scale condition log_evidence log_evidence_se weights basis domain prior grids"
      " conditions sea_state learning diagnostics timings data origin sheets ";
  if (setup.scope.declared().size() > 1 || !is_lone_field(setup.scope)) {
    taken += "fields parameters model ";
  }
  for (const FieldSettings& field : settings.fields) {
    for (const PriorValue& each : values_of(field.prior, 0, field.domain)) taken += each.name + " ";
  }
  constexpr std::string_view clash =
      "{}: results use the name '{}' for something else; rename that {}";
  for (const Axis& axis : settings.domain.axes()) {
    if (taken.find(" " + axis.name + " ") != std::string::npos ||
        axis.name.starts_with("lengthscale")) {
      throw InputError(fmt::format(clash, problem.domain.where, axis.name, "axis"));
    }
  }
  for (const ParameterSpec& each : problem.parameters) {
    if (each.name == "draw") throw InputError(fmt::format(clash, each.where, "draw", "parameter"));
  }
  if (const auto f = setup.scope.find_definition("f"); f && maps_f(setup)) {
    inputs_of(setup.scope.resolve(setup.scope.vocabulary().definitions[*f].value), settings.fields,
              settings.parameters);
  }
}

RunLabels labels_of(const Problem& problem, const Setup& setup, const Inference& inference) {
  const bool echoes = std::ranges::any_of(problem.conditions, [&](const ConditionSpec& spec) {
    const auto of = spec.settings.find("of");
    return spec.kind == "altimeter" && (of == spec.settings.end() || of->second.text() == "f");
  });
  UnitsByName units = setup.units_of;
  if (echoes) units.insert_or_assign("f", std::string("m"));
  return {parameters_of(setup.settings, inference), std::move(units), echoes ? "sea level" : "f"};
}

void write_result(const std::string& path, const Problem& problem, const Setup& setup,
                  const Inference& inference, const Communicator& comm, Reporter& reporter) {
  const RunLabels labels = labels_of(problem, setup, inference);
  const FittedModel model = labels.fitted(setup, inference);
  const std::string doubts = fmt::format("{}", fmt::join(inference.doubts, "\n"));
  Layout layout{.content = "result",
                .attributes = provenance(inference.converged, doubts, problem.text),
                .version = version_needed(problem, setup, inference)};
  layout.attributes.emplace_back("title", is_lone_field(setup.scope)
                                              ? "Posterior draws of a Gaussian-process field"
                                              : "Posterior draws of a Gaussian-process model");
  const std::vector<PendingMap> maps = add_maps(problem, setup, model, comm, reporter, layout);
  add_priors(setup.settings, model, layout);
  add_evidence_and_noise(inference, layout);
  add_parameters(model, layout);
  add_chains(inference.chains, model, layout);
  ShotColumns shot_columns;
  for (const auto& state : setup.sea_states)
    add_sea_state(state, setup, comm, layout, shot_columns);

  Record& records = layout.records;
  if (comm.root()) records = store_model(model, setup.means, layout.version > 1);
  records.set("data", sample_data(problem, setup, comm));
  records.set("conditions", conditions_record(problem, setup, inference));
  records.set("learning", inference.history);
  records.set("diagnostics", inference.diagnostics);
  records.set("timings", timings_record(comm, reporter));
  records.set("origin/problem", problem.text);
  records.set("origin/path", path_from(path, problem.path));
  records.set("origin/fingerprint", std::to_string(setup.fingerprint));
  records.set("origin/quantity", model.long_name);
  records.set("origin/units", units_in(model.units, "f"));
  records.set("origin/converged", inference.converged ? 1.0 : 0.0);
  if (!doubts.empty()) records.set("origin/doubts", doubts);
  if (inference.shelf) describe_sheets(*inference.shelf, layout);

  if (model.fields.size() == 1) prepare_map(model.fields[0], comm);
  NetcdfWriter writer(comm, path, layout);
  for (const PendingMap& map : maps) {
    const auto decode = [&](const Slab& slab, const auto& advanced) {
      return map.quantity.decode(map.contents, map.on_all_axes(slab.points, model.domain), {},
                                 advanced);
    };
    write_map(writer, map.contents, map.sites, decode, comm, reporter);
  }
  for (const auto& [name, values] : shot_columns) writer.write_joined(name, values);
  if (inference.shelf) write_sheets(writer, *inference.shelf, comm, reporter);
  writer.commit();
}

}  // namespace featureflow
