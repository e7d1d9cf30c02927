#pragma once

#include "learning/learning.hpp"
#include "learning/patch_evidence.hpp"
#include "model/landmarks.hpp"
#include "numerics/maximise.hpp"

namespace featureflow {

/// The Laplace evidence, times any parameters' prior, as a function of the unknowns, near
/// learning's current point and on its current basis. A run may stop after any evaluation: it
/// resumes by making the same calls, which are then answered from the checkpoint. Every call that
/// evaluates is collective.
class EvidenceSurface {
 public:
  /// What becomes of the mode that `learned` has: it is kept as it is, climbed from, or compared
  /// with the best that a flow finds. If it has none, the search is always the last of these.
  enum class ModeUse : std::uint8_t { keep, climb, scout };

  EvidenceSurface(const Lesson& lesson, const Learned& learned, ModeUse use);

  /// If `in_row_space`, this is only the model's outline: see ModelFactory::outline.
  const Model& model() const { return *model_; }
  bool in_row_space() const { return rows_.has_value(); }
  /// Whether it is in the space of many rows, far from the limit of rounding at this point.
  bool costly_and_smooth(const Vector& point) const;
  /// From now on, takes slopes from a PatchEvidence, if one suits. Returns whether it does.
  bool use_patches(PatchEvidence::Size size, const Vector& point);
  /// The number of features of all the fields together.
  std::size_t features() const;
  /// The coefficients at the mode; empty if every condition is conjugate.
  const Matrix& mode() const { return mode_; }
  /// How far the mode lies from the conjugate posterior's mean, in its standard deviations.
  double mode_distance() const { return distance_; }
  /// Whether some unknown changes the rows' likelihoods, so that no expansion of them stays valid.
  /// Slopes then come from differences of values.
  bool needs_rows() const { return needs_rows_; }

  /// The log evidence; minus infinity where rounding errors would be too large.
  double value(const Vector& point);
  Slope slope(const Vector& point);
  /// With the likelihood expanded about the mode, whether or not that stays valid.
  Slope expanded(const Vector& point);
  /// Each field's Laplace posterior at some places, then that of any `summed_fields`; empty where
  /// rounding errors would be too large.
  std::vector<Outlook> outlook_at(const Vector& point, ConstView places) const;

 private:
  using Visitor = std::function<void(const Model&, const Conjugate&)>;
  void with_posterior(const Vector& point, Matrix& mode, const Visitor& visit) const;
  Slope remembered(const std::function<Slope()>& evaluate);

  const Lesson& lesson_;
  ModelPlan plan_;
  ModelPointer model_;
  Matrix mode_;
  double distance_ = 0;
  bool needs_rows_ = false;
  std::optional<RowEvidence> rows_;
  std::optional<PatchEvidence> patches_;
  std::optional<Quadratic> surrogate_;
  Vector memory_;         ///< each evaluation's value, gradient and curvature
  std::size_t used_ = 0;  ///< how much of the memory the calls so far have used
};

}  // namespace featureflow
