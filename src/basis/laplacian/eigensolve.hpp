#pragma once

#include <optional>

#include "basis/laplacian/mesh.hpp"
#include "parallel/communicator.hpp"
#include "parallel/reporter.hpp"

namespace featureflow::laplacian {

/// About how many eigenpairs a rank solves for, and holds in double precision, at a time.
inline constexpr std::size_t slice_modes = 128;

/// All the eigenpairs of the same mesh below some wavenumber, in the form of `Modes`.
struct KnownModes {
  std::span<const double> eigenvalues;
  std::span<const float> values;
  double wavenumber = 0;
};

struct Wanted {
  double wavenumber = 0;  ///< every eigenfunction up to this one is wanted
  std::size_t modes = 1;  ///< the least number of eigenfunctions
  double guess = 1;       ///< an estimate of the highest wavenumber needed
  KnownModes known;       ///< these are copied, and only the rest solved for
};

struct Modes {
  Vector eigenvalues;         ///< ascending, and corrected for dispersion
  std::vector<float> values;  ///< nodes x eigenfunctions, orthonormal over the nodes' volumes
  double wavenumber = 0;      ///< no eigenfunction below it is missing
};

/// Absent if the mesh is too coarse for so many eigenfunctions. Each slice of the spectrum is
/// solved by one rank, and neither the slices nor the result depend on the number of ranks.
/// Collective.
std::optional<Modes> solve_modes(const Communicator& comm, const Mesh& mesh, const Wanted& wanted,
                                 Reporter& reporter);

}  // namespace featureflow::laplacian
