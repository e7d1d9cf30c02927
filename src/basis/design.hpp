#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "featureflow/matrix.hpp"

namespace featureflow {

class Lines;

/// The probes of a few neighbouring rows, as weighted sums of the values at a few nodes.
struct Stencil {
  std::vector<std::uint32_t> rows;   ///< indices of the points
  std::vector<std::uint32_t> nodes;  ///< indices within the panel
  /// (probes x rows) x nodes, probe by probe. Empty for the identity.
  Matrix weights;
};

/// Stencils and the nodes that they share. A node is any linear functional of the field.
struct Panel {
  /// Keeps a panel's nodes x features matrix small, whatever the number of rows.
  static constexpr std::size_t max_nodes = 2048;
  static constexpr std::size_t max_stencil_rows = 512;

  std::vector<Stencil> stencils;
  std::size_t nodes = 0;
  /// Writes each basis function at each node: nodes x features. It may refer to the basis, but
  /// not to the points.
  std::function<void(View)> fill;
  std::shared_ptr<const Lines> lines;  ///< the same matrix without its zeros, if it has that form
};

/// The rows x features matrix of a set of points, factored so that it is never formed. Every point
/// is in exactly one stencil.
using Design = std::vector<Panel>;

}  // namespace featureflow
