#pragma once

#include "basis/basis.hpp"

namespace featureflow {

/// A design for functions that are smooth: each block of neighbouring points is interpolated from
/// a few of its own, the skeleton. Blocks with no such saving are evaluated directly.
///
/// `phase` holds the points in coordinates where no function has a wavenumber above 1. Points with
/// different `patches` (none: all the same) never share a block, so functions that are only smooth
/// in pieces can name the pieces. Each function is kept to 1e-4 of its amplitude, and those below
/// half the highest wavenumber to 1e-5.
Design skeleton_design(const Basis& basis, ConstView points, std::span<const Probe> probes,
                       ConstView phase, std::span<const std::uint64_t> patches = {});

/// A design that evaluates every point directly.
Design direct_design(const Basis& basis, ConstView points, std::span<const Probe> probes);

}  // namespace featureflow
