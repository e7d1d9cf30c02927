#pragma once

#include "basis/basis.hpp"

namespace featureflow {

/// Random Fourier features (appendix A.1) in cosine and sine pairs, so an odd count is rounded up.
/// One seed gives the same frequencies, in units of the length scales, for every prior.
BasisPointer fourier_basis(const Domain& domain, const Prior& prior, std::size_t features,
                           std::uint64_t seed);
BasisPointer restore_fourier_basis(const Domain& domain, const Record& record);

}  // namespace featureflow
