#include "inference/model_factory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "basis/dense.hpp"
#include "basis/fourier.hpp"
#include "basis/sine.hpp"
#include "featureflow/error.hpp"
#include "parallel/memory.hpp"

namespace featureflow {

ModelFactory::ModelFactory(const Settings& settings, const Conditions& conditions, bool learns_mean,
                           Session& session)
    : settings_(settings),
      conditions_(conditions),
      learns_mean_(learns_mean),
      session_(session),
      planner_(settings, conditions, session.comm) {
  if (session.state.has("eigenbasis")) {
    eigenbasis_ = restore_eigenbasis(session.state.group("eigenbasis"));
  }
}

void ModelFactory::require_room(const BasisPlan& plan) const {
  const bool dense = plan.kind == BasisKind::dense;
  require_memory(
      session_.comm, planner_.bytes(plan, session_.comm.size()),
      fmt::format(dense ? fmt::runtime("basis.kind = \"dense\" on {} grid points, with {} draws,")
                        : fmt::runtime("a basis of {} features, with {} draws,"),
                  plan.features, settings_.sampler.draws),
      dense ? "use a coarser grid, or another basis.kind"
            : "lower basis.features or sampler.draws, or run fewer ranks a node");
}

EigenbasisPointer ModelFactory::cached_eigenbasis(const EigenRequest& request) const {
  const Record stored = session_.storage.cached_eigenbasis();
  if (stored.entries().empty()) return nullptr;
  try {
    EigenbasisPointer cached = restore_eigenbasis(stored);
    // A fixed number of modes would be spread too thin over a much wider padding.
    const bool thin = settings_.basis.features && has_open_edge(settings_.domain) &&
                      padding_of(*cached) > 2 * request.padding;
    if (!thin && fits(*cached, settings_.domain, request)) return cached;
    session_.reporter.info("the cached eigenbasis does not fit this problem; computing another");
  } catch (const InputError& error) {
    session_.reporter.info(std::string("computing another eigenbasis: ") + error.what());
  }
  return nullptr;
}

bool ModelFactory::prepare(const BasisPlan& plan) {
  if (plan.store() == prepared_) return false;
  require_room(plan);
  prepared_ = plan.store();
  if (plan.kind != BasisKind::laplacian) return false;
  const EigenRequest least = planner_.eigen_request(plan, 1);
  if (eigenbasis_ && fits(*eigenbasis_, settings_.domain, least)) return false;

  const Phase phase(session_.reporter, "eigenbasis");
  const bool replaced = eigenbasis_ != nullptr;
  EigenRequest request = planner_.eigen_request(plan, replaced ? 1.3 : 1.1);
  if (replaced) {
    // The new one also covers the old, so that a run that finds it cached takes the same path.
    if (!request.exact_padding)
      request.padding = std::max(request.padding, padding_of(*eigenbasis_));
    if (request.wavenumber > 0) {
      request.wavenumber =
          std::max(request.wavenumber, std::sqrt(eigenvalues(*eigenbasis_).back()));
    }
  }
  model_.reset();
  session_.state.erase("eigenbasis");
  eigenbasis_.reset();
  if (!replaced) eigenbasis_ = cached_eigenbasis(least);
  if (eigenbasis_) {
    session_.reporter.info("using the cached eigenbasis");
  } else {
    eigenbasis_ = solve_eigenbasis(session_.comm, settings_.domain, request, session_.reporter);
    session_.storage.cache_eigenbasis(store_eigenbasis(*eigenbasis_));
  }
  session_.state.set("eigenbasis", store_eigenbasis(*eigenbasis_));
  return replaced;
}

BasisPointer ModelFactory::basis(const BasisPlan& plan, const Prior& prior) const {
  const Domain& domain = settings_.domain;
  if (plan.kind == BasisKind::dense) return dense_basis(domain, prior, session_.comm);
  BasisPointer built;
  session_.comm.agree([&] {
    if (plan.kind == BasisKind::laplacian) {
      built = laplacian_basis(domain, eigenbasis_, planner_.selection(plan));
    } else if (plan.kind == BasisKind::fourier) {
      built = fourier_basis(domain, prior, plan.features, settings_.sampler.seed);
    } else {
      built = sine_basis(domain, {plan.features, plan.lengthscales, planner_.padding(plan),
                                  settings_.basis.boundary.value_or(Boundary::dirichlet)});
    }
  });
  return built;
}

ModelPointer ModelFactory::model(const BasisPlan& plan, const Prior& prior) {
  prepare(plan);
  Vector key = plan.store();
  if (plan.kind == BasisKind::fourier || plan.kind == BasisKind::dense) {
    for (const Lengthscale& scale : prior.lengthscales) key.push_back(scale.value);
  }
  if (model_ && key == model_key_) return model_;
  const Phase phase(session_.reporter, "basis");
  model_.reset();
  // The starting prior's mean is the one bound, whenever the model happens to be built.
  model_ = std::make_shared<Model>(session_.comm, conditions_, basis(plan, prior), settings_.prior,
                                   learns_mean_);
  model_key_ = std::move(key);
  return model_;
}

}  // namespace featureflow
