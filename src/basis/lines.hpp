#pragma once

#include <array>
#include <optional>

#include "basis/design.hpp"
#include "featureflow/domain.hpp"

namespace featureflow {

/// Features that are each a product of one factor for each axis.
struct Separable {
  /// For each feature, the index of its factor on each axis.
  std::span<const std::array<std::uint32_t, max_dimensions>> indices;
  /// All of an axis's factors at a coordinate.
  std::function<Vector(std::size_t axis, double coordinate)> factors;
};

/// The nodes of a panel whose rows lie on lines along one axis. On a line, the field is a sum of
/// that axis's few factors, and the nodes are their weights: node `line * factors + m` is that of
/// factor m. Each feature enters just one node of a line, so the nodes x features matrix is mostly
/// zeros, and this holds only the rest.
class Lines {
 public:
  /// `across` is lines x features: the product of each feature's factors on the other axes.
  Lines(ConstView across, std::span<const std::uint32_t> factor_of_feature, std::size_t factors);

  /// Writes the whole matrix.
  void write(View features) const;
  /// nodal = that matrix times the coefficients
  void to_nodes(ConstView coefficients, View nodal) const;
  /// gradient += its transpose times `nodal`
  void add_from_nodes(ConstView nodal, View gradient) const;
  /// As Decoder::add_gram, for these stencils. `weights` has one column.
  void add_gram(std::span<const Stencil> stencils, ConstView weights, View gram) const;

 private:
  std::size_t factors() const { return starts_.size() - 1; }
  std::span<const std::uint32_t> features_with(std::size_t factor) const;
  ConstView across_of(std::size_t factor) const;

  std::vector<std::uint32_t> order_;  ///< the features, sorted by their factor
  std::vector<std::size_t> starts_;   ///< where each factor's features start in that order
  Matrix across_;                     ///< lines x features, in that order
};

/// An exact design for the values at points that follow each other along lines, as those of a grid
/// or of a quadrature do. Absent if the lines are too short to repay it.
std::optional<Design> line_design(const Separable& features, ConstView points);

}  // namespace featureflow
