#pragma once

#include "basis/basis.hpp"

namespace featureflow {

/// FlowGP's function-space root: with K = L L^T the correlation of the inside grid points X, the
/// functions are k(x, X) L^-T. That is exact on the grid, and the conditional mean between its
/// points. It takes cubic time and square memory, and is rebuilt, not stored.
BasisPointer dense_basis(const Domain& domain, const Prior& prior);

}  // namespace featureflow
