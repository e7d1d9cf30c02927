#pragma once

#include "expression/expression.hpp"
#include "featureflow/prior.hpp"

namespace featureflow {

/// The probe of each of `expression.field_terms()`, in that order. Throws for an axis that the
/// domain lacks, for `d(f, lon)`, and for a derivative that the kernel is too rough to have.
std::vector<Probe> probes_of(const Expression& expression, const Domain& domain, Kernel kernel);

}  // namespace featureflow
