#include <algorithm>
#include <cmath>

#include "condition/function.hpp"
#include "condition/linear_rows.hpp"
#include "condition/term.hpp"
#include "numerics/blas.hpp"

namespace featureflow {
namespace {

const Likelihood& likelihood_of(const Condition& condition) {
  return *std::get<std::shared_ptr<const Likelihood>>(condition.rows);
}

// The sum of the values at a likelihood's `LinearRows`: constant + slope^T coefficients.
struct LinearSum {
  LinearSum(const Blocks& blocks, const Conditions& conditions, std::size_t index,
            std::size_t count)
      : rows(count), slope(count > 0 ? blocks.size : 0, 1) {
    constexpr std::size_t chunk = std::size_t{1} << 18;  // bounds the memory of a design
    for (std::size_t first = 0; first < rows; first += chunk) {
      const Observation some(blocks, conditions, index, {first, std::min(chunk, rows - first)}, 0);
      some.sweep(Matrix(blocks.size, 1), slope, [&](auto, View values, View slopes) {
        for (std::size_t i = 0; i < values.rows(); ++i) constant += values(i, 0);
        fill(slopes, 1);
      });
    }
  }

  void add_to(const Tally& tally, ConstView coefficients) const {
    if (rows == 0) return;
    add_to_columns(slope, tally.gradient);
    const std::span<double> sums = tally.log_likelihood;
    multiply(coefficients, Op::transposed, slope, Op::plain, {sums.data(), sums.size(), 1}, 1, 1);
    for (double& sum : sums) sum += constant;
  }

  std::size_t rows;
  Matrix slope;
  double constant = 0;
};

// Its rows are those that follow the linear ones, and it numbers them from there.
class PointwiseTerm final : public Term {
 public:
  PointwiseTerm(const Blocks& blocks, const Conditions& conditions, std::size_t index,
                std::size_t linear_rows)
      : Term(blocks, conditions, index, linear_rows),
        likelihood_(likelihood_of(conditions.items[index])),
        linear_(blocks, conditions, index, linear_rows) {}

  std::size_t rows() const override { return observation().points(); }
  Traits traits() const override { return likelihood_.traits(); }
  bool log_concave() const override { return likelihood_.log_concave(); }

  void evaluate(ConstView coefficients, Strictness strictness, const Tally& tally) const override {
    linear_.add_to(tally, coefficients);
    Vector weights;
    std::vector<std::uint32_t> numbers;
    const auto visit = [&](std::span<const std::uint32_t> rows, View values, View slopes) {
      weights.resize(rows.size() * tally.curvature.cols());
      const View curvature(weights.data(), rows.size(), tally.curvature.cols());
      likelihood_.evaluate({in_condition(rows, numbers), values, strictness.noise_scale,
                            tally.log_likelihood, slopes, curvature});
      for (std::size_t i = 0; i < rows.size() && !curvature.empty(); ++i) {
        std::ranges::transform(curvature.row(i), tally.curvature.row(rows[i]).begin(),
                               [](double weight) { return std::isfinite(weight) ? weight : 0; });
      }
      if (tally.slope_squares.empty()) return;
      const std::span<const double> all(slopes.data(), slopes.rows() * slopes.cols());
      tally.slope_squares[0] += dot(all, all);
    };
    if (!wants_batches(&likelihood_)) {
      observation().sweep(coefficients, tally.gradient, visit);
    } else {
      sweep_in_batches(coefficients, tally.gradient, visit);
    }
  }

  std::vector<Matrix> curvatures(ConstView coefficients, Strictness strictness) const override {
    const std::size_t probes = observation().probes();
    std::vector<Matrix> each(coefficients.cols(), Matrix(rows(), probes * probes));
    for (std::size_t j = 0; j < each.size(); ++j) {
      evaluate(coefficients.col_range(j, 1), strictness, {.curvature = each[j]});
    }
    return each;
  }

  std::vector<std::size_t> count_finite(ConstView coefficients) const override {
    const std::size_t probes = observation().probes(), particles = coefficients.cols();
    std::vector<std::size_t> counts(linear_.rows, particles);
    counts.resize(linear_.rows + rows());
    std::vector<std::uint32_t> numbers;
    Matrix one(probes, particles), slopes(probes, particles);
    const auto visit = [&](std::span<const std::uint32_t> own, View values, View) {
      const std::span<const std::uint32_t> rows = in_condition(own, numbers);
      for (std::size_t i = 0; i < rows.size(); ++i) {
        copy(ConstView(&values(i, 0), probes, particles, rows.size() * values.stride()), one);
        Vector sums(particles);
        likelihood_.evaluate({rows.subspan(i, 1), one, 1, sums, slopes, {}});
        const Vector squares = column_dots(slopes, slopes);
        for (std::size_t j = 0; j < particles; ++j) {
          counts[rows[i]] += std::isfinite(sums[j] + squares[j]) ? 1 : 0;
        }
      }
    };
    observation().sweep(coefficients, {}, visit);
    return counts;
  }

 private:
  // These rows as the likelihood numbers them.
  std::span<const std::uint32_t> in_condition(std::span<const std::uint32_t> rows,
                                              std::vector<std::uint32_t>& space) const {
    if (linear_.rows == 0) return rows;
    space.assign(rows.begin(), rows.end());
    for (std::uint32_t& row : space) row += static_cast<std::uint32_t>(linear_.rows);
    return space;
  }

  // The decoder's runs are short, and of many lengths. So all values are decoded first, and then
  // visited in long runs of one length, which also spares JAX a compilation for each.
  void sweep_in_batches(ConstView coefficients, View gradient,
                        const Decoder::Visitor& visit) const {
    const std::size_t particles = coefficients.cols();
    if (particles == 0) return;
    held_.resize(std::max(held_.size(), rows() * particles));
    const View all(held_.data(), rows(), particles);
    // They are held in the decoder's order, so that memory is read and written in sequence.
    std::vector<std::uint32_t> order, places(rows());
    order.reserve(rows());
    observation().sweep(coefficients, {}, [&](auto some, View values, View) {
      copy(values, all.row_range(order.size(), some.size()));
      for (const std::uint32_t row : some) {
        places[row] = static_cast<std::uint32_t>(order.size());
        order.push_back(row);
      }
    });
    const std::size_t length =
        std::max(BatchedLikelihood::batch_values / particles, least_batch_rows);
    Matrix slopes(std::min(length, rows()), particles);
    for (std::size_t first = 0; first < rows(); first += length) {
      const auto run = std::span(order).subspan(first, std::min(length, rows() - first));
      const View values = all.row_range(first, run.size()),
                 own = slopes.view().row_range(0, run.size());
      visit(run, values, own);
      copy(own, values);
    }
    if (gradient.empty()) return;
    observation().sweep({}, gradient, [&](auto some, View, View out) {
      for (std::size_t i = 0; i < some.size(); ++i)
        std::ranges::copy(all.row(places[some[i]]), &out(i, 0));
    });
  }

  static constexpr std::size_t least_batch_rows = 1024;

  mutable Vector held_;  // the values, and then the slopes, of `sweep_in_batches`
  const Likelihood& likelihood_;
  LinearSum linear_;
};

}  // namespace

std::unique_ptr<Term> pointwise_term(const Blocks& blocks, const Conditions& conditions,
                                     std::size_t index) {
  const auto* linear = dynamic_cast<const LinearRows*>(&likelihood_of(conditions.items[index]));
  return std::make_unique<PointwiseTerm>(blocks, conditions, index,
                                         linear != nullptr ? linear->linear_rows() : 0);
}

}  // namespace featureflow
