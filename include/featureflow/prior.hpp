#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "featureflow/domain.hpp"

namespace featureflow {

enum class Kernel { rbf, matern12, matern32, matern52 };

struct Lengthscale {
  double value = 1;
  std::string axis;  ///< an axis's name; `space` for all but time; empty for every axis
};

/// Fills `out` with a probe of a known function, at each row of `points`.
using MeanFunction = std::function<void(ConstView points, Probe probe, std::span<double> out)>;

/// A stationary Gaussian process about `mean + trend(x)`.
struct Prior {
  Kernel kernel = Kernel::rbf;
  std::vector<Lengthscale> lengthscales;
  double variance = 1;
  double mean = 0;
  MeanFunction trend;  ///< optional
};

}  // namespace featureflow
