#pragma once

// Special functions that libm lacks. Phi is the standard normal distribution function.
namespace featureflow {

/// log Phi(z), accurate in both tails.
double log_ndtr(double z);

struct LogNdtrSlopes {
  double slope;      ///< the first derivative of log Phi: the inverse Mills ratio
  double curvature;  ///< minus the second, between 0 and 1
};
LogNdtrSlopes log_ndtr_slopes(double z);

/// Derivative `order + 1` of lgamma, for orders 0 to 20; NaN at the poles and below -1000.
double polygamma(int order, double x);

}  // namespace featureflow
