#pragma once

#include <optional>

#include "altimetry/screening.hpp"

// Maximum likelihood for one echo at a time, by Fisher scoring. With a Gaussian sea and unknown
// wave height and amplitude, this is MLE3.
namespace featureflow {

/// The height, the surface's variance (swh / 4)^2, the logarithm of the amplitude, and the floor
/// (less its pedestal) over the amplitude.
enum Parameter : std::size_t { by_height, by_variance, by_scale, by_floor };
using Parameters = std::array<double, EchoScore::size>;
using ParameterSet = std::array<bool, EchoScore::size>;
using ParameterMatrix = std::array<Parameters, EchoScore::size>;

inline constexpr double least_swh = 0.1, most_swh = 30;  ///< m; the bounds of an estimate

/// The height, and whatever is unknown.
ParameterSet fitted_parameters(Unknowns unknowns);
Parameters parameters_of(const Shot& shot);
/// Changes only the height and the unknowns, and keeps them within their bounds.
void set_parameters(Shot& shot, const Parameters& values, Unknowns unknowns);

/// The log-likelihood of one echo to second order.
struct Expansion {
  Parameters point, score;
  ParameterMatrix information;

  /// Of the `free` parameters with the others held, whose rows are 0. Absent if it is singular.
  std::optional<ParameterMatrix> covariance(const ParameterSet& free) const;
  /// The move to the maximum.
  Parameters step(const ParameterMatrix& covariance) const;
};

struct FitOptions {
  Unknowns unknowns;
  double max_misfit = 6;    ///< in standard deviations
  double precision = 0.05;  ///< the last step is below this many standard errors
};

/// Fits the `free` parameters from where `shot` stands, and sets its information, misfit and flag.
/// Returns the expansion from which the last step was taken.
Expansion fit_echo(const Instrument& instrument, Echo echo, const ParameterSet& free,
                   const FitOptions& options, Shot& shot);

/// Fits the height and every unknown of each screened echo by itself.
void retrack_echoes(Echoes& echoes, const FitOptions& options);

}  // namespace featureflow
