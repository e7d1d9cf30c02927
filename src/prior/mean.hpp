#pragma once

#include "featureflow/prior.hpp"

namespace featureflow {

/// A probe of the prior's constant and trend together, at each point.
inline Vector prior_mean(const Prior& prior, ConstView points, Probe probe) {
  Vector values(points.rows());
  if (prior.trend) prior.trend(points, probe, values);
  if (probe == Probe{}) {
    for (double& value : values) value += prior.mean;
  }
  return values;
}

}  // namespace featureflow
