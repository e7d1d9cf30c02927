#include "problem/condition_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "condition/composed.hpp"
#include "condition/normal_form.hpp"
#include "condition/probes.hpp"
#include "problem/kinds.hpp"

namespace featureflow {
namespace {

using Columns = std::map<std::string, Vector>;

Columns columns_of(const std::vector<Expression>& expressions, const Table& table) {
  Columns columns;
  for (const Expression& expression : expressions) {
    for (const std::string& name : expression.names())
      columns.try_emplace(name, table.column(name));
  }
  return columns;
}

Formula formula_of(const Expression& expression, const Table& table) {
  return {expression, std::vector<Probe>(expression.field_terms().size()), table.rows(),
          columns_of({expression}, table)};
}

std::vector<Probe> probes_in(const std::vector<Input>& inputs) {
  std::vector<Probe> probes(inputs.size());
  std::ranges::transform(inputs, probes.begin(), &Input::probe);
  return probes;
}

void limit_outputs(std::size_t count, const Expression& culprit) {
  if (count <= ConditionSpec::max_nonlinear_terms) return;
  culprit.fail(fmt::format(
      "it uses more than the limit of {} different fields, derivatives and parameters; only an "
      "`of` that is linear in them may have more",
      ConditionSpec::max_nonlinear_terms));
}

}  // namespace

ConditionBuilder::ConditionBuilder(const Statement& statement, const ModelContext& model,
                                   const KindRows& read, std::size_t total_rows, std::size_t index,
                                   Condition& condition)
    : statement_(statement),
      model_(model),
      read_(read),
      total_rows_(total_rows),
      index_(index),
      condition_(condition) {
  complete_offsets();
}

Expression ConditionBuilder::operator[](const std::string& key) const {
  const Expression& expression = spec().settings.at(key);
  if (is_known(expression)) values(key);
  return expression;
}

Vector ConditionBuilder::values(const std::string& key) const {
  const Expression& expression = spec().settings.at(key);
  Vector found = values(expression, kind_of(spec()).key(key).bound);
  for (std::size_t i = 0; key == "value" && i < found.size(); ++i) {
    constexpr double netcdf_fill = 9.9e36;
    if (std::abs(found[i]) <= netcdf_fill) continue;
    expression.fail(fmt::format(
        "it is {:g} at {}, which looks like a fill value; 'missing' or 'where' can leave such "
        "rows out",
        found[i], table().origins(i)));
  }
  return found;
}

Vector ConditionBuilder::values(const Expression& known, Bound bound) const {
  Vector found = evaluate_rows(known, table());
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (satisfies(found[i], bound)) continue;
    known.fail(fmt::format(
        "expected {}, but it is {} at {}; 'where' can leave such rows out", describe(bound),
        std::isnan(found[i]) ? "undefined" : fmt::format("{}", found[i]), table().origins(i)));
  }
  return found;
}

std::pair<Expression, Vector> ConditionBuilder::measurement() const {
  const Expression &of = spec().settings.at("of"), &value = spec().settings.at("value");
  if (is_known(value)) return {of, values("value")};
  return {of - value, Vector(table().rows())};
}

Expression ConditionBuilder::linked_noise() {
  const Expression& noise = spec().settings.at("noise");
  const Expression::Factors parts = scope().split_parameters(noise);
  // If neither `of` nor `value` has an unknown, the noise must stay an input of the likelihood.
  const bool measures =
      !is_known(spec().settings.at("of")) || !is_known(spec().settings.at("value"));
  if (is_known(noise) || !is_known(parts.rest) || !measures) return noise;
  link(parts.factor, Number::Kind::noise);
  return parts.rest;
}

double ConditionBuilder::link(const Expression& positive, Number::Kind kind, std::size_t index) {
  if (const std::optional<double> constant = positive.constant()) {
    if (!satisfies(*constant, Bound::positive))
      positive.fail("expected " + describe(Bound::positive));
    return *constant;
  }
  links_.push_back(
      {{{kind, index_, index}, scope().parameters_in(positive), scope().evaluator(positive)},
       positive});
  Vector medians;
  for (const Parameter& parameter : model_.parameters) medians.push_back(parameter.prior.value(0));
  return links_.back().link.value(medians);
}

void ConditionBuilder::complete_offsets() {
  for (std::size_t k = 0; k < condition_.offsets.size(); ++k) {
    const OffsetSpec& given = spec().offsets[k];
    Offset& offset = condition_.offsets[k];
    offset.sd = link(given.sd, Number::Kind::offset_sd, k);
    if (given.times) offset.times = values(*given.times, Bound::finite);
    if (!given.along) continue;
    offset.along = values(*given.along, Bound::finite);
    offset.lengthscale = link(given.lengthscale, Number::Kind::offset_lengthscale, k);
  }
}

std::vector<Input> ConditionBuilder::inputs(const Expression& expression) const {
  return inputs_of(expression, model_.fields, model_.parameters);
}

bool ConditionBuilder::is_gaussian(const Expression& expression) const {
  return expression.linear_in_field() &&
         std::ranges::all_of(scope().parameters_in(expression), [&](std::size_t parameter) {
           return model_.parameters[parameter].prior.is_normal();
         });
}

