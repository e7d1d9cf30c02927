#pragma once

#include "basis/design.hpp"
#include "basis/laplacian/eigenbasis.hpp"
#include "basis/laplacian/interpolant.hpp"

namespace featureflow::laplacian {

/// The design of the lowest `modes` eigenfunctions: a stencil for the points of each mesh cell,
/// over mesh nodes that neighbouring cells share. Its time is linear in the number of points.
Design mesh_design(const EigenbasisPointer& eigenbasis, std::size_t modes,
                   const Interpolant& interpolant, ConstView points, std::span<const Probe> probes);

}  // namespace featureflow::laplacian
