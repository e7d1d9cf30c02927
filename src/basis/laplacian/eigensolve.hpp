#pragma once

#include <optional>

#include "basis/laplacian/mesh.hpp"
#include "parallel/communicator.hpp"
#include "parallel/reporter.hpp"

namespace featureflow::laplacian {

/// About how many eigenpairs a rank solves for, and holds in double precision, at a time.
inline constexpr std::size_t slice_modes = 128;

struct Wanted {
  double wavenumber = 0;  ///< every mode up to this one, and
  std::size_t modes = 1;  ///< at least this many,
  double guess = 1;       ///< which reach about this wavenumber
};

struct Modes {
  Vector eigenvalues;         ///< ascending, and corrected for dispersion
  std::vector<float> values;  ///< nodes x modes, orthonormal over the nodes' volumes
  double wavenumber = 0;      ///< no mode below it is missing
};

/// Absent if the mesh is too coarse for so many modes. The spectrum is cut into slices that do not
/// depend on the number of ranks, and each is solved by one rank, so neither does the answer.
/// Collective.
std::optional<Modes> solve_modes(const Communicator& comm, const Mesh& mesh, const Wanted& wanted,
                                 Reporter& reporter);

}  // namespace featureflow::laplacian