std::optional<Expression> ConditionBuilder::of_f_alone(const Expression& expression) const {
  const FieldSettings& first = model_.fields.front();
  if (first.name != "f" || first.domain.dimensions() != model_.domain.dimensions()) return {};
  Expression bare =
      spec().offsets.empty() ? expression : expression.substitute(offsets_name, Expression(0.0));
  const auto of_f = [](const FieldTerm& term) { return term.field == "f"; };
  if (is_known(bare) || !std::ranges::all_of(bare.field_terms(), of_f)) return {};
  return bare;
}

bool ConditionBuilder::is_f(const Expression& expression) const {
  const std::optional<Expression> bare = of_f_alone(expression);
  const std::vector plain_f{FieldTerm{}};
  return bare && bare->field_terms() == plain_f && bare->names().empty() &&
         bare->linear_in_field() && bare->derivative("f").constant() == 1.0 &&
         bare->substitute("f", Expression(0.0)).constant() == 0.0;
}

LinearForm ConditionBuilder::finite_form(const Expression& linear, const Table& table) const {
  LinearForm form = linear_form(formula_of(linear, table));
  for (std::size_t i = 0; i < table.rows(); ++i) {
    // A weight that is not finite spoils the constant too, as 0 times it is NaN.
    if (!std::isfinite(form.constant[i])) linear.fail("it is not finite at " + table.origins(i));
  }
  return form;
}

void ConditionBuilder::add_output(const Expression& linear, const Table& table,
                                  Outputs& outputs) const {
  LinearForm form = finite_form(linear, table);
  const std::vector<FieldTerm> terms = linear.field_terms();
  const std::vector<Input> used = inputs(linear);
  for (std::size_t k = 0; k < used.size(); ++k) {
    // Judged by the expression and not by the rows, so that all ranks agree.
    Vector weights(linear.derivative(terms[k].name()).constant() == 1.0 ? 0 : table.rows());
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = form.weights(i, k);
    outputs.summands.push_back({used[k], outputs.count, std::move(weights)});
  }
  outputs.constants.resize(++outputs.count);
  if (std::ranges::any_of(form.constant, [](double constant) { return constant != 0; })) {
    outputs.constants.back() = std::move(form.constant);
  }
}

// A linear predictor is one output, however many terms it has. Each term of any other is an output
// of its own, and the likelihood is composed with the function that computes the predictors from
// those outputs.
void ConditionBuilder::observe(SharedLikelihood likelihood,
                               const std::vector<Expression>& predictors) {
  if (predictors.size() == 1 && is_f(predictors[0])) {
    condition_.rows = std::move(likelihood);
    return;
  }
  Outputs outputs;
  std::vector<FieldTerm> terms;  // what the composed predictors call each output
  std::vector<Expression> composed;
  bool all_outputs = true;
  for (const Expression& predictor : predictors) {
    if (!is_known(predictor) && predictor.linear_in_field()) {
      terms.push_back({.field = fmt::format("`output {}`", outputs.count)});
      composed.push_back(Expression::of(terms.back()));
      add_output(predictor, table(), outputs);
      continue;
    }
    all_outputs = false;
    composed.push_back(predictor);
    for (const FieldTerm& term : predictor.field_terms()) {
      if (std::ranges::count(terms, term) > 0) continue;
      terms.push_back(term);
      add_output(Expression::of(term), table(), outputs);
    }
    limit_outputs(outputs.count, predictor);
  }
  condition_.outputs = std::move(outputs);
  condition_.rows = all_outputs ? std::move(likelihood)
                                : composed_likelihood(std::move(likelihood), composed, terms,
                                                      columns_of(composed, table()));
}

void ConditionBuilder::observe_exactly(const Expression& of, GaussianRows rows) {
  const std::optional<Expression> bare = of_f_alone(of);
  if (!bare) {
    add_output(of, table(), condition_.outputs.emplace());
  } else if (!is_f(of)) {
    LinearForm form = finite_form(*bare, table());
    for (std::size_t i = 0; i < rows.value.size(); ++i) rows.value[i] -= form.constant[i];
    rows.probes = probes_in(inputs(*bare));
    rows.weights = std::move(form.weights);
  }
  condition_.rows = std::move(rows);
}

void ConditionBuilder::observe_boxes(const Expression& of, const Table& at_points) {
  if (!is_f(of)) add_output(of, at_points, condition_.outputs.emplace());
}

Formula ConditionBuilder::expose(const Expression& expression) {
  const std::optional<Expression> bare = of_f_alone(expression);
  Formula formula = formula_of(bare.value_or(expression), table());
  limit_outputs(formula.probes.size(), expression);
  if (bare) {
    formula.probes = probes_in(inputs(*bare));
  } else {
    condition_.outputs = Outputs::of(inputs(expression));
  }
  return formula;
}

void ConditionBuilder::declare_normal(const Expression& residual, const Expression& noise,
                                      double constant, double weight) {
  const Expression both = residual + noise;
  condition_.normal = std::make_shared<const NormalForm>(
      NormalForm{residual, noise, both.field_terms(), inputs(both), columns_of({both}, table()),
                 constant, weight});
}

}  // namespace featureflow
