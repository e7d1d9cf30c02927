#pragma once

#include "expression/expression.hpp"
#include "job/rows.hpp"

namespace featureflow {

/// Adds the names that `expression` uses to `request`.
void request_names(const Expression& expression, RowRequest& request);

/// An expression free of `f` at each row of a table that has its names.
Vector evaluate_rows(const Expression& expression, const Table& table);

}  // namespace featureflow
