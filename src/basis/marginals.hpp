#pragma once

#include <functional>

#include "basis/field.hpp"
#include "parallel/communicator.hpp"

// The posterior mean and standard deviation of linear functionals of a model, computed from its
// Moments rather than its draws.
namespace featureflow {

/// At each point, a sum of Functionals of a model's fields, and of single coefficients: those
/// of its parameters and offsets.
struct JointFunctionals {
  struct Part {
    const Field* field;
    Functionals functionals;
  };
  struct Term {
    std::size_t place;  ///< in the moments
    double weight;
  };

  std::size_t count = 0;  ///< of points
  std::vector<Part> parts;
  std::vector<std::vector<Term>> terms;  ///< of each point; or empty
};

/// The source's name in result files.
std::string name_of(Moments::Source source);

/// How many of a model's coefficients the moments cover. Those of release 0.1 may lack the offsets.
std::size_t covered_by(const Moments& moments);

/// The posterior mean of a probe at each point. The moments' source must not be `draws`.
Vector marginal_means(const Field& field, ConstView points, Probe probe);

/// The same for the standard deviation of each functional. That takes up to features^2 operations a
/// point, so `advanced` is told now and then how many points are done.
Vector marginal_sds(const Field& field, const Functionals& functionals,
                    const std::function<void(std::size_t)>& advanced = {});

/// The same, with the covariances between the parts and the terms.
Vector marginal_sds(const Moments& moments, const JointFunctionals& functionals,
                    const std::function<void(std::size_t)>& advanced = {});

/// Lets the ranks share any set-up that `marginal_sds` needs for a map of this field. Collective.
void prepare_map(const Field& field, const Communicator& comm);

/// An exact factor is stored as its triangle. Empty if the source is `draws`.
Record store_moments(const Moments& moments);
/// Throws an InputError if the record does not fit this many features.
Moments restore_moments(const Record& record, std::size_t features);

}  // namespace featureflow
