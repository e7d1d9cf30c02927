#pragma once

#include <functional>

#include "basis/basis.hpp"
#include "parallel/communicator.hpp"

namespace featureflow {

/// The linear map from coefficients to probes at some points (the paper's g, less its mean), with
/// its adjoint and Gram matrix. It works panel by panel and never holds rows x features.
class Decoder {
 public:
  /// Given the values at a few rows, (probes x rows) x particles, fills slopes of the same shape.
  using Visitor =
      std::function<void(std::span<const std::uint32_t> rows, View values, View slopes)>;

  /// Bytes of node features worth keeping between passes; any more are recomputed in each.
  static constexpr std::size_t default_keep = std::size_t{384} << 20;

  Decoder(BasisPointer basis, ConstView points, std::span<const Probe> probes,
          std::size_t keep = default_keep);

  /// Visits every row once. Unless `gradient` is empty, adds the adjoint of the slopes to it.
  /// With no `coefficients` the values are not computed.
  void sweep(ConstView coefficients, View gradient, const Visitor& visit) const;

  /// lower(gram) += the sum over rows of Phi^T W Phi, with each row's W (probes x probes, positive
  /// semidefinite) a row of `weights`. Only these `bands` of its rows are sure to be right.
  void add_gram(ConstView weights, View gram, std::span<const Range> bands) const;
  /// A matrix J with J^T J equal to that sum. Each row of data gives J as many rows as its W has
  /// rank.
  Matrix gram_root(ConstView weights) const;

  /// Calls `visit` once for each row, with `map` applied to a combination of that row's probes of
  /// the features. The combination's weights are a row of `mixes`. `map` is linear, and takes a
  /// matrix of any rows x features to one of as many rows and any width. It is applied to a panel's
  /// nodes or to its rows, whichever are fewer.
  void each_image(
      ConstView mixes, const std::function<Matrix(ConstView)>& map,
      const std::function<void(std::uint32_t row, std::span<double> image)>& visit) const;

 private:
  /// Some of a stencil's rows.
  struct Piece {
    std::size_t stencil, first, count;
  };
  /// Pieces that are visited together, few enough to stay in cache.
  struct Run {
    std::vector<Piece> pieces;
    std::vector<std::uint32_t> rows;
  };
  /// A combination of one row's probes.
  struct Root {
    const Stencil* stencil;
    std::size_t row;
    Vector mix;
  };

  /// Some of a panel's nodes, whose features are zero from `width` on.
  struct Tier {
    Range nodes;
    std::size_t width;
  };
  struct Kept {
    Matrix features;  ///< empty if the panel's are not kept
    std::vector<Tier> tiers;
  };

  static std::vector<Run> plan_runs(const Panel& panel);
  static std::vector<Tier> plan_tiers(ConstView features);
  ConstView features_of(std::size_t panel, Matrix& scratch) const;
  /// Visits each probe of each piece, with its range of lines in the run, its nodes and its
  /// weights. Empty weights mean the identity.
  template <class Visit>
  void each_strip(const Panel& panel, const Run& run, const Visit& visit) const;
  void to_nodes(std::size_t panel, ConstView features, ConstView coefficients, View nodal) const;
  void add_from_nodes(std::size_t panel, ConstView features, ConstView nodal, View gradient) const;
  void decode(const Panel& panel, const Run& run, ConstView nodal, View values) const;
  void encode(const Panel& panel, const Run& run, ConstView slopes, View nodal) const;
  std::optional<std::vector<Root>> roots_of(const Panel& panel, ConstView weights,
                                            std::size_t most) const;
  void write_roots(std::span<const Root> roots, ConstView features, View out) const;
  void add_nodal_gram(const Panel& panel, ConstView features, ConstView weights, View gram,
                      std::span<const Range> bands) const;

  BasisPointer basis_;
  std::size_t probes_;
  std::vector<std::uint32_t> all_;  ///< the index of every feature, for the indexed products
  std::shared_ptr<const Design> shared_;
  std::span<const Panel> design_;       ///< its panels
  std::vector<std::vector<Run>> runs_;  ///< of each panel
  std::vector<Kept> kept_;              ///< of each panel
};

}  // namespace featureflow
