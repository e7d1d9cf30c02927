#pragma once

#include <functional>

#include "altimetry/brown.hpp"
#include "featureflow/domain.hpp"
#include "numerics/random.hpp"

// A simulated survey: where the shots fall, the sea under them, and their speckle.
namespace featureflow {

/// Equation 80: the mean echo, with each gate multiplied by Gamma speckle.
void speckled_echo(const Instrument& instrument, const SeaState& sea, double height, Random& random,
                   std::span<float> echo);

class Survey {
 public:
  /// The domain needs two axes in space; `spacing` is the step between shots, in km if geographic.
  Survey(const Domain& domain, double spacing, std::uint64_t seed);

  /// Flies straight passes, spread evenly and at four headings, and offers `take` each point that
  /// is inside, until it has accepted `shots` of them. Each pass has one time.
  void fly(std::size_t shots,
           const std::function<bool(std::span<const double> point, std::size_t pass)>& take) const;

  /// Waves and wind that vary smoothly over the domain, about a typical wave height.
  SeaState sea_at(std::span<const double> point, double swh) const;

 private:
  struct Extent {
    std::size_t axis;
    double low, length;
  };

  const Domain& domain_;
  Extent across_{}, along_{};
  double spacing_;
  std::uint64_t seed_;
};

}  // namespace featureflow
