#pragma once

#include "condition/observation.hpp"

namespace featureflow {

/// The adjustments to a likelihood that learning and polishing make.
struct Strictness {
  double noise_scale = 1;
  bool relaxed = false;  ///< round off the kinks, if there are any
};

/// What a pass over a term's rows gives. Empty members are not computed.
struct Tally {
  std::span<double> log_likelihood;  ///< added to, for each particle
  View gradient;                     ///< added to: coefficients x particles
  View curvature;                    ///< filled: the weights of Observation::add_gram
  std::span<double> slope_squares;   ///< one number, added to: a sum over rows and particles
};

/// A condition that is not conjugate, bound to a basis: this rank's part of the paper's decoded
/// likelihood. Nothing here is collective.
class Term {
 public:
  virtual ~Term() = default;

  const Observation& observation() const { return observation_; }
  virtual std::size_t rows() const = 0;
  virtual Traits traits() const = 0;
  virtual bool log_concave() const { return false; }
  /// Whether its slope jumps, as a maximum's does.
  virtual bool kinked() const { return false; }
  virtual void evaluate(ConstView coefficients, Strictness strictness,
                        const Tally& tally) const = 0;
  /// Tally::curvature for each particle by itself.
  virtual std::vector<Matrix> curvatures(ConstView coefficients, Strictness strictness) const = 0;
  /// For each row, at how many of the particles its log-likelihood and slopes are finite.
  virtual std::vector<std::size_t> count_finite(ConstView coefficients) const {
    std::vector<std::size_t> counts(rows(), coefficients.cols());
    return counts;
  }

 protected:
  /// The observation leaves out the points before `first`.
  Term(const Blocks& blocks, const Conditions& conditions, std::size_t index, std::size_t first = 0)
      : observation_(blocks, conditions, index,
                     {first, conditions.items[index].points.rows() - first}) {}

 private:
  Observation observation_;
};

/// The term of condition `index`. Both kinds keep a reference to that condition.
std::unique_ptr<Term> pointwise_term(const Blocks& blocks, const Conditions& conditions,
                                     std::size_t index);
std::unique_ptr<Term> extreme_term(const Blocks& blocks, const Conditions& conditions,
                                   std::size_t index);

}  // namespace featureflow
