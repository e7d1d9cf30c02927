#pragma once

#include <cstddef>

namespace featureflow {

/// A likelihood of one probe whose first rows each add just their value to the log-likelihood, as
/// the events of a point process do. Their sum is linear in the coefficients, so it is formed once.
class LinearRows {
 public:
  virtual ~LinearRows() = default;
  virtual std::size_t linear_rows() const = 0;
};

}  // namespace featureflow
