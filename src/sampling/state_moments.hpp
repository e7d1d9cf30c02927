#pragma once

#include "basis/field.hpp"
#include "parallel/communicator.hpp"

namespace featureflow {

/// The mean and covariance of the coefficients at every state that the chains kept, one a column.
/// Collective.
Moments moments_of_states(const Communicator& comm, Matrix coefficients);

}  // namespace featureflow
