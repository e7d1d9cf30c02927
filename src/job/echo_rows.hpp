#pragma once

#include "altimetry/retracker.hpp"
#include "job/problem.hpp"
#include "job/rows.hpp"
#include "parallel/reporter.hpp"

// From an altimeter condition to its echoes: what `run` and `retrack` share.
namespace featureflow {

/// The constants of the condition's instrument or preset, with its own in their place.
NamedInstrument instrument_of(const ConditionSpec& spec);

struct EchoRows {
  Rows rows;  ///< its matrix has moved to `echoes`
  /// A shot for each row, with what is given of its sea state, or flagged as missing a value.
  Echoes echoes;
  FitOptions fit;
  Range gates;           ///< those that are usable
  Vector tracker_range;  ///< of each row, m; empty without a preset's sum
};

/// Reads the echoes, and whatever else `request` asks for. Logs a preset's sum. Collective.
EchoRows read_echoes(const ConditionSpec& spec, RowRequest request, const Domain& domain,
                     const Grids& grids, const Communicator& comm, Reporter& reporter);

/// The number of echoes with each flag, over all ranks. Collective.
using FlagCounts = std::array<std::size_t, 5>;
FlagCounts count_flags(const Echoes& echoes, const Communicator& comm);
/// "12 with no leading edge, 80 that the ocean model does not fit"; empty if all were fitted.
std::string describe_unfit(const FlagCounts& counts);

}  // namespace featureflow
