#pragma once

#include <functional>

#include "featureflow/matrix.hpp"

namespace featureflow {

struct Slope {
  double value = 0;  ///< not finite where the function is undefined
  Vector gradient;
  Matrix curvature;  ///< a guess at minus the Hessian; optional
};

struct Maximum {
  Vector point;
  double gain = 0;  ///< over the start
};

/// Maximises a costly function of a few variables within a box, by projected BFGS, until a step
/// promises less than `tolerance` plus a hundredth of the gain so far.
Maximum maximise(const std::function<Slope(const Vector&)>& function, const Vector& start,
                 const Vector& lower, const Vector& upper, double tolerance);

/// Central differences of `function`, and as its value the mean of the points that they use.
Slope central_differences(const std::function<double(const Vector&)>& function, const Vector& point,
                          double step);

}  // namespace featureflow
