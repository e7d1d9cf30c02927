#pragma once

#include "featureflow/matrix.hpp"

namespace featureflow::laplacian {

/// Eigenvalues closer than this, relatively, are one cluster.
inline constexpr double cluster_width = 1e-7;

struct Eigenpairs {
  Vector values;   ///< ascending
  Matrix vectors;  ///< orthonormal, one a row
};

/// Fixes what an eigensolver leaves open: each vector's sign, and the rotation within a cluster.
/// The result depends on the eigenspaces alone.
void make_canonical(Eigenpairs& pairs);

}  // namespace featureflow::laplacian
