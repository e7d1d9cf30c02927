// A model of the memory that inference takes, so that a run is refused before it starts.
#include <algorithm>
#include <cmath>

#include "basis/kinds.hpp"
#include "planning/basis_plan.hpp"
#include "sampling/corrector.hpp"

namespace featureflow {

double BasisPlanner::bytes(const BasisPlan& plan, std::size_t coefficients,
                           std::size_t ranks) const {
  const SamplerOptions& sampler = load_.sampler;
  const auto n = static_cast<double>(coefficients);
  const auto draws = static_cast<double>(sampler.draws);
  double squares = load_.conjugates, columns = 3 * draws, rows = 0;
  if (basis_type(plan.kind).sizing == BasisType::Sizing::grid) squares += 1;
  // A kernel basis also needs its own factor, the root for a map's variances, and the result's
  // copy.
  if (basis_type(plan.kind).sizing == BasisType::Sizing::rows) squares += 2.5;
  if (load_.guided_probes > 0) {
    const bool corrected = sampler.method == Method::calibrated;
    squares += corrected ? 4 : 0;
    columns += corrected ? 2 * draws + 40.0 * static_cast<double>(chains_for(sampler.draws))
                         : 2 * draws * static_cast<double>(sampler.bridge_draws);
    // A large set of rows needs about one interpolation node for every 25 rows, and 16 weights for
    // each row.
    const double mine = load_.guided_probes / (load_.replicated ? 1 : static_cast<double>(ranks));
    const double nodes = std::min(mine, 2000 + mine / 25);
    rows = std::min(nodes * n, Decoder::default_keep / 8.0) + 18 * mine;
  }
  constexpr double most_kept = 0x1p24;  // values of features, while Gaussian rows are summed
  double passing = std::min(load_.rows, 2048.0) * n;
  if (load_.conjugates > 0) {
    // Gaussian rows pass through in chunks, whose blocks of 512 each have a skeleton of a few
    // nodes.
    const double mine =
        (load_.rows - load_.guided_probes) / (load_.replicated ? 1 : static_cast<double>(ranks));
    const double chunk = std::clamp(mine, 1.0, 0x1p18),
                 skeleton = 12 + 8 * std::sqrt(512 * n / chunk);
    const double nodes = chunk * std::min(skeleton / 512, 1.0);
    passing += std::min(nodes * n, most_kept) + (skeleton < 256 ? chunk * skeleton : 0);
    // They are gone before the precision is factored.
    passing = std::max(passing, n * n);
  }
  double total = 8 * (squares * n * n + columns * n + rows + passing);
  if (basis_type(plan.kind).meshed && n < 1e6) {
    const EigenMemory eigen = eigenbasis_memory(settings_.domain, eigen_request(plan, 1.1), ranks);
    // Gaussian rows also need the features at the corners of each cell that they fall in.
    const double nodes = eigen.holding / (sizeof(float) * n);
    const double corners =
        std::exp2(settings_.domain.dimensions()) * (load_.rows - load_.guided_probes);
    total += 8 * std::clamp(-std::expm1(-corners / nodes) * nodes * n, 0.0, most_kept);
    total = std::max(eigen.solving, total + eigen.holding);
  }
  return total;
}

}  // namespace featureflow
