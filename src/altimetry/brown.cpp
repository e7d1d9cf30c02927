#include "altimetry/brown.hpp"

#include <cmath>
#include <numbers>

namespace featureflow {
namespace {

/// Equation 78.
std::array<double, 5> hermite_coefficients(const SeaState& sea) {
  const double both = sea.skewness * sea.tilt;
  return {1, sea.tilt, -both / 2, -sea.skewness / 6, -both / 6};
}

/// By B' = -decay B + N / width and N' = -z N / width.
EchoShape::Term derivative(const EchoShape::Term& term, double decay, double inverse_width) {
  const auto& p = term.polynomial;
  EchoShape::Term result{
      -decay * term.step,
      {term.step + p[1], 2 * p[2] - p[0], 3 * p[3] - p[1], 4 * p[4] - p[2], -p[3], -p[4]}};
  for (double& coefficient : result.polynomial) coefficient *= inverse_width;
  return result;
}

/// The sum over n of weights[n] times the n-th derivative of B.
template <std::size_t size>
EchoShape::Term series(const std::array<double, size>& weights, double decay, double width) {
  EchoShape::Term sum{weights.back()};
  for (std::size_t n = size - 1; n-- > 0;) {
    sum = derivative(sum, decay, 1 / width);
    sum.step += weights[n];
  }
  return sum;
}

}  // namespace

GatePower brown_power(const Instrument& instrument, const SeaState& sea, double height,
                      std::size_t gate) {
  const double delay = -2 * height / light_speed;
  const double x =
      (static_cast<double>(gate) - instrument.reference_gate) * instrument.gate_ns - delay;
  const double surface = sea.swh / (2 * light_speed);
  const double width = std::hypot(instrument.ptr_ns, surface);
  const double alpha = instrument.decay_per_ns, z = x / width;
  if (z < -40) return {sea.noise_floor, 0};  // or an overflow would meet an underflow

  // The derivatives of B in x. Those of the Gaussian follow Hermite's recurrence.
  std::array<double, 6> b{std::exp(alpha * (alpha * width * width / 2 - x)) *
                          std::erfc((alpha * width - z) / std::numbers::sqrt2) / 2};
  double gaussian = std::exp(-z * z / 2) / (width * std::sqrt(2 * std::numbers::pi)), before = 0;
  for (std::size_t n = 0; n + 1 < b.size(); ++n) {
    b[n + 1] = gaussian - alpha * b[n];
    const double next = -(x * gaussian + static_cast<double>(n) * before) / (width * width);
    before = gaussian;
    gaussian = next;
  }

  const std::array<double, 5> q = hermite_coefficients(sea);
  GatePower power{sea.noise_floor, 0};
  double factor = sea.amplitude;
  for (std::size_t n = 0; n < q.size(); ++n, factor *= -surface) {
    power.mean += q[n] * factor * b[n];
    power.slope += q[n] * factor * b[n + 1] * 2 / light_speed;
  }
  const double least = least_floor_share * sea.noise_floor;
  return power.mean < least ? GatePower{least, 0} : power;
}

EchoShape::EchoShape(const Instrument& instrument, const SeaState& sea)
    : spacing(instrument.gate_ns * light_speed / 2),
      decay(instrument.decay_per_ns * 2 / light_speed),
      floor(sea.noise_floor) {
  const double surface = sea.swh / 4, pulse = instrument.ptr_ns * light_speed / 2;
  first = -instrument.reference_gate * spacing;
  width = std::sqrt(pulse * pulse + surface * surface);

  // The variance enters B through the heat equation, and the n-th weight through its n/2-th power.
  std::array<double, 5> weights = hermite_coefficients(sea);
  std::array<double, 7> spread_weights{};
  const double per_variance = surface > 0 ? 0.5 / (surface * surface) : 0;
  double factor = sea.amplitude;
  for (std::size_t n = 0; n < weights.size(); ++n, factor *= -surface) {
    weights[n] *= factor;
    spread_weights[n] += static_cast<double>(n) * per_variance * weights[n];
    spread_weights[n + 2] += weights[n] / 2;
  }
  signal = series(weights, decay, width);
  slope = derivative(signal, decay, 1 / width);
  spread = series(spread_weights, decay, width);
}

}  // namespace featureflow
