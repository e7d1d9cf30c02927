#pragma once

#include "condition/condition.hpp"
#include "featureflow/options.hpp"
#include "featureflow/prior.hpp"

namespace featureflow {

/// The paper's theta.
struct Hyperparameters {
  Prior prior;
  Vector noise_scales;   ///< of each condition
  bool relaxed = false;  ///< see Strictness
};

/// The hyperparameters that are learned, as a point that starts at the origin: logarithms of their
/// ratios to the start, but for the mean, which moves in starting standard deviations.
class Unknowns {
 public:
  enum class Kind { lengthscale, variance, mean, noise };
  struct Item {
    Kind kind;
    std::size_t index;  ///< of the length scale or the condition
    std::string name;   ///< as in the result
    std::string label;  ///< for the log
  };

  /// Throws an InputError for a name that is not a parameter of this problem.
  Unknowns(const LearningOptions& options, const Prior& start, const Conditions& conditions);

  const std::vector<Item>& items() const { return items_; }
  bool has(Kind kind) const;
  const Hyperparameters& start() const { return start_; }
  Vector start_point() const;
  Hyperparameters at(const Vector& point) const;
  /// Item i's own value, not its logarithm.
  double value(const Vector& point, std::size_t i) const;

 private:
  void add(Kind kind, std::size_t index, const std::string& name, const std::string& label);
  void add_noise(const std::string& parameter, const Conditions& conditions);
  static double& slot(Hyperparameters& theta, const Item& item);

  Hyperparameters start_;
  std::vector<Item> items_;
};

}  // namespace featureflow
