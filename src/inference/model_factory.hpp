#pragma once

#include "inference/basis_plan.hpp"
#include "inference/model.hpp"

namespace featureflow {

/// Builds bases from plans and binds the conditions to them. It keeps the last model, and the
/// eigenbasis, which comes from a checkpoint, the cache or SLEPc. Every call is collective.
class ModelFactory {
 public:
  ModelFactory(const Settings& settings, const Conditions& conditions, bool learns_mean,
               Session& session);

  const BasisPlanner& planner() const { return planner_; }

  /// Makes sure that the eigenbasis covers the plan. True if one already in use had to be replaced.
  bool prepare(const BasisPlan& plan);
  const EigenbasisPointer& eigenbasis() const { return eigenbasis_; }
  ModelPointer model(const BasisPlan& plan, const Prior& prior);

 private:
  void require_room(const BasisPlan& plan) const;
  EigenbasisPointer cached_eigenbasis(const EigenRequest& request) const;
  BasisPointer basis(const BasisPlan& plan, const Prior& prior) const;

  const Settings& settings_;
  const Conditions& conditions_;
  bool learns_mean_;
  Session& session_;
  BasisPlanner planner_;
  EigenbasisPointer eigenbasis_;
  ModelPointer model_;
  Vector model_key_, prepared_;
};

}  // namespace featureflow
