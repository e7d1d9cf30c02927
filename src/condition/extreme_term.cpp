#include <cmath>
#include <limits>
#include <numbers>

#include "condition/term.hpp"
#include "numerics/blas.hpp"

namespace featureflow {
namespace {

// Equation 57: Gaussian in each box's maximum or minimum. The slope falls on the extreme point.
class ExtremeTerm final : public Term {
 public:
  ExtremeTerm(const Binding& binding, const Condition& condition)
      : Term(binding, condition, std::array{Probe{}}),
        data_(std::get<ArealRows>(condition.rows)),
        sign_(data_.statistic == Statistic::max ? 1 : -1) {
    for (std::size_t box = 0; box < rows(); ++box) box_of_.resize(data_.starts[box + 1], box);
  }

  std::size_t rows() const override { return data_.value.size(); }
  Traits traits() const override { return {.has_noise = true}; }
  bool kinked() const override { return true; }

  void evaluate(ConstView coefficients, double noise_scale, const Tally& tally) const override {
    const std::size_t particles = coefficients.cols();
    const Extremes extremes = find_extremes(coefficients);
    Matrix slopes(rows(), particles);
    fill(tally.curvature, 0);
    for (std::size_t box = 0; box < rows(); ++box) {
      const double noise = noise_scale * data_.noise[box], weight = 1 / (noise * noise);
      const double constant = -std::log(noise * std::sqrt(2 * std::numbers::pi));
      for (std::size_t j = 0; j < particles; ++j) {
        const double residual = data_.value[box] - sign_ * extremes.signed_value(box, j);
        slopes(box, j) = weight * residual;
        if (!tally.log_likelihood.empty()) {
          tally.log_likelihood[j] += constant - weight * residual * residual / 2;
        }
        if (!tally.curvature.empty()) {
          tally.curvature(static_cast<std::size_t>(extremes.point(box, j)), 0) +=
              weight / static_cast<double>(particles);
        }
      }
    }
    if (!tally.slope_squares.empty()) tally.slope_squares[0] += dot(slopes.flat(), slopes.flat());
    if (tally.gradient.empty()) return;
    const auto place = [&](std::span<const std::uint32_t> points, View, View out) {
      for (std::size_t i = 0; i < points.size(); ++i) {
        const std::size_t box = box_of_[points[i]];
        const double point = points[i];
        for (std::size_t j = 0; j < particles; ++j) {
          out(i, j) = extremes.point(box, j) == point ? slopes(box, j) : 0;
        }
      }
    };
    observation().sweep({}, tally.gradient, place);
  }

 private:
  struct Extremes {
    Matrix signed_value, point;  // boxes x particles
  };

  Extremes find_extremes(ConstView coefficients) const {
    const std::size_t particles = coefficients.cols();
    Extremes best{Matrix(rows(), particles, -std::numeric_limits<double>::infinity()),
                  Matrix(rows(), particles)};
    const auto visit = [&](std::span<const std::uint32_t> points, View values, View) {
      for (std::size_t i = 0; i < points.size(); ++i) {
        const std::size_t box = box_of_[points[i]];
        for (std::size_t j = 0; j < particles; ++j) {
          if (sign_ * values(i, j) <= best.signed_value(box, j)) continue;
          best.signed_value(box, j) = sign_ * values(i, j);
          best.point(box, j) = points[i];
        }
      }
    };
    observation().sweep(coefficients, {}, visit);
    return best;
  }

  const ArealRows& data_;
  double sign_;
  std::vector<std::size_t> box_of_;
};

}  // namespace

std::unique_ptr<Term> extreme_term(const Binding& binding, const Condition& condition) {
  return std::make_unique<ExtremeTerm>(binding, condition);
}

}  // namespace featureflow
