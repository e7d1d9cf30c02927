#include "setup/conditions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "data/fingerprint.hpp"
#include "data/offsets.hpp"
#include "io/memory_files.hpp"
#include "io/units.hpp"
#include "problem/condition_builder.hpp"
#include "problem/kinds.hpp"
#include "setup/condition_scope.hpp"
#include "setup/factor_checks.hpp"
#include "setup/links.hpp"
#include "setup/trends.hpp"

namespace featureflow {
namespace {

ModelContext context_of(const Setup& setup) {
  const Settings& settings = setup.settings;
  ModelContext model{settings.domain, setup.grids, settings.fields, settings.parameters,
                     setup.means};
  for (const FieldSettings& field : settings.fields) {
    const auto learns = [&](const std::string& name) {
      return name == "lengthscale" || name == field.name + ".lengthscale";
    };
    model.scales_vary.push_back(std::ranges::any_of(settings.learning.parameters, learns));
  }
  for (const Link& link : settings.links) {
    const Number number = link.number;
    if (number.of_field() && number.kind != Number::Kind::variance) {
      model.scales_vary[number.owner] = true;
    }
  }
  return model;
}

/// Reads every condition's rows, split over the ranks, and only then makes the conditions: whether
/// to replicate depends on how many rows all of them keep.
class Loader {
 public:
  Loader(const Problem& problem, Setup& setup, const Communicator& comm)
      : specs_(problem.conditions), setup_(setup), model_(context_of(setup)), comm_(comm) {
    setup_.conditions.items.resize(specs_.size());
  }

  void run(Reporter& reporter) {
    // A mistake in the last condition should not wait for the first one's files.
    for (const ConditionSpec& spec : specs_) {
      statements_.emplace_back(spec, condition_scope(spec, setup_.scope, comm_), model_);
    }
    std::size_t total = 0;
    for (std::size_t c = 0; c < specs_.size(); ++c) {
      const KindRows& rows = rows_.emplace_back(read(c, comm_, reporter));
      setup_.fingerprint = combine(setup_.fingerprint, rows.fingerprint);
      const RowCounts& counts = setup_.counts.emplace_back(rows.rows.counts);
      reporter.info(label(c) + ": " + counts.describe());
      if (!counts.warning().empty()) reporter.warn(label(c) + ": " + counts.warning());
      for (const std::string& line : counts.absent_words) reporter.warn(label(c) + ": " + line);
      for (const std::string& doubt : rows.doubts) {
        if (std::ranges::count(setup_.doubts, doubt) == 0) setup_.doubts.push_back(doubt);
      }
      total += comm_.total(rows.rows.table.rows());
    }
    settle_units(reporter);
    setup_.conditions.replicated = total <= Conditions::replication_limit || long_chains(total);
    for (std::size_t c = 0; c < specs_.size(); ++c) {
      if (tied_to_rank(c)) setup_.conditions.replicated = false;
    }
    for (std::size_t c = 0; c < specs_.size(); ++c) make_condition(c, std::move(rows_[c]));
  }

 private:
  std::string label(std::size_t c) const { return "condition '" + specs_[c].name + "'"; }

  KindRows read(std::size_t c, const Communicator& comm, Reporter& reporter) const {
    return kind_of(specs_[c]).read({statements_[c], model_, comm, reporter});
  }

  /// Whether a condition's `of` is this field or definition, or in a model of more than one unknown
  /// a sum of it and other things.
  bool measures(std::size_t c, const std::string& name) const {
    const auto of = specs_[c].settings.find("of");
    if (of == specs_[c].settings.end()) return false;
    if (of->second.text() == name) return true;
    return model_.fields.size() + model_.parameters.size() > 1 &&
           (of->second.derivative(name).constant() == 1.0 ||
            statements_[c].spec.settings.at("of").derivative(name).constant() == 1.0);
  }

  std::string units_of(const std::string& name, Reporter& reporter) const {
    std::string units;
    for (std::size_t c = 0, first = 0; c < specs_.size(); ++c) {
      const std::string& own = rows_[c].units;
      if (own.empty() || own == units || !measures(c, name)) continue;
      if (units.empty()) {
        units = own;
        first = c;
      } else if (std::abs(convert_units(1, own, units).value_or(0) - 1) > 1e-6) {
        reporter.warn(fmt::format(
            "{} is in '{}', but {} is in '{}'; nothing converts them, so scale one in its `value`",
            label(first), units, label(c), own));
        return {};
      }
    }
    return units;
  }

