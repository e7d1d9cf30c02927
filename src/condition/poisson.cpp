#include <algorithm>

#include "condition/likelihoods.hpp"
#include "condition/linear_rows.hpp"
#include "numerics/vector_math.hpp"

namespace featureflow {
namespace {

class Poisson : public Likelihood {
 public:
  /// Its log-likelihood is count f - exposure exp(f) + constant.
  struct Row {
    double count, exposure, constant;
  };
  explicit Poisson(std::vector<Row> rows) : rows_(std::move(rows)) {}

  Traits traits() const override { return {.unimodal = true}; }
  bool log_concave() const override { return true; }

  void evaluate(const Batch& batch) const override {
    for (const RowBlock block : blocks_of(batch)) {
      const std::size_t size = block.count * batch.values.cols();
      vector_exp({&batch.values(block.first, 0), size}, {&batch.slopes(block.first, 0), size});
      for (std::size_t i = 0; i < block.count; ++i) finish(batch, block.first + i);
    }
  }

 private:
  /// The row's slopes hold exp(f).
  void finish(const Batch& batch, std::size_t i) const {
    const Row row = rows_[batch.rows[i]];
    const auto f = batch.values.row(i);
    const auto rates = batch.slopes.row(i);
    if (!batch.curvature.empty()) {
      batch.curvature(i, 0) =
          finite_mean(rates.size(), [&](std::size_t j) { return row.exposure * rates[j]; });
    }
    for (std::size_t j = 0; j < batch.log_likelihood.size(); ++j) {
      batch.log_likelihood[j] += row.count * f[j] - row.exposure * rates[j] + row.constant;
    }
    for (double& rate : rates) rate = row.count - row.exposure * rate;
  }

  std::vector<Row> rows_;
};

class Events final : public Poisson, public LinearRows {
 public:
  Events(std::vector<Row> rows, std::size_t leading)
      : Poisson(std::move(rows)), leading_(leading) {}
  std::size_t linear_rows() const override { return leading_; }

 private:
  std::size_t leading_;
};

}  // namespace

SharedLikelihood poisson_likelihood(const Vector& counts, const Vector& exposures) {
  std::vector<Poisson::Row> rows;
  rows.reserve(counts.size());
  for (std::size_t i = 0; i < counts.size(); ++i) {
    rows.push_back(
        {counts[i], exposures[i], counts[i] * std::log(exposures[i]) - std::lgamma(counts[i] + 1)});
  }
  return std::make_shared<Poisson>(std::move(rows));
}

SharedLikelihood events_likelihood(const Vector& weights) {
  std::vector<Poisson::Row> rows;
  rows.reserve(weights.size());
  for (const double weight : weights) rows.push_back({weight == 0 ? 1.0 : 0.0, weight, 0});
  const auto first_point = std::ranges::find_if(weights, [](double weight) { return weight != 0; });
  return std::make_shared<Events>(std::move(rows), first_point - weights.begin());
}

}  // namespace featureflow
