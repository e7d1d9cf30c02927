#include "planning/basis_factory.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "condition/sightings.hpp"
#include "featureflow/error.hpp"

namespace featureflow {
namespace {

// An eigenbasis reaches this many times the wavenumber that is needed now, as learning may go on to
// shorter length scales. Where one has already fallen short, the margin is wider.
constexpr double first_margin = 1.1, later_margin = 1.15;

Load with_sites(Load load, std::size_t sites) {
  load.sites = static_cast<double>(sites);
  return load;
}

}  // namespace

FieldSettings basis_settings(FieldSettings settings) {
  // These kinds always have a boundary. For `none`, they ignore the mask and keep the default
  // boundary at the far edge of the padding.
  const BasisKind kind = settings.basis.kind;
  if (settings.basis.boundary == Boundary::none &&
      (kind == BasisKind::sine || kind == BasisKind::laplacian)) {
    settings.basis.boundary.reset();
    if (kind == BasisKind::laplacian) settings.basis_ignores_mask = true;
  }
  if (settings.basis_ignores_mask) {
    settings.domain = Domain(settings.domain.axes(), {}, settings.domain.halo());
  }
  return settings;
}

BasisFactory::BasisFactory(const Settings& settings, std::size_t field,
                           const Conditions& conditions, Session& session)
    : field_(field),
      seed_(settings.sampler.seed + field),
      session_(session),
      sites_(settings.fields[field].basis.kind == BasisKind::kernel
                 ? distinct_sites(conditions, field, settings.fields[field], session.comm)
                 : std::vector<Site>()),
      planner_(basis_settings(settings.fields[field]),
               with_sites(load_of(settings, field, conditions, session.comm), sites_.size())),
      settings_(planner_.settings()),
      saved_(session, field == 0 ? "eigenbasis" : "eigenbasis_" + std::to_string(field)) {
  if (saved_.exists()) eigenbasis_ = saved_.load().eigenbasis;
}

bool BasisFactory::suits(const Eigenbasis& eigenbasis, const EigenRequest& request) const {
  // A fixed number of features would be spread too thin over a much wider padding.
  const bool thin = settings_.basis.features && has_open_edge(settings_.domain) &&
                    padding_of(eigenbasis) > 2 * request.padding;
  return !thin && fits(eigenbasis, settings_.domain, request);
}

EigenbasisPointer BasisFactory::cached_eigenbasis(const EigenRequest& request) const {
  const Record stored = session_.storage.cached_eigenbasis(field_);
  if (stored.entries().empty()) return nullptr;
  try {
    EigenbasisPointer cached = restore_eigenbasis(stored);
    if (suits(*cached, request)) {
      session_.reporter.info("using the cached eigenbasis");
      return cached;
    }
    session_.reporter.info("the cached eigenbasis does not fit this problem; computing another");
  } catch (const InputError& error) {
    session_.reporter.info(std::string("computing another eigenbasis: ") + error.what());
  }
  return nullptr;
}

bool BasisFactory::prepare(const BasisPlan& plan, std::span<const EigenbasisPointer> others) {
  if (!basis_type(plan.kind).meshed) return false;
  const EigenRequest least = planner_.eigen_request(plan, 1);
  if (eigenbasis_ && fits(*eigenbasis_, settings_.domain, least)) return false;

  const Phase phase(session_.reporter, "eigenbasis");
  const bool replaced = eigenbasis_ != nullptr;
  EigenRequest request = planner_.eigen_request(plan, replaced ? later_margin : first_margin);
  if (replaced) {
    // The new one also covers the old, so that a run that finds it cached gives the same results.
    if (!request.exact_padding)
      request.padding = std::max(request.padding, padding_of(*eigenbasis_));
    request.most_step = std::min(request.most_step, step_of(*eigenbasis_));
    if (request.wavenumber > 0) {
      request.wavenumber =
          std::max(request.wavenumber, std::sqrt(eigenvalues(*eigenbasis_).back()));
    }
  }
  saved_.clear();
  EigenbasisPointer smaller = std::exchange(eigenbasis_, nullptr);
  for (const EigenbasisPointer& other : others) {
    if (!eigenbasis_ && other && suits(*other, least)) eigenbasis_ = other;
  }
  if (!eigenbasis_ && !replaced) eigenbasis_ = cached_eigenbasis(least);
  if (!eigenbasis_) {
    eigenbasis_ = solve_eigenbasis(session_.comm, settings_.domain, request, session_.reporter,
                                   std::move(smaller));
    session_.storage.cache_eigenbasis(field_, store_eigenbasis(*eigenbasis_));
  }
  saved_.save({eigenbasis_});
  return replaced;
}

BasisPointer BasisFactory::basis(const BasisPlan& plan, const Prior& prior) const {
  const BasisType& type = basis_type(plan.kind);
  const auto build = [&] {
    const ModeSelection selection = planner_.selection(plan);
    const SineOptions box{plan.features, plan.lengthscales, planner_.padding(plan),
                          settings_.basis.boundary.value_or(Boundary::dirichlet), selection.band};
    return type.build({session_.comm, settings_.domain, prior, seed_, box, has_coast(plan),
                       eigenbasis_, selection, sites_});
  };
  if (type.sizing == BasisType::Sizing::grid || type.sizing == BasisType::Sizing::rows)
    return build();
  BasisPointer built;
  session_.comm.agree([&] { built = build(); });
  return built;
}

// The automatic padding keeps a box's boundaries too far away to matter.
bool BasisFactory::has_coast(const BasisPlan& plan) const {
  return settings_.basis.boundary == Boundary::coast &&
         (plan.kind == BasisKind::laplacian ||
          (plan.kind == BasisKind::sine && settings_.basis.padding));
}

Vector BasisFactory::key(const BasisPlan& plan, const Prior& prior) const {
  const KernelShape shape = KernelShape::of(prior, settings_.domain);
  return has_coast(plan) ? shape.store() : basis_type(plan.kind).key(shape);
}

}  // namespace featureflow
