#pragma once

#include "basis/basis.hpp"
#include "parallel/communicator.hpp"
#include "parallel/reporter.hpp"
#include "prior/passband.hpp"

namespace featureflow {

/// The eigenpairs that a problem needs, over the axes other than `time`.
struct EigenRequest {
  Boundary boundary = Boundary::dirichlet;  ///< `coast` has the eigenpairs of `neumann`
  double padding = 0;          ///< beyond open edges; 0 puts the boundary on the grid's edge
  bool exact_padding = false;  ///< the user gave it, so a wider one will not do
  double wavenumber = 0;       ///< every eigenfunction up to this one (per km if geographic)
  std::size_t modes = 0;       ///< the least number of eigenfunctions
  double most_step = 0;        ///< an extra limit on the mesh's step; 0 for none
};

/// Eigenpairs of minus the Laplacian on a mask, and the mesh that they live on.
class Eigenbasis;
using EigenbasisPointer = std::shared_ptr<const Eigenbasis>;

/// The axes along which a Laplacian basis varies: all except those with a single node and no halo.
AxisSet meshed_axes(const Domain& domain);
/// Whether the inside meets the grid's edge anywhere in space.
bool has_open_edge(const Domain& domain);
/// Whether the mask leaves out any node of the grid.
bool has_masked_nodes(const Domain& domain);
/// The length, area or volume in space of the padded mask, for Weyl's law.
double padded_volume(const Domain& domain, double padding);
/// About how many bytes each rank needs to solve `request`, and to hold the answer.
struct EigenMemory {
  double solving, holding;
};
EigenMemory eigenbasis_memory(const Domain& domain, const EigenRequest& request, std::size_t ranks);

/// Collective; every rank gets all of it. Signs and rotations do not depend on the rank count.
/// A `smaller` eigenbasis of the domain is extended, if the request leads to the same mesh.
EigenbasisPointer solve_eigenbasis(const Communicator& comm, const Domain& domain,
                                   const EigenRequest& request, Reporter& reporter,
                                   EigenbasisPointer smaller = nullptr);
/// Whether `eigenbasis` is of this domain's mask and covers `request`.
bool fits(const Eigenbasis& eigenbasis, const Domain& domain, const EigenRequest& request);
/// Ascending; per km^2 if geographic.
const Vector& eigenvalues(const Eigenbasis& eigenbasis);
double padding_of(const Eigenbasis& eigenbasis);
/// The typical step of its mesh, along the axis where that is longest.
double step_of(const Eigenbasis& eigenbasis);

/// The record has the entry `eigenvalue` at its top level.
Record store_eigenbasis(const Eigenbasis& eigenbasis);
/// Throws an InputError if the record is incomplete.
EigenbasisPointer restore_eigenbasis(const Record& record);

/// Which of the eigenfunctions, times sines in time if the domain has `time`, form a basis.
struct ModeSelection {
  double space_lengthscale = 1, time_lengthscale = 1;
  double time_padding = 0;  ///< days beyond the grid and its halo
  /// Keeps the features whose wavenumber, in units of those length scales, is at most this...
  double cutoff = 0;
  /// ...or, if given, exactly this many, the lowest.
  std::optional<std::size_t> features;
  /// If given, it ranks and selects the features, in place of the length scales and the cutoff.
  std::optional<Passband> band;
  double period = 0;   ///< if above 0, the sines in time are multiplied by its harmonics
  bool decays = true;  ///< if not, there are harmonics but no sines in time
};

/// The basis of appendix A.2, in ascending order of scaled wavenumber. With `coast`, Neumann
/// functions are divided by the factor by which the boundaries raise that prior's standard
/// deviation.
BasisPointer laplacian_basis(const Domain& domain, EigenbasisPointer eigenbasis,
                             const ModeSelection& selection, const Prior* coast = nullptr);
BasisPointer restore_laplacian_basis(const Domain& domain, const Record& record);

}  // namespace featureflow