  void settle_units(Reporter& reporter) {
    for (const std::string& name : setup_.scope.declared()) {
      if (setup_.scope.find_parameter(name)) continue;
      const std::string units = units_of(name, reporter);
      if (!units.empty()) setup_.units_of[name] = units;
    }
    if (setup_.units_of.contains("f")) setup_.units = setup_.units_of.at("f");
    // The ocean products depend on the units, which are known only once the data are read.
    for (std::size_t c = 0; c < specs_.size(); ++c) {
      OceanOptions ocean = statements_[c].scope.ocean();
      ocean.units = units_under_derivatives(statements_[c]);
      if (ocean.units.empty()) continue;
      ocean.metres = convert_units(1, ocean.units, "m");
      statements_[c] = Statement(specs_[c], statements_[c].scope.with_ocean(ocean), model_);
    }
  }

  /// The units of the first field with units whose derivative a condition takes.
  std::string units_under_derivatives(const Statement& statement) const {
    for (const auto& setting : statement.spec.settings) {
      for (const FieldTerm& term : setting.second.field_terms()) {
        const auto found = setup_.units_of.find(term.field);
        if (found != setup_.units_of.end() && term.name() != term.field) return found->second;
      }
    }
    return {};
  }

  /// Whether sampling will take far longer than the work that is done once for each row. Ranks then
  /// do better to divide the chains: scattered rows on different ranks would share most of their
  /// decoder's nodes.
  bool long_chains(std::size_t rows) const {
    constexpr std::size_t least_draws = 1000, rows_a_draw = 25, most_rows = 100'000;
    constexpr std::size_t most_ranks = 8;  // which leaves each 16 chains, enough for fast products
    const SamplerOptions& sampler = setup_.settings.sampler;
    const auto sampled = [](const ConditionSpec& spec) { return spec.kind != "gaussian"; };
    return std::ranges::any_of(specs_, sampled) && sampler.draws >= least_draws &&
           rows <= std::min(most_rows, rows_a_draw * sampler.draws) && comm_.size() <= most_ranks;
  }

  /// Whether only the rank that has these rows in its memory can make their likelihood.
  bool tied_to_rank(std::size_t c) const {
    const std::vector<std::string>& data = specs_[c].rows.data;
    return comm_.size() > 1 && !data.empty() && in_memory(data[0]) &&
           (rows_[c].likelihood || rows_[c].rows.table.has(row_number_column));
  }

  void give_all_rows(std::size_t c, KindRows& rows) const {
    if (comm_.size() == 1) return;
    if (!rows.likelihood) return replicate(rows.rows, comm_);
    Reporter silent;
    comm_.agree([&] { rows = read(c, Communicator::self(), silent); });
  }

  void make_condition(std::size_t c, KindRows rows) {
    const Statement& statement = statements_[c];
    const bool replicated = setup_.conditions.replicated;
    if (replicated) give_all_rows(c, rows);
    const Communicator holders = replicated ? Communicator::self() : comm_;
    Table& table = rows.rows.table;
    const std::size_t total = holders.total(table.rows());

    Condition& condition = setup_.conditions.items[c];
    condition.name = specs_[c].name;
    condition.offsets = group_offsets(statement.spec, table, holders);
    condition.points = std::move(rows.rows.points);
    comm_.agree([&] {
      ConditionBuilder builder(statement, model_, rows, total, c, condition);
      kind_of(specs_[c]).make(builder);
      for (const auto& [link, typed] : builder.links()) {
        const std::string warning = check_range(link, typed, model_.parameters);
        if (!warning.empty()) setup_.warnings.push_back(warning);
        setup_.settings.links.push_back(link);
      }
      require_trends(c);
      require_factors_at_rows(setup_.settings.fields, condition, label(c));
    });
    condition.origin = [origins = std::make_shared<const Origins>(std::move(table.origins))](
                           std::size_t row) { return (*origins)(row); };
    if (!rows.sea_state.empty()) setup_.sea_states.push_back({c, std::move(rows.sea_state)});
  }

  void require_trends(std::size_t c) const {
    const Condition& condition = setup_.conditions.items[c];
    for (const Outputs::Summand& summand : condition.seen().summands) {
      const Input& input = summand.input;
      if (input.kind != Input::Kind::field || !model_.fields[input.index].prior.trend) continue;
      const FieldSettings& field = model_.fields[input.index];
      require_trend(model_.means[input.index], field, project(condition.points, field.axes),
                    input.probe, "a row of " + label(c));
    }
  }

  const std::vector<ConditionSpec>& specs_;
  Setup& setup_;
  ModelContext model_;
  Communicator comm_;
  std::vector<Statement> statements_;
  std::vector<KindRows> rows_;
};

}  // namespace

void load_conditions(const Problem& problem, Setup& setup, const Communicator& comm,
                     Reporter& reporter) {
  Loader(problem, setup, comm).run(reporter);
}

}  // namespace featureflow
