#include "condition/formula.hpp"

#include <algorithm>

namespace featureflow {

std::vector<Expression> Formula::gradient() const {
  std::vector<std::string> names;
  for (const FieldTerm& term : expression.field_terms()) names.push_back(term.name());
  return Expression::derivatives(std::vector(names.size(), expression), names);
}

LinearForm linear_form(const Formula& formula) {
  std::vector<Expression> outputs = formula.gradient();
  LinearForm form{Vector(formula.rows), Matrix(formula.rows, outputs.size())};
  if (formula.rows == 0) return form;
  std::vector<View> views;
  views.reserve(outputs.size() + 1);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    views.push_back(form.weights.view().col_range(k, 1));
  }
  outputs.push_back(formula.expression);
  views.emplace_back(form.constant.data(), formula.rows, 1);

  const Tape tape(outputs, {});
  const Vector no_field{0};
  std::vector<std::span<const double>> columns;
  for (const std::string& name : tape.names()) {
    const auto found = formula.columns.find(name);
    columns.emplace_back(found != formula.columns.end() ? found->second : no_field);
  }
  tape.evaluate(columns, {}, {}, views);
  return form;
}

std::vector<RowBlock> blocks_of(const Batch& batch) {
  constexpr std::size_t elements = 1024;
  std::vector<RowBlock> blocks;
  if (batch.values.empty()) return blocks;
  const std::size_t step = std::max<std::size_t>(elements / batch.values.cols(), 1);
  for (std::size_t first = 0; first < batch.rows.size(); first += step) {
    blocks.push_back({first, std::min(step, batch.rows.size() - first)});
  }
  return blocks;
}

BatchTape::BatchTape(const Formula& formula, const std::vector<Expression>& outputs)
    : tape_(outputs, formula.expression.field_terms()), terms_(formula.probes.size()) {
  for (const std::string& name : tape_.names()) columns_.emplace_back(formula.columns.at(name));
}

void BatchTape::evaluate(const Batch& batch, RowBlock block, std::span<const View> outputs) const {
  std::vector<ConstView> terms(terms_);
  for (std::size_t k = 0; k < terms_; ++k) terms[k] = block.of(batch.values, batch, k);
  tape_.evaluate(columns_, batch.rows.subspan(block.first, block.count), terms, outputs);
}

}  // namespace featureflow
