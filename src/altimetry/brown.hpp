#pragma once

#include <array>

#include "altimetry/instrument.hpp"

// The mean echo of the ocean: equations 73 to 79. A height here is f - H, in metres above the level
// that puts the leading edge on the reference gate.
namespace featureflow {

struct SeaState {
  double swh = 2;  ///< significant wave height, m
  double amplitude = 1;
  double noise_floor = 0;  ///< in the amplitude's units
  double skewness = 0;     ///< the paper's lambda
  double tilt = 0;         ///< the paper's beta
};

/// The series in skewness and tilt can turn negative ahead of the leading edge, so the mean power
/// is held at or above this share of the noise floor.
inline constexpr double least_floor_share = 0.5;

struct GatePower {
  double mean;
  double slope;  ///< in the height
};

/// The equations as the paper writes them: the reference for everything that uses `EchoShape`.
GatePower brown_power(const Instrument& instrument, const SeaState& sea, double height,
                      std::size_t gate);

/// The same model collapsed, with every length in metres of range. Gate k of an echo at height h
/// lies x = first + k spacing + h behind the leading edge.
struct EchoShape {
  /// step B(x) + polynomial(z) N(z), with z = x / width, B equation 77 at unit amplitude and N the
  /// standard normal density. The form is closed under differentiation.
  struct Term {
    double step = 0;
    std::array<double, 6> polynomial{};
  };

  EchoShape(const Instrument& instrument, const SeaState& sea);

  double first, spacing, decay;
  double width;  ///< sigma_c
  double floor;
  Term signal;  ///< the mean power above the floor; cubic
  Term slope;   ///< its derivative in the height; quartic
  Term spread;  ///< its derivative in the surface's variance, (swh / 4)^2; quintic
};

}  // namespace featureflow
