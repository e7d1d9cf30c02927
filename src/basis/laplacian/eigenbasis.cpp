#include "basis/laplacian/eigenbasis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "basis/laplacian/eigensolve.hpp"
#include "basis/laplacian/resolution.hpp"
#include "parallel/memory.hpp"

namespace featureflow {
namespace {

using namespace laplacian;

// A mesh of uneven axes may miss the step that it was planned for by a little.
constexpr double step_slack = 1.05;

bool has_open_edge(const Grid& grid) {
  for (std::size_t a = 0; a < grid.dimensions(); ++a) {
    if (grid.is_open(a, down) || grid.is_open(a, up)) return true;
  }
  return false;
}

// FNV-1a, a word at a time, with a rotation so that high bits reach the low ones.
std::string fingerprint_of(const Grid& grid, double halo) {
  std::uint64_t hash = 0xcbf29ce484222325;
  const auto mix = [&](double value) {
    hash = std::rotl((hash ^ std::bit_cast<std::uint64_t>(value)) * 0x100000001b3, 29);
  };
  mix(halo);
  for (const Line& line : grid.lines) {
    for (const char letter : line.name) mix(letter);
    mix(static_cast<float>(line.unit));
    std::ranges::for_each(line.nodes, mix);
  }
  std::ranges::for_each(grid.inside, mix);
  return fmt::format("{:016x}", hash);
}

Boundary boundary_of(const EigenRequest& request) {
  return request.boundary == Boundary::coast ? Boundary::neumann : request.boundary;
}

/// A request, resolved for one domain.
struct Job {
  Job(const Domain& domain, const EigenRequest& request)
      : grid(space_grid(domain)),
        padding{.reach = request.padding + domain.halo().space, .exact = request.exact_padding},
        volume(volume_within(grid, padding.reach)),
        wanted{request.wavenumber, std::max<std::size_t>(request.modes, 1)} {
    const double count = std::max(static_cast<double>(wanted.modes), 4.0);
    wanted.guess = std::max(request.wavenumber, weyl_wavenumber(grid.dimensions(), volume, count));
  }

  EigenMemory memory(const Resolution& resolution) const {
    const std::size_t dimensions = grid.dimensions();
    const double modes = 1.05 * weyl_count(dimensions, volume, wanted.guess);
    const double holding = resolution.nodes * (sizeof(float) * modes + sizeof(Node) +
                                               sizeof(Link) * static_cast<double>(dimensions)) +
                           5 * resolution.pixels;
    // These are measured: the factors' entries for each node, and two copies of a slice's
    // eigenvectors plus its Lanczos basis.
    const double factors = dimensions < 3 ? 60 : 25 * std::cbrt(resolution.nodes);
    const double vectors = 2 * std::min<double>(modes, slice_modes) + 120;
    return {holding + resolution.nodes * sizeof(double) * (factors + vectors), holding};
  }

  Grid grid;
  Padding padding;
  double volume;
  Wanted wanted;
};

bool same_mesh(const Mesh& one, const Mesh& other) {
  const auto same_line = [](const Line& a, const Line& b) {
    return a.nodes == b.nodes && a.faces == b.faces && a.unit == b.unit;
  };
  return one.boundary == other.boundary && one.kept == other.kept &&
         one.pixels.inside == other.pixels.inside &&
         std::ranges::equal(one.pixels.lines, other.pixels.lines, same_line);
}

std::string describe(const Mesh& mesh, const Resolution& resolution, std::size_t modes) {
  const auto any_above = [](const Reals& values, double limit) {
    return *std::ranges::max_element(values) > limit;
  };
  const char* relation = any_above(resolution.refinement, 1) ? "a mesh finer than the grid"
                         : any_above(resolution.widest, 0)   ? "a mesh coarser than the grid"
                                                             : "the grid's own mesh";
  const std::size_t basins = mesh.basins().size();
  return fmt::format("eigenbasis: {} eigenfunctions on {} nodes in {} basin{}, {}", modes,
                     mesh.nodes.size(), basins, basins == 1 ? "" : "s", relation);
}

}  // namespace

bool has_open_edge(const Domain& domain) {
  return has_open_edge(space_grid(domain));
}

bool has_masked_nodes(const Domain& domain) {
  return std::ranges::count(domain.inside(), 0) > 0;
}

double padded_volume(const Domain& domain, double padding) {
  return volume_within(space_grid(domain), padding + domain.halo().space);
}

EigenMemory eigenbasis_memory(const Domain& domain, const EigenRequest& request,
                              std::size_t /*ranks*/) {
  const Job job(domain, request);
  return job.memory(choose_resolution(job.grid, job.padding, job.wanted.guess, request.most_step));
}

EigenbasisPointer solve_eigenbasis(const Communicator& comm, const Domain& domain,
                                   const EigenRequest& request, Reporter& reporter,
                                   EigenbasisPointer smaller) {
  const Phase phase(reporter, "eigenbasis");
  Job job(domain, request);
  // Narrow shapes have fewer eigenfunctions than Weyl's law says, and may need a finer mesh than
  // planned.
  for (double wavenumber = job.wanted.guess;; wavenumber *= 1.5) {
    const Resolution resolution =
        choose_resolution(job.grid, job.padding, wavenumber, request.most_step);
    require_memory(comm, job.memory(resolution).solving, "the eigenbasis",
                   "lower basis.features or basis.padding, or raise prior.lengthscale");
    Mesh mesh = build_mesh(job.grid, resolution, boundary_of(request));
    if (smaller && !same_mesh(smaller->mesh, mesh)) smaller.reset();
    job.wanted.known = smaller
                           ? KnownModes{smaller->eigenvalues, *smaller->modes, smaller->wavenumber}
                           : KnownModes();
    std::optional<Modes> modes = solve_modes(comm, mesh, job.wanted, reporter);
    if (!modes) continue;
    reporter.info(describe(mesh, resolution, modes->eigenvalues.size()));
    return std::make_shared<const Eigenbasis>(
        Eigenbasis{.mesh = std::move(mesh),
                   .eigenvalues = std::move(modes->eigenvalues),
                   .modes = std::make_shared<const std::vector<float>>(std::move(modes->values)),
                   .wavenumber = modes->wavenumber,
                   .padding = request.padding,
                   .exact_padding = request.exact_padding || request.padding == 0,
                   .fingerprint = fingerprint_of(job.grid, domain.halo().space)});
  }
}

bool fits(const Eigenbasis& eigenbasis, const Domain& domain, const EigenRequest& request) {
  const Grid grid = space_grid(domain);
  if (eigenbasis.fingerprint != fingerprint_of(grid, domain.halo().space)) return false;
  if (grid.dimensions() == 0) return true;
  const bool padding_fits = request.exact_padding || request.padding == 0
                                ? eigenbasis.exact_padding && eigenbasis.padding == request.padding
                                : eigenbasis.padding >= request.padding;
  return eigenbasis.mesh.boundary == boundary_of(request) &&
         (padding_fits || !has_open_edge(grid)) &&
         (request.most_step == 0 || step_of(eigenbasis) <= step_slack * request.most_step) &&
         eigenbasis.wavenumber >= request.wavenumber &&
         eigenbasis.eigenvalues.size() >= request.modes;
}

const Vector& eigenvalues(const Eigenbasis& eigenbasis) {
  return eigenbasis.eigenvalues;
}

double step_of(const Eigenbasis& eigenbasis) {
  return std::ranges::max(eigenbasis.mesh.steps());
}

double padding_of(const Eigenbasis& eigenbasis) {
  return eigenbasis.padding;
}

}  // namespace featureflow
