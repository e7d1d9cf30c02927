#include "sampling/state_moments.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "parallel/spread.hpp"

namespace featureflow {
namespace {

// Forming a a^T loses digits where a row is nearly a combination of the others. This share of each
// row's square must be its own, which leaves about ten.
constexpr double least_pivot = 1e-6;

// The Cholesky factor of a a^T by way of that product, which is several times faster than
// `lower_factor`; absent if it would be inaccurate.
std::optional<Matrix> factor_of_product(const Communicator& comm, const Matrix& a) {
  Matrix product = spread_outer(comm, a);
  if (!spread_cholesky(comm, product)) return std::nullopt;
  for (std::size_t i = 0; i < a.rows(); ++i) {
    if (product(i, i) * product(i, i) < least_pivot * dot(a.row(i), a.row(i))) return std::nullopt;
    std::ranges::fill(product.row(i).subspan(i + 1), 0);
  }
  return product;
}

// A root of the covariance of centred columns, with no more columns than it needs.
Matrix narrow_root(const Communicator& comm, Matrix centred) {
  const double factor = 1 / std::sqrt(static_cast<double>(centred.cols() - 1));
  for (double& value : centred.flat()) value *= factor;
  if (centred.cols() <= centred.rows()) return centred;
  std::optional<Matrix> root = factor_of_product(comm, centred);
  return root ? std::move(*root) : lower_factor(std::move(centred));
}

}  // namespace

Moments moments_of_states(const Communicator& comm, Matrix coefficients) {
  const Matrix mean = mean_column(coefficients);
  add_to_columns(mean, coefficients, -1);
  return {.source = Moments::Source::states,
          .mean = {mean.flat().begin(), mean.flat().end()},
          .root = narrow_root(comm, std::move(coefficients))};
}

}  // namespace featureflow
