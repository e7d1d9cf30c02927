#include "inference/basis_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "basis/dense.hpp"
#include "condition/quadratic.hpp"
#include "domain/chart.hpp"
#include "featureflow/error.hpp"
#include "inference/corrector.hpp"
#include "numerics/blas.hpp"

namespace featureflow {
namespace {

constexpr double most_automatic = 8000;

bool is_spectral(BasisKind kind) {
  return kind == BasisKind::sine || kind == BasisKind::laplacian;
}

// Modes below wavenumber 1 in unit volume.
double weyl_constant(std::size_t dimensions) {
  using std::numbers::pi;
  return std::array{1.0, 1 / pi, 1 / (4 * pi), 1 / (6 * pi * pi)}.at(dimensions);
}

// Random frequencies follow the spectrum, so beyond some wavenumber they lie further apart than the
// domain's own modes. This is the share of the prior's variance out there.
double fourier_tail(Kernel kernel, std::size_t axes, double modes, double features) {
  double least = INFINITY, missed = 1;
  for (int step = 0; step < 200; ++step) {
    const double wavenumber = 0.1 * std::pow(1.05, step);
    const double tail = spectral_tail(kernel, axes, wavenumber);
    const double cost = tail + modes * std::pow(wavenumber, axes) / features;
    if (cost < least) missed = tail;
    least = std::min(least, cost);
  }
  return missed;
}

}  // namespace

Vector BasisPlan::store() const {
  return {static_cast<double>(kind), lengthscales[0], lengthscales[1],
          lengthscales[2],           cutoff,          static_cast<double>(features)};
}

BasisPlan BasisPlan::restore(const Vector& stored) {
  return {static_cast<BasisKind>(stored.at(0)),
          {stored.at(1), stored.at(2), stored.at(3)},
          stored.at(4),
          static_cast<std::size_t>(stored.at(5))};
}

BasisPlanner::BasisPlanner(const Settings& settings, const Conditions& conditions,
                           const Communicator& comm)
    : settings_(settings),
      conditions_(conditions),
      dimensions_(settings.domain.dimensions()),
      replicated_(conditions.replicated) {
  if (settings.domain.is_time(0) && dimensions_ > 1) space_axis_ = 1;
  const Communicator rows = replicated_ ? Communicator::self() : comm;
  for (const Condition& condition : conditions.items) {
    const auto* areal = std::get_if<ArealRows>(&condition.rows);
    const double points = rows.sum(static_cast<double>(condition.points.rows()));
    rows_ += areal != nullptr ? rows.sum(static_cast<double>(areal->value.size())) : points;
    if (is_conjugate(condition)) {
      conjugates_ += 1;
    } else {
      guided_probes_ += points * static_cast<double>(condition.probes().size());
    }
    for (const Probe& probe : condition.probes())
      highest_order_ = std::max(highest_order_, probe.total_order());
    for (const Offset& offset : condition.offsets) offsets_ += double(offset.keys.rows());
  }
}

bool BasisPlanner::automatic_size() const {
  return is_spectral(settings_.basis.kind) && !settings_.basis.features;
}

// A wall 2.5 length scales away changes an RBF prior's variance by 4e-6, and one at 2 by 3e-4.
PerAxis BasisPlanner::padding(const BasisPlan& plan) const {
  PerAxis result{};
  for (std::size_t a = 0; a < dimensions_; ++a) {
    const bool given =
        settings_.basis.padding && (dimensions_ == 1 || !settings_.domain.is_time(a));
    result[a] = given ? settings_.basis.padding.value()
                      : (dimensions_ == 3 ? 2 : 2.5) * plan.lengthscales[a];
  }
  return result;
}

// A Laplacian basis leaves out an axis that is a slice with no halo.
bool BasisPlanner::spans(BasisKind kind, std::size_t axis) const {
  const Domain& domain = settings_.domain;
  return kind != BasisKind::laplacian || domain.axes()[axis].nodes.size() > 1 ||
         (domain.is_time(axis) ? domain.halo().time : domain.halo().space) > 0;
}

std::size_t BasisPlanner::spanned(BasisKind kind) const {
  std::size_t count = 0;
  for (std::size_t a = 0; a < dimensions_; ++a) count += spans(kind, a) ? 1 : 0;
  return std::max<std::size_t>(count, 1);
}

// Modes below a scaled wavenumber of 1.
double BasisPlanner::density(const BasisPlan& plan) const {
  const PerAxis pad = padding(plan);
  const Chart::Box box = Chart(settings_.domain).box();
  const bool masked = plan.kind == BasisKind::laplacian;
  double volume = masked ? padded_volume(settings_.domain, pad[space_axis_]) : 1;
  for (std::size_t a = 0; a < dimensions_; ++a) {
    if (!spans(plan.kind, a)) continue;
    if (!masked || settings_.domain.is_time(a)) volume *= box.high[a] - box.low[a] + 2 * pad[a];
    volume /= plan.lengthscales[a];
  }
  return weyl_constant(spanned(plan.kind)) * volume;
}

// The variance left out should be a twentieth of the posterior's where the conditions are.
double BasisPlanner::tolerable_tail(const BasisPlan& plan, double information) const {
  const double freedom =
      std::min(rows_, std::max(1.0, density(plan) * std::pow(2.5, spanned(plan.kind))));
  return information > 0 ? std::clamp(0.05 * freedom / information, 1e-14, 1.0) : 1;
}

// Leaving out more than this earns a warning.
double BasisPlanner::worst_tail(const BasisPlan& plan, double information) const {
  return std::clamp(20 * tolerable_tail(plan, information), 1e-5, 5e-3);
}

// A power of two.
double BasisPlanner::fourier_size(const BasisPlan& plan, Kernel kernel, double tail) const {
  double features = 64;
  const double modes = density(plan);
  while (features < 1e9 && fourier_tail(kernel, dimensions_, modes, features) > tail) features *= 2;
  return features;
}

BasisPlan BasisPlanner::plan(BasisKind kind, const Prior& prior, double information) const {
  BasisPlan plan{kind};
  const bool needs_prior = kind != BasisKind::laplacian || !settings_.basis.features ||
                           (!settings_.basis.padding && has_open_edge(settings_.domain));
  if (needs_prior || !prior.lengthscales.empty()) {
    plan.lengthscales = axis_lengthscales(prior, settings_.domain);
  }
  if (kind == BasisKind::dense) {
    plan.features = settings_.domain.inside_nodes().size();
    return plan;
  }
  const std::size_t axes = spanned(kind);
  const double modes = density(plan), power = static_cast<double>(axes);
  const auto count = [&](double tail) {
    return modes * std::pow(spectral_cutoff(prior.kernel, axes, tail), power);
  };
  // The more features cost, the more of the prior's variance may be left out.
  double features = std::max({8.0, std::min(count(1e-12), guided_probes_ > 0 ? 128.0 : 300.0),
                              std::min(count(2e-5), 2000.0), std::min(count(1e-3), 4000.0),
                              std::min(count(2e-2), most_automatic)});
  // Features beyond a few for each row buy nothing, and guided conditions pay dearly for them.
  double affordable = std::clamp(4 * rows_, 2000.0, most_automatic);
  if (guided_probes_ > 0) affordable = std::min(affordable, 3 * features);
  features = std::max(features, std::min(count(tolerable_tail(plan, information)), affordable));
  if (kind == BasisKind::fourier) {
    const double needed = fourier_size(plan, prior.kernel, worst_tail(plan, information));
    features =
        std::clamp(std::max(2 * features, std::min(needed, affordable)), 1024.0, most_automatic);
  }
  plan.features = settings_.basis.features.value_or(static_cast<std::size_t>(std::ceil(features)));
  plan.cutoff = std::pow(static_cast<double>(plan.features) / modes, 1 / power);
  return plan;
}

bool BasisPlanner::serves(const BasisPlan& have, const BasisPlan& want) const {
  if (!is_spectral(have.kind)) return have.features * 10 >= want.features * 8;
  const bool walled = have.kind == BasisKind::laplacian && !has_open_edge(settings_.domain);
  if (walled && !automatic_size() && !settings_.domain.find_axis("time")) return true;
  for (std::size_t a = 0; a < dimensions_; ++a) {
    const double ratio = want.lengthscales[a] / have.lengthscales[a];
    if (ratio > 1.15 || have.cutoff * ratio < 0.95 * want.cutoff) return false;
  }
  return true;
}

EigenRequest BasisPlanner::eigen_request(const BasisPlan& plan, double margin) const {
  const BasisOptions& options = settings_.basis;
  EigenRequest request{options.boundary.value_or(Boundary::dirichlet), padding(plan)[space_axis_],
                       options.padding.has_value()};
  if (!request.exact_padding && margin == 1) request.padding *= 0.8;
  if (options.features && !settings_.domain.find_axis("time")) {
    request.modes = *options.features;
  } else {
    // Weyl's law overcounts between walls, so a fixed size asks for more.
    request.wavenumber =
        margin * (options.features ? 1.3 : 1) * plan.cutoff / plan.lengthscales[space_axis_];
    request.modes = 1;
  }
  return request;
}

ModeSelection BasisPlanner::selection(const BasisPlan& plan) const {
  const std::size_t time = settings_.domain.find_axis("time").value_or(0);
  return {plan.lengthscales[space_axis_], plan.lengthscales[time], padding(plan)[time], plan.cutoff,
          settings_.basis.features};
}

double BasisPlanner::bytes(const BasisPlan& plan, std::size_t ranks) const {
  const SamplerOptions& sampler = settings_.sampler;
  const double n = static_cast<double>(plan.features) + offsets_;
  const auto draws = static_cast<double>(sampler.draws);
  double squares = conjugates_ + (conjugates_ > 0 ? 1 : 0), columns = 3 * draws, rows = 0;
  if (plan.kind == BasisKind::dense) squares += 1;
  if (guided_probes_ > 0) {
    const bool corrected = sampler.method == Method::calibrated;
    squares += corrected ? 4 : 0;
    columns += corrected ? 2 * draws + 40.0 * static_cast<double>(chains_for(sampler.draws))
                         : 2 * draws * static_cast<double>(sampler.bridge_draws);
    // Large sets of rows share about one node in 25, and have 16 weights each.
    const double mine = guided_probes_ / (replicated_ ? 1 : static_cast<double>(ranks));
    const double nodes = std::min(mine, 2000 + mine / 25);
    rows = std::min(nodes * n, Decoder::default_keep / 8.0) + 18 * mine;
  }
  if (conjugates_ > 0) {
    // Gaussian rows pass through in chunks, whose blocks of 512 each have a skeleton of a few
    // nodes.
    const double mine = (rows_ - guided_probes_) / (replicated_ ? 1 : static_cast<double>(ranks));
    const double chunk = std::clamp(mine, 1.0, 0x1p18),
                 skeleton = 12 + 8 * std::sqrt(512 * n / chunk);
    const double nodes = chunk * std::min(skeleton / 512, 1.0);
    rows += std::min(nodes * n, 0x1p24) + (skeleton < 256 ? chunk * skeleton : 0);
  }
  double total = 8 * (squares * n * n + columns * n + rows + std::min(rows_, 2048.0) * n);
  if (plan.kind == BasisKind::laplacian && n < 1e6) {
    const EigenMemory eigen = eigenbasis_memory(settings_.domain, eigen_request(plan, 1.1), ranks);
    total = std::max(eigen.solving, total + eigen.holding);
  }
  return total;
}

bool BasisPlanner::review_geometry(BasisKind kind, Reporter& log) const {
  const BasisOptions& options = settings_.basis;
  const bool masked = kind == BasisKind::laplacian;
  const bool walled =
      options.padding == 0.0 ? is_spectral(kind) : masked && has_wall(settings_.domain);
  if (options.boundary && !walled) {
    log.warn(
        "basis.boundary has no wall to apply to: use kind = \"laplacian\" with a mask, or padding "
        "= 0");
  }
  const double stretch = masked ? 1 : Chart(settings_.domain).stretch();
  if (stretch > 1.1) {
    log.warn(
        fmt::format("the map projection shortens the length scale by up to {:.0f}% on this "
                    "domain; basis.kind = \"laplacian\" works on the sphere itself",
                    100 * (1 - 1 / stretch)));
  }
  return stretch < 1.3;
}

bool BasisPlanner::review(const BasisPlan& plan, const Model& model, const Prior& prior,
                          double information, Reporter& log) const {
  const bool shaped = review_geometry(plan.kind, log);
  BasisPlan now = plan;
  now.lengthscales = axis_lengthscales(prior, settings_.domain);
  const std::size_t axes = spanned(plan.kind);
  double modes = density(now), tail = 0;
  if (const std::optional<double> volume = model.basis()->volume(); volume && !automatic_size()) {
    // The padding may have been chosen for a longer length scale.
    modes = weyl_constant(axes) * *volume;
    for (std::size_t a = 0; a < dimensions_; ++a)
      modes /= spans(plan.kind, a) ? now.lengthscales[a] : 1;
  }
  const double power = static_cast<double>(axes);
  if (plan.kind == BasisKind::dense) {
    for (const Condition& condition : conditions_.items) {
      tail = std::max(tail, model.ranks().max(variance_missed(*model.basis(), condition.points)));
    }
  } else if (plan.kind == BasisKind::fourier) {
    tail = fourier_tail(prior.kernel, axes, modes, static_cast<double>(plan.features));
  } else {
    tail = spectral_tail(prior.kernel, axes, std::pow(double(plan.features) / modes, 1 / power));
  }
  if (prior.kernel != Kernel::rbf && highest_order_ > 0) {
    log.warn(
        "a Matern field's derivatives have fine detail that no basis holds, so conditions on "
        "them act on a smoothed field; see how much the result changes with more basis.features");
  }

  const double tolerable = worst_tail(now, information);
  if (tail <= tolerable) return shaped;
  const double wanted = modes * std::pow(spectral_cutoff(prior.kernel, axes, tolerable / 4), power);
  std::string remedy = fmt::format(
      "set basis.features to about {:.0f}, or use a smaller domain or a smoother kernel", wanted);
  if (plan.kind == BasisKind::dense) {
    remedy = "use a finer grid that covers the rows, or another basis.kind";
  } else if (plan.kind == BasisKind::fourier) {
    remedy =
        fmt::format("this takes about {:.0f} random features, or {:.0f} with basis.kind = \"sine\"",
                    fourier_size(now, prior.kernel, tolerable), wanted);
  }
  log.warn(fmt::format(
      "{} features leave out detail of about {:.1f}% of the prior's standard deviation, so error "
      "bars may be too narrow; {}",
      plan.features, 100 * std::sqrt(tail), remedy));
  // Between sparse rows the posterior is far wider than at them, and hides more.
  return shaped && tail <= (4 * rows_ > double(plan.features) ? 3 : 10) * tolerable;
}

}  // namespace featureflow
