#pragma once

#include "basis/laplacian.hpp"
#include "inference/infer.hpp"
#include "inference/model.hpp"
#include "prior/spectrum.hpp"

namespace featureflow {

/// What a basis is built for. With the settings it fixes the basis, so checkpoints store this.
struct BasisPlan {
  BasisKind kind = BasisKind::sine;
  PerAxis lengthscales{1, 1, 1};
  double cutoff = 0;         ///< the highest wavenumber, in units of those length scales
  std::size_t features = 0;  ///< by Weyl's law; a Laplacian basis may differ a little

  Vector store() const;
  static BasisPlan restore(const Vector& stored);
};

/// Sizes and pads bases. Too small a basis gives confident nonsense, and how small is too small
/// depends on how much the conditions can see.
class BasisPlanner {
 public:
  /// Collective.
  BasisPlanner(const Settings& settings, const Conditions& conditions, const Communicator& comm);

  /// `information` is the conditions' total precision times the prior's variance, as they bear on
  /// the finest modes; 0 if it is not known yet.
  BasisPlan plan(BasisKind kind, const Prior& prior, double information) const;
  /// Whether a basis built for `have` is good enough where `want` is asked for.
  bool serves(const BasisPlan& have, const BasisPlan& want) const;
  bool automatic_size() const;

  PerAxis padding(const BasisPlan& plan) const;
  /// The least that will do. A margin above 1 leaves room for learning to go on.
  EigenRequest eigen_request(const BasisPlan& plan, double margin) const;
  ModeSelection selection(const BasisPlan& plan) const;
  /// The most that inference holds on one of `ranks` ranks.
  double bytes(const BasisPlan& plan, std::size_t ranks) const;
  /// The most derivatives that any condition takes.
  int highest_order() const { return highest_order_; }

  /// Warns of what the basis leaves out or cannot honour; false if that spoils the error bars.
  /// Collective.
  bool review(const BasisPlan& plan, const Model& model, const Prior& prior, double information,
              Reporter& log) const;

 private:
  bool spans(BasisKind kind, std::size_t axis) const;
  std::size_t spanned(BasisKind kind) const;
  bool review_geometry(BasisKind kind, Reporter& log) const;
  double density(const BasisPlan& plan) const;
  double tolerable_tail(const BasisPlan& plan, double information) const;
  double worst_tail(const BasisPlan& plan, double information) const;
  double fourier_size(const BasisPlan& plan, Kernel kernel, double tail) const;

  const Settings& settings_;
  const Conditions& conditions_;
  int highest_order_ = 0;
  std::size_t dimensions_, space_axis_ = 0;
  bool replicated_;
  double rows_ = 0, conjugates_ = 0, guided_probes_ = 0, offsets_ = 0;
};

}  // namespace featureflow
