#include "learning/review.hpp"

#include <fmt/core.h>

#include "learning/ladder.hpp"
#include "learning/optimum.hpp"
#include "sampling/polish.hpp"

namespace featureflow {
namespace {

// A basis grows once its truncation error exceeds this fraction of the limit, since the final
// review may measure slightly more. One that started small (frugal) grows much sooner, while that
// is cheap. Growth aims at half the threshold.
constexpr double growth_excess = 0.7, frugal_excess = 0.15;
// A second eigensolve would take longer than all the rest, so a Laplacian basis waits longer.
constexpr double laplacian_excess = 0.85;
constexpr std::size_t cheap_features = 600;
// In nats: a gain that is worth moving for, and one that is a doubt if it is not taken.
constexpr double worthwhile_gain = 0.05, spoiling_gain = 1;
// How many times a search may resume after an examination has found a higher evidence.
constexpr std::size_t most_retries = 3;

// Replaces a field's plan by a larger one, if that is needed and affordable.
bool grow_basis(const Lesson& lesson, std::size_t field, const Truncation& truncation,
                Learned& learned) {
  const BasisPlanner& planner = lesson.factory.planner(field);
  BasisPlan& plan = learned.plan.fields[field];
  const bool eager = planner.load().frugal && plan.features < cheap_features;
  const bool solved = plan.kind == BasisKind::laplacian;
  const double wary = solved ? laplacian_excess : growth_excess;
  const double limit = eager && !solved ? frugal_excess : wary;
  if (truncation.excess() <= limit || !truncation.mendable(plan.kind)) return false;
  const Prior prior = lesson.unknowns.at(learned.point).priors[field];
  auto cutoff = planner.affordable_cutoff(plan, prior, truncation.wanted_tail(limit / 2));
  if (eager && (!cutoff || planner.features_below(plan, prior, *cutoff) > 2 * cheap_features)) {
    if (truncation.excess() <= wary) return false;
    cutoff = planner.affordable_cutoff(plan, prior, truncation.wanted_tail(growth_excess / 2));
  }
  if (!cutoff || *cutoff <= learned.needs.least_cutoffs[field]) return false;
  const BasisPlan larger =
      planner.plan(plan.kind, prior, learned.needs.information[field], *cutoff);
  if (larger.features <= plan.features + plan.features / 10) return false;
  lesson.session.reporter.info(
      fmt::format("the posterior of {} needs finer detail: going from {} features to {}",
                  planner.settings().name, plan.features, larger.features));
  learned.needs.least_cutoffs[field] = *cutoff;
  plan = larger;
  learned.mode = {};
  return true;
}

void restart_from(const Lesson& lesson, Vector point, Learned& learned) {
  learned.point = std::move(point);
  learned.mode = {};
  learned.doubts.clear();
  learned.record(learned.plan.features());
  keeps_basis(lesson, false, learned);
}

// Tries shorter length scales once, and returns to the earlier maximum if they lead to a lower one.
// False if the search should continue.
bool is_highest_top(const Lesson& lesson, double evidence, Learned& learned) {
  if (!learned.left_behind.empty()) {
    Vector earlier = std::exchange(learned.left_behind, {});
    if (earlier.back() <= evidence) return true;
    earlier.pop_back();
    restart_from(lesson, std::move(earlier), learned);
    return false;
  }
  if (std::exchange(learned.laddered, true)) return true;
  std::optional<Vector> better = shorter_and_better(lesson, learned);
  if (!better) return true;
  lesson.session.reporter.info(
      "shorter length scales explain the data better: going on from there");
  learned.left_behind = learned.point;
  learned.left_behind.push_back(evidence);
  restart_from(lesson, std::move(*better), learned);
  return false;
}

// False if the search should continue from a point of higher evidence.
bool review_point(const Lesson& lesson, EvidenceSurface& surface, Learned& learned,
                  bool may_search) {
  const Examination examination(lesson, surface, learned.point);
  const Optimum& optimum = examination.optimum();
  const bool small = optimum.gain <= spoiling_gain;
  const bool moves = may_search && optimum.gain > worthwhile_gain;
  // A short step to the top of a parabola needs no further search.
  const bool searches = moves && (optimum.flat || !small) && learned.retries < most_retries;
  learned.errors = optimum.errors;
  if (!searches && small) learned.doubts = examination.doubts();
  if (searches || (moves && small)) {
    learned.point = optimum.better;
    learned.record(surface.features());
  }
  if (searches) {
    ++learned.retries;
    keeps_basis(lesson, false, learned);
    return false;
  }
  if (small) return !may_search || is_highest_top(lesson, optimum.value + optimum.gain, learned);
  if (!lesson.unknowns.learns()) return true;  // the chains need only start nearby
  learned.doubts = {fmt::format(
      "learning had not settled after {} rounds: the log evidence is at least {:.1f} higher "
      "nearby; {}, or start nearer the answer",
      learned.round, optimum.gain,
      lesson.settings.learning.scheme == Scheme::evidence ? "raise learning.rounds"
                                                          : "use learning.scheme = \"evidence\"")};
  return true;
}

}  // namespace

bool review_learning(const Lesson& lesson, Learned& learned, bool may_mend) {
  const Settings& settings = lesson.settings;
  const bool calibrated = settings.sampler.method == Method::calibrated;
  const bool searches = !learned.point.empty() &&
                        (settings.learning.scheme == Scheme::evidence || !lesson.unknowns.learns());
  if (!calibrated && !searches) return true;  // the paper's method is not vouched for anyway

  const ModelFactory::Hold hold(lesson.factory, lesson.unknowns.at(learned.point));
  std::optional<EvidenceSurface> made;
  const auto surface = [&]() -> EvidenceSurface& {
    if (made) return *made;
    learned.mode = made.emplace(lesson, learned, EvidenceSurface::ModeUse::keep).mode();
    return *made;
  };
  const bool may_search = may_mend && searches && learned.round < most_rounds(settings.learning);

  // Only a basis that may grow is worth building before the point is final.
  const bool outlined = lesson.in_row_space(learned) && !lesson.factory.has_automatic_size();
  const ModelPointer model =
      outlined ? lesson.factory.outline(learned.plan, lesson.unknowns.at(learned.point))
               : lesson.model(learned);
  const bool gaussian = model->shape().unimodal && model->shape().constant_curvature;
  const bool may_grow = may_mend && calibrated && lesson.factory.has_automatic_size() &&
                        (model->shape().unimodal || !learned.point.empty() || settings.composite());
  if (may_grow || (!model->guided() && !outlined)) {
    const std::vector<Truncation> truncation = measure_truncation(
        lesson.factory, learned.plan, settings.domain, lesson.target(learned.plan, learned.point),
        learned.needs.information, [&] { return surface().mode(); });
    bool grown = false;
    for (std::size_t f = 0; f < truncation.size() && may_grow; ++f) {
      grown = grow_basis(lesson, f, truncation[f], learned) || grown;
    }
    if (grown) {
      learned.settled = !may_search;
      return false;
    }
    if (gaussian) learned.truncation = truncation;
  }
  if (learned.point.empty() || review_point(lesson, surface(), learned, may_search)) return true;
  learned.settled = false;
  learned.truncation.clear();
  return false;
}

void review_sampler(const Target& target, const SamplerOptions& options, Doubts& doubts) {
  if (options.method != Method::calibrated) {
    doubts.add(uncorrected_sampler);
  } else if (needs_polish(target)) {
    doubts.add(
        "areal maxima and minima this precise cannot be sampled exactly: the draws fit them, but "
        "their spread is approximate; more noise would let the corrector run");
  }
}

std::vector<Truncation> final_truncation(const Lesson& lesson, const Learned& learned,
                                         const Target& target,
                                         const std::function<Matrix()>& posterior) {
  if (!learned.truncation.empty()) return learned.truncation;
  return measure_truncation(lesson.factory, learned.plan, lesson.settings.domain, target,
                            learned.needs.information, posterior);
}

}  // namespace featureflow
