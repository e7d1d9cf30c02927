#include "learning/ladder.hpp"

#include <algorithm>
#include <cmath>

#include "learning/evidence_surface.hpp"

namespace featureflow {
namespace {

// The ratio of successive trial length scales, or rungs. One round of search from each covers the
// gap to the next.
constexpr double rung_factor = 3;
constexpr std::size_t most_rungs = 5;
// In nats. This is more than the small bases' truncation could explain.
constexpr double clear_gain = 3;
// About a second of a core, for all the rungs together.
constexpr double most_flops = 5e10;
// That budget allows a few rungs on a kernel basis of this size.
constexpr double few_sites = 800;

// The change of the point that multiplies a field's length scales by e; empty if none does.
Vector lengthening(const Unknowns& unknowns, const Vector& point, std::size_t field) {
  constexpr double step = 0.1;
  const Prior here = unknowns.at(point).priors[field];
  Vector change(point.size());
  bool any = false;
  for (std::size_t i = 0; i < point.size(); ++i) {
    const Number number = unknowns.items()[i].number;
    if (number.kind != Number::Kind::lengthscale && number.kind != Number::Kind::parameter)
      continue;
    Vector moved = point;
    moved[i] += step;
    const Prior there = unknowns.at(moved).priors[field];
    for (std::size_t k = 0; k < here.lengthscales.size() && change[i] == 0; ++k) {
      const double rate = std::log(there.lengthscales[k].value / here.lengthscales[k].value) / step;
      if (rate != 0) change[i] = number.kind == Number::Kind::parameter ? 1 / rate : 1;
    }
    any = any || change[i] != 0;
  }
  return any ? change : Vector();
}

// The settings with small sine bases; absent if sines cannot stand in for a Laplacian basis. A
// kernel basis is kept where sines would mislead, or where it is cheap.
std::optional<Settings> on_sines(const Lesson& lesson, bool on_rows) {
  Settings settings = lesson.settings;
  settings.frugal = true;
  for (std::size_t f = 0; f < settings.fields.size(); ++f) {
    BasisOptions& basis = settings.fields[f].basis;
    if (basis.kind == BasisKind::laplacian && !sines_can_stand_in(lesson, f)) return std::nullopt;
    if (basis.kind == BasisKind::kernel &&
        (settings.fields[f].prior.lengthscale_factor || !nearly_flat(settings.fields[f].domain) ||
         (on_rows && lesson.factory.planner(f).load().sites <= few_sites))) {
      continue;
    }
    basis.kind = BasisKind::sine;
    basis.features.reset();
  }
  return settings;
}

class Ladder {
 public:
  Ladder(const Lesson& lesson, Settings settings, const Learned& learned)
      : settings_(std::move(settings)),
        session_(lesson.session.comm, silent_, nowhere_),
        factory_(settings_, lesson.factory.conditions(), lesson.unknowns.means(), session_),
        lesson_{settings_, lesson.unknowns, factory_, session_},
        needs_{learned.needs.information, Vector(settings_.fields.size())},
        shape_(lesson.in_row_space(learned) ? Model::Shape() : lesson.model(learned)->shape()) {}

  // Takes the rung's cost from the budget. False if it costs too much, or its length scales are
  // finer than the rows can resolve.
  bool affords(const Vector& point, std::size_t field) {
    const Hyperparameters theta = lesson_.unknowns.at(point);
    const ModelPlan plan = factory_.plan(theta, needs_);
    const BasisPlanner& planner = factory_.planner(field);
    const double rows = planner.load().rows;
    BasisPlan modes = plan.fields[field];
    if (modes.kind == BasisKind::kernel && !nearly_flat(planner.settings().domain)) {
      modes.kind = BasisKind::laplacian;  // counting these needs no projection
    }
    if (planner.features_below(modes, theta.priors[field], 1) > rows) return false;
    // Some twenty factorisations, and a pass over the rows for each of Newton's steps or the
    // flow's.
    const auto n = static_cast<double>(factory_.size(plan));
    const double passes = shape_.unimodal ? 10 : 300;
    const double flops = 20 * n * n * n + (rows + passes * shape_.probes) * n * std::min(n, 200.0);
    if (spent_ + flops > most_flops) return false;
    spent_ += flops;
    return true;
  }

  // Runs one round of search from `point`, and returns the log evidence that it reaches.
  double climb(Vector& point) {
    Learned trial{point, factory_.plan(lesson_.unknowns.at(point), needs_), needs_};
    const ModelFactory::Hold hold(factory_, lesson_.unknowns.at(point));
    if (!lesson_.can_search(trial)) return -HUGE_VAL;
    evidence_round(lesson_, trial);
    point = trial.point;
    return EvidenceSurface(lesson_, trial, EvidenceSurface::ModeUse::climb).value(point);
  }

 private:
  Settings settings_;
  Reporter silent_;
  Storage nowhere_;
  Session session_;
  ModelFactory factory_;
  Lesson lesson_;
  Needs needs_;
  Model::Shape shape_;
  double spent_ = 0;
};

}  // namespace

std::optional<Vector> shorter_and_better(const Lesson& lesson, const Learned& learned) {
  std::optional<Settings> settings = on_sines(lesson, lesson.in_row_space(learned));
  if (!settings) return std::nullopt;
  Ladder ladder(lesson, std::move(*settings), learned);
  std::optional<Vector> best;
  std::optional<double> to_beat;
  for (std::size_t f = 0; f < learned.plan.fields.size(); ++f) {
    Vector rung = learned.point;
    const Vector change = lengthening(lesson.unknowns, rung, f);
    for (std::size_t k = 0; k < most_rungs && !change.empty(); ++k) {
      for (std::size_t i = 0; i < rung.size(); ++i) rung[i] -= std::log(rung_factor) * change[i];
      if (std::pow(rung_factor, -double(k + 1)) < lesson.unknowns.least_scale(f)) break;
      if (rung != lesson.unknowns.within_bounds(rung) || !ladder.affords(rung, f)) break;
      if (Vector here = learned.point; !to_beat) to_beat = ladder.climb(here) + clear_gain;
      Vector point = rung;
      const double evidence = ladder.climb(point);
      if (!(evidence > *to_beat)) continue;
      to_beat = evidence;
      best = std::move(point);
    }
  }
  return best;
}

}  // namespace featureflow
