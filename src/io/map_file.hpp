#pragma once

#include <cstdint>
#include <functional>

#include "io/netcdf_writer.hpp"
#include "parallel/reporter.hpp"

// Draws on a grid or at points, and their statistics, decoded and written a slab at a time.
namespace featureflow {

/// A run of consecutive sites.
struct Slab {
  Range sites;
  std::vector<std::size_t> answered;  ///< those inside the domain, counted from the run's start
  Matrix points;                      ///< answered x the domain's axes
};

/// The places at which a file gives values, and this rank's share of them.
struct Sites {
  std::vector<std::string> dimensions;
  std::string coordinates;  ///< CF's list of auxiliary coordinates; empty on a grid
  std::size_t slabs = 0;
  std::function<Slab(std::size_t)> slab;
};

/// The most sites in a slab, which keeps its draws to a few tens of megabytes.
std::size_t slab_size(std::size_t draws);

/// The domain's grid with each cell cut in `refine`. Adds the axes to `layout`: time first, then
/// latitude before longitude, as CF advises and cdo needs. Refers to `domain`.
Sites grid_sites(const Domain& domain, std::size_t refine, std::size_t draws,
                 const Communicator& comm, Layout& layout);
/// This rank's `points`, which are sites `first` onwards. Refers to `points` and `usable`.
Sites point_sites(ConstView points, std::span<const std::uint8_t> usable, std::size_t first,
                  std::size_t draws);

/// What to store of one quantity, besides `mean` and `sd`.
struct MapContents {
  std::string long_name, standard_name, units;  ///< empty if unknown
  std::size_t draws = 0;
  bool keep_draws = true;
  Vector quantiles;  ///< probabilities, ascending
  Vector levels;     ///< whose probability of being exceeded is wanted, ascending
};

void describe_map(const MapContents& contents, const Sites& sites, Layout& layout);

/// Fills the variables of `describe_map`. `decode` gives answered x draws. Collective.
void write_map(NetcdfWriter& writer, const MapContents& contents, const Sites& sites,
               const std::function<Matrix(const Slab&)>& decode, const Communicator& comm,
               Reporter& reporter);

}  // namespace featureflow
