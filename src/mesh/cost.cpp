// A long record's windows, and what a plan costs.
#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "basis/mesh.hpp"
#include "mesh/plan.hpp"
#include "parallel/memory.hpp"
#include "prior/kernels.hpp"

namespace featureflow {
namespace {

// Windows overlap until the prior's correlation has fallen to this. Two of them then agree to
// within that share of a standard deviation, even where there are no rows.
constexpr double forgotten = 0.03;
// A window's core is this many overlaps long, so that at most two fifths of the work is done twice.
constexpr double core_overlaps = 3;
// A record whose factor and ensemble take fewer bytes than this is not worth cutting.
constexpr double least_cut_bytes = 4e8;
// Below this many entries a factor is held by every rank: a solve then needs no messages.
constexpr double most_repeated_entries = 3e7;
// With this many members the error of a standard deviation is 4% (rms). Small problems afford more.
constexpr double least_members = 320, most_members = 1280, small_ensemble = 2e7;
constexpr double chain_members = 512;
// MUMPS's work space adds about half to the factor.
constexpr double bytes_an_entry = 12;
// How many matrices of the size of a batch each rank holds at once.
constexpr double batch_copies = 3, chain_copies = 10;
// Narrow batches solve more slowly, so memory up to this is not worth saving.
constexpr double small_batch_bytes = 1e9;

// In whole batches. Chains keep two states for each draw.
double ensemble_size(double unknowns, double draws, bool guided) {
  constexpr double batch = 32;
  const double least =
      guided ? chain_members : std::clamp(small_ensemble / unknowns, least_members, most_members);
  return batch * std::ceil(std::max(guided ? 2 * draws : draws, least) / batch);
}

}  // namespace

double Window::share(double time) const {
  if (fade == 0) return time >= core_from && time < core_to ? 1 : 0;
  return std::clamp(std::min(time - core_from, core_to - time) / (2 * fade) + 0.5, 0.0, 1.0);
}

bool is_repeated(const FactorCost& factor, std::size_t ranks) {
  return ranks == 1 || factor.entries < most_repeated_entries;
}

std::size_t affordable_batch(double unknowns, const FactorCost& factor, std::size_t ranks) {
  const double room =
      std::max(small_batch_bytes, bytes_an_entry * factor.entries / static_cast<double>(ranks));
  std::size_t batch = batch_columns;
  while (batch > 1 && batch_copies * sizeof(double) * unknowns * double(batch) > room) batch /= 2;
  return batch;
}

void MeshPlanner::survey_ties(const Conditions& conditions, const Communicator& comm) {
  divisible_ = settings_.parameters.empty() &&
               std::ranges::all_of(fields_, [](const OfField& own) { return own.days > 0; });
  const auto time = settings_.domain.find_axis("time");
  if (!time || !divisible_) return;
  for (const Condition& condition : conditions.items) {
    if (const auto* areal = std::get_if<ArealRows>(&condition.rows)) {
      bool lasts = false;
      for (std::size_t box = 0; box < areal->value.size(); ++box) {
        for (std::size_t i = areal->starts[box]; i < areal->starts[box + 1]; ++i) {
          lasts =
              lasts || condition.points(i, *time) != condition.points(areal->starts[box], *time);
        }
      }
      if (comm.any(lasts)) divisible_ = false;
    }
    for (const Offset& offset : condition.offsets) {
      Matrix ends(offset.keys.rows(), 2, -HUGE_VAL);  // minus the first time, and the last
      for (std::size_t i = 0; i < offset.group.size(); ++i) {
        const std::span<double> own = ends.row(offset.group[i]);
        own[0] = std::max(own[0], -condition.points(i, *time));
        own[1] = std::max(own[1], condition.points(i, *time));
      }
      comm.max(ends.flat());
      for (std::size_t g = 0; g < ends.rows(); ++g) {
        longest_group_ = std::max(longest_group_, ends(g, 0) + ends(g, 1));
      }
    }
  }
}

double MeshPlanner::overlap(const Hyperparameters& theta) const {
  double longest = 0;
  for (std::size_t f = 0; f < fields_.size(); ++f) {
    const Domain& domain = settings_.fields[f].domain;
    const CovariancePointer kernel =
        make_covariance(Kernel::matern, {1, 1, matern_order(theta.priors[f], true)});
    double lag = 1;
    while (kernel->correlation(lag * lag, 0) > forgotten) lag += 0.05;
    longest = std::max(longest, lag * axis_lengthscales(theta.priors[f],
                                                        domain)[domain.find_axis("time").value()]);
  }
  return longest + longest_group_;
}

std::vector<Window> MeshPlanner::windows(const MeshPlan& plan, const Hyperparameters& theta) const {
  const double days = fields_[0].days;
  const auto small = [&](double length) {
    constexpr double bytes_a_value =
        2500;  // its members, and its part of the blocks that are solved for
    double bytes = sizeof(double) * factor_cost(plan, length).entries;
    for (std::size_t f = 0; f < fields_.size(); ++f)
      bytes += bytes_a_value * values(f, plan.fields[f], length);
    return bytes < least_cut_bytes;
  };
  if (!divisible_ || small(days)) return {Window()};
  // The chains of neighbouring windows are independent, so their draws are blended gradually.
  const double margin = overlap(theta), fade = guided_ ? margin / 2 : 0;
  double core = core_overlaps * margin;
  while (small(2 * core) && core < days) core *= 2;
  // The first and the last core reach the record's ends, and so are one margin longer.
  const double count = std::ceil((days - 2 * (margin + fade)) / core);
  if (count < 2) return {Window()};
  core = (days - 2 * (margin + fade)) / count;
  const Domain& domain = settings_.domain;
  const double start =
      domain.axes()[domain.find_axis("time").value()].nodes[0] - domain.halo().time + margin + fade;
  std::vector<Window> all(static_cast<std::size_t>(count), Window{.fade = fade});
  for (std::size_t k = 1; k < all.size(); ++k) {
    const double cut = all[k].core_from = all[k - 1].core_to =
        start + core * static_cast<double>(k);
    all[k].from = cut - margin - fade;
    all[k - 1].to = cut + margin + fade;
  }
  return all;
}

std::array<double, max_dimensions + 1> MeshPlanner::node_counts(std::size_t field,
                                                                const FieldPlan& plan,
                                                                double days) const {
  const OfField& own = fields_[field];
  const Domain& domain = settings_.fields[field].domain;
  const auto lines = static_cast<double>(own.lines.size());
  const double wet = static_cast<double>(std::ranges::count(own.grid.inside, 1)) /
                     static_cast<double>(own.grid.size());
  std::array<double, max_dimensions + 1> counts{1, 1, 1, 1};
  for (std::size_t a = 0; a < own.lines.size(); ++a) {
    const laplacian::Line& line = own.grid.lines[a];
    const double step = plan.shape.steps[own.lines[a]];
    const double grid = snap_step(own.grid, line.name, step, own.no_flux_mask).grid;
    const double padding = plan.shape.padding / step;  // its cells grow, unless its width was given
    const double beyond =
        domain.halo().space / step +
        (plan.shape.longest_step > 0 ? std::min(padding, 3 * std::log1p(padding)) : padding);
    counts[a] = std::max(
        1.0, (double(line.size() - 1) * grid / step + 1 + (line.periodic ? 0 : 2 * beyond)) *
                 std::pow(wet, 1 / lines));
  }
  if (own.days > 0) {
    counts.back() =
        std::ceil(std::min(days, own.days) / plan.shape.steps[domain.find_axis("time").value()]) +
        1;
  }
  return counts;
}

// Nested dissection follows the largest mesh. The other meshes' nodes add to its separators.
FactorCost MeshPlanner::factor_cost(const MeshPlan& plan, double days) const {
  std::vector<FactorCost> costs;
  for (std::size_t f = 0; f < fields_.size(); ++f) {
    if (!meshed(f)) continue;
    const FieldPlan& own = plan.fields[f];
    costs.push_back(
        lattice_cost(node_counts(f, own, days),
                     {own.space_reach(), own.space_reach(), own.space_reach(), own.time_reach()},
                     static_cast<double>(own.space.parts())));
  }
  FactorCost roots;
  for (const FactorCost& cost : costs) {
    roots.flops += std::cbrt(cost.flops);
    roots.entries += std::sqrt(cost.entries);
  }
  return {std::pow(roots.flops, 3), std::pow(roots.entries, 2)};
}

MeshCost MeshPlanner::cost(const MeshPlan& plan, const Hyperparameters& theta, std::size_t ranks,
                           double features) const {
  const std::vector<Window> all = windows(plan, theta);
  const Window& typical = all[all.size() / 2];
  const double days = all.size() > 2    ? typical.to - typical.from
                      : all.size() == 2 ? fields_[0].days / 2 + typical.core_from - typical.from
                                        : HUGE_VAL;
  MeshCost cost{offsets_, offsets_ / double(all.size()), factor_cost(plan, days),
                double(all.size())};
  double stencil = features, matrix = 0;
  for (std::size_t f = 0; f < fields_.size(); ++f) {
    if (!meshed(f)) continue;
    const FieldPlan& own = plan.fields[f];
    const auto count = [&](double length) { return values(f, own, length); };
    const auto parts = static_cast<double>(own.space.parts()),
               lines = static_cast<double>(fields_[f].lines.size());
    cost.unknowns += count(HUGE_VAL);
    cost.solved += parts * count(days);
    stencil += parts *
               std::pow(own.on_nodes               ? 1
                        : own.shape.smoothness > 1 ? 4
                                                   : 2,
                        lines) *
               (own.on_layers ? 1 : 2);
    matrix += parts * count(days) * std::pow(1.5 * own.space.degree() + 1, lines) *
              (own.time.degree() + 0.5);
  }
  // Features are coupled to everything, and so are the factor's last rows.
  cost.factor.flops +=
      features * (4 * cost.factor.entries + features * cost.solved + 10 * features * rows_);
  cost.factor.entries += features * (cost.solved + features / 2);
  matrix += features * cost.solved;
  const double members = cost.members =
      ensemble_size(cost.solved, static_cast<double>(settings_.sampler.draws), guided_);
  const auto share = 1 / static_cast<double>(ranks);
  const double rows = rows_ / cost.windows;
  const bool learns = !settings_.learning.parameters.empty() || !settings_.learning.maps.empty();
  // Chains and learning need all their columns together.
  if (!guided_ && !learns) cost.batch = affordable_batch(cost.solved, cost.factor, ranks);
  cost.bytes =
      cost.factor.entries * bytes_an_entry * (is_repeated(cost.factor, ranks) ? 1 : share) +
      share *
          (matrix * 30 + rows * (stencil * 14 + 80) + cost.solved * members * (guided_ ? 8 : 4)) +
      cost.solved * double(cost.batch) * sizeof(double) * (guided_ ? chain_copies : batch_copies) +
      offsets_ * members * 16;
  cost.stored = cost.unknowns * members * 4;
  // Solves run at a third of a factorisation's flop rate. Chains take about a dozen solves for each
  // state, and a search about a dozen factorisations.
  const double searches = learns ? 12 : 0;
  const double solve = 3 * (4 * cost.factor.entries + 4 * rows * stencil + 200 * cost.solved);
  const double factorisation = cost.factor.flops + 2e3 * matrix + 2e4 * rows;
  const double a_flop = cost.windows / 25e9, a_member = (guided_ ? 12 : 1) * solve;
  cost.seconds = a_flop * ((searches + 2) * (guided_ ? 4 : 1) * factorisation + members * a_member +
                           50 * searches * solve);
  cost.extra_seconds = a_flop * (members - ensemble_size(cost.solved, 0, guided_)) * a_member;
  return cost;
}

double MeshPlanner::values(std::size_t field, const FieldPlan& plan, double days) const {
  const auto counts = node_counts(field, plan, days);
  return counts[0] * counts[1] * counts[2] * counts[3];
}

Demand MeshPlanner::demand(const MeshPlan& plan, const Hyperparameters& theta, std::size_t ranks,
                           double features, double allowed) const {
  const MeshCost own = cost(plan, theta, ranks, features);
  Demand result{
      fmt::format("{:.3g} unknowns{}, a factor of {}, and {} draws", own.unknowns + features,
                  own.windows > 1 ? fmt::format(" in {} windows", own.windows) : "",
                  describe_bytes(own.factor.entries * sizeof(double)), settings_.sampler.draws)};
  // The program and the rows need room too.
  constexpr double usable = 0.85, most_ranks = 4096, widening = 1.2;
  constexpr int most_widenings = 150;
  const auto fits = [&](const MeshPlan& other, double count) {
    return cost(other, theta, static_cast<std::size_t>(count), features).bytes <= usable * allowed;
  };
  std::vector<std::string> cures;
  auto count = static_cast<double>(ranks + 1);
  while (count < most_ranks && !fits(plan, count)) count = std::ceil(widening * count);
  if (count < most_ranks)
    cures.push_back(fmt::format("use {} ranks with as much memory each", count));
  MeshPlan wider = plan;
  for (int times = 0; times < most_widenings; ++times) {
    std::vector<std::string> spacings;
    for (std::size_t f = 0; f < fields_.size(); ++f) {
      if (!meshed(f)) continue;
      const Domain& domain = settings_.fields[f].domain;
      const bool in_time = fields_[f].lines.empty();
      double step = 0;
      for (std::size_t a = 0; a < domain.dimensions(); ++a) {
        if (domain.is_time(a) == in_time)
          step = std::max(step, wider.fields[f].shape.steps[a] *= widening);
      }
      spacings.push_back(fmt::format(
          "{:.2g}{}", step, fields_.size() > 1 ? " for '" + settings_.fields[f].name + "'" : ""));
    }
    if (!fits(wider, static_cast<double>(ranks))) continue;
    cures.push_back(fmt::format("set basis.spacing to {}", fmt::join(spacings, " and ")));
    break;
  }
  result.advice = cures.empty() ? "lower sampler.draws, or use fewer offsets or features"
                                : fmt::format("{}", fmt::join(cures, ", or "));
  return result;
}

}  // namespace featureflow
