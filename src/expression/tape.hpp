#pragma once

#include <cstdint>

#include "expression/expression.hpp"

namespace featureflow {

/// Expressions compiled together, for rows x particles at a time. What they share is computed
/// once, and what does not depend on the field once a row.
class Tape {
 public:
  /// `terms` are the field terms in the order in which `evaluate` gets them. Any other is taken
  /// from a column, like a name.
  Tape(const std::vector<Expression>& outputs, const std::vector<FieldTerm>& terms);

  /// The names of the outputs, in the order in which `evaluate` gets them.
  const std::vector<std::string>& names() const;

  /// `columns` has the values of each name, or one value for all rows. Row i of `terms` and of
  /// `outputs`, all rows x particles, goes with element `rows[i]` of a column, or with element i if
  /// `rows` is empty.
  void evaluate(std::span<const std::span<const double>> columns,
                std::span<const std::uint32_t> rows, std::span<const ConstView> terms,
                std::span<const View> outputs) const;

 private:
  struct Program;
  std::shared_ptr<const Program> program_;
};

}  // namespace featureflow
