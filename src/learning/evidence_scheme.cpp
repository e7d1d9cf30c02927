// The default learning scheme: find the posterior's best mode, expand the likelihood there, and
// maximise the Laplace evidence within a trust region.
#include <algorithm>
#include <cmath>

#include "learning/evidence_surface.hpp"

namespace featureflow {
namespace {

using Kind = Unknowns::Kind;

// How far one round may move an unknown. The limit is shorter with guided conditions, whose
// expansion is valid only nearby.
double reach(const Unknowns::Item& item, bool guided) {
  if (item.shapes_basis()) return item.reach;
  if (item.kind() == Kind::mean) return guided ? 10 : 1e6;
  if (item.kind() == Kind::parameter) return guided ? 1 : 3;
  return std::log(guided ? 5.0 : 100.0);
}

// The expanded log evidence is quadratic in a mean, so two gradients give its maximum, however far
// the data lie from the start. Each mean moves by at most `most` prior standard deviations.
Maximum best_means(EvidenceSurface& surface, const Unknowns& unknowns, Vector point, double most) {
  double gain = 0;
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (unknowns.items()[i].kind() != Kind::mean) continue;
    const double sd = unknowns.amplitude(point, unknowns.items()[i].number.owner);
    Vector moved = point;
    moved[i] += sd;
    const double slope = surface.expanded(point).gradient[i];
    const double bend = (slope - surface.expanded(moved).gradient[i]) / sd;
    if (!(bend * sd * sd > 1e-9)) continue;
    const double step = std::clamp(slope / bend, -most * sd, most * sd);
    point[i] += step;
    gain += step * (slope - bend * step / 2);
  }
  return {point, gain};
}

// A search over many rows runs on small patches of them for a few rounds, and then on large ones.
// The review takes a Newton step on the true evidence, and any rounds that it asks for use that
// too. Returns whether this round is on small patches.
bool start_on_patches(const Lesson& lesson, const Learned& learned, EvidenceSurface& surface) {
  constexpr std::size_t small_rounds = 2, true_rounds = 3;
  if (learned.retries > 0 || learned.round + true_rounds >= most_rounds(lesson.settings.learning)) {
    return false;
  }
  using Size = PatchEvidence::Size;
  const bool small = learned.round < small_rounds;
  return surface.use_patches(small ? Size::small : Size::large, learned.point) && small;
}

}  // namespace

Outcome evidence_round(const Lesson& lesson, Learned& learned) {
  const Unknowns& unknowns = lesson.unknowns;
  EvidenceSurface surface(lesson, learned, EvidenceSurface::ModeUse::scout);
  const bool rough = start_on_patches(lesson, learned, surface);
  const Model& model = surface.model();
  learned.mode = surface.mode();
  // The expansion is trusted about as far as the mode lies from the prior's mean. With Gaussian
  // rows there is no limit, since they constrain the mean exactly.
  const double trusted = model.exact().empty() ? 10 + surface.mode_distance() : HUGE_VAL;

  const Maximum centred = best_means(surface, unknowns, learned.point, trusted);
  const Vector& start = centred.point;
  Vector reaches, lower = start, upper = start;
  for (std::size_t i = 0; i < start.size(); ++i) {
    reaches.push_back(reach(unknowns.items()[i], model.guided()));
    lower[i] -= reaches[i];
    upper[i] += reaches[i];
  }
  const Maximum best = maximise([&](const Vector& point) { return surface.slope(point); }, start,
                                unknowns.within_bounds(lower), unknowns.within_bounds(upper), 2e-3);
  learned.point = best.point;
  learned.record(surface.features());
  learned.needs.information = measure_information(model, unknowns.at(best.point), learned.mode);

  Outcome outcome;
  double longest = 0;
  for (std::size_t i = 0; i < start.size(); ++i) {
    const double moved = std::abs(best.point[i] - start[i]);
    longest = std::max(longest, unknowns.items()[i].shapes_basis() ? moved : moved / 3);
    outcome.bounded = outcome.bounded || moved > 0.9 * reaches[i];
  }
  // The expansion holds further where the curvature does not change.
  const bool steady = model.shape().constant_curvature && model.shape().unimodal;
  outcome.settled =
      best.gain < 0.02 || (longest < (steady ? 0.1 : 0.01) && (!steady || best.gain < 5));
  // Another round would repeat a costly slope, only to check what the review checks anyway.
  if (!outcome.bounded && surface.costly_and_smooth(best.point)) outcome.settled = true;
  if (rough || centred.gain > 0.5) outcome.settled = false;
  return outcome;
}

}  // namespace featureflow
