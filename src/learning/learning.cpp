#include "learning/learning.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "domain/chart.hpp"
#include "learning/laplace_evidence.hpp"
#include "learning/review.hpp"
#include "learning/row_evidence.hpp"
#include "numerics/blas.hpp"
#include "numerics/random.hpp"

namespace featureflow {
namespace {

std::string review_name(const std::string& stem, std::size_t index) {
  return "review/" + stem + "_" + std::to_string(index);
}

// Far from the optimum, a temporary sine basis (a pilot) avoids an eigensolve in each round.
bool wants_pilot(const Lesson& lesson, std::size_t field) {
  const BasisOptions& basis = lesson.settings.fields[field].basis;
  const auto shapes = [&](const Unknowns::Item& item) {
    return item.shapes_basis() && (!item.number.of_field() || item.number.owner == field);
  };
  return basis.kind == BasisKind::laplacian && !basis.features &&
         lesson.settings.learning.scheme == Scheme::evidence &&
         std::ranges::any_of(lesson.unknowns.items(), shapes) && sines_can_stand_in(lesson, field);
}

bool is_pilot(const Lesson& lesson, const ModelPlan& plan, std::size_t field) {
  return plan.fields[field].kind != lesson.settings.fields[field].basis.kind;
}

bool has_pilot(const Lesson& lesson, const ModelPlan& plan) {
  for (std::size_t f = 0; f < plan.fields.size(); ++f) {
    if (is_pilot(lesson, plan, f)) return true;
  }
  return false;
}

ModelPlan wanted_plan(const Lesson& lesson, const Learned& learned,
                      const std::function<bool(std::size_t)>& on_sines) {
  const Hyperparameters theta = lesson.unknowns.at(learned.point);
  const auto& [information, least_cutoffs] = learned.needs;
  ModelPlan plan = lesson.factory.plan(theta, learned.needs);
  for (std::size_t f = 0; f < plan.fields.size(); ++f) {
    if (!on_sines(f)) continue;
    plan.fields[f] = lesson.factory.planner(f).plan(BasisKind::sine, theta.priors[f],
                                                    information[f], least_cutoffs[f]);
  }
  return plan;
}

// With nothing to learn, a round only checks that the basis is fine enough for the conditions.
Outcome sizing_round(const Lesson& lesson, Learned& learned) {
  const bool corrected = lesson.settings.sampler.method == Method::calibrated;
  if (!corrected && !lesson.factory.has_automatic_size()) return {.settled = true};
  const ModelPointer model = lesson.model(learned);
  Matrix coefficients = model->centre(lesson.unknowns.start());
  if (model->guided() && !model->shape().constant_curvature) {
    const Target target(model, lesson.unknowns.start());
    const Particles start = target.finite_start();
    coefficients = target.coefficients(
        model->shape().unimodal ? find_mode(target, start, 10).point.position : start.position);
    if (model->shape().unimodal) learned.mode = coefficients;
  }
  learned.needs.information = measure_information(*model, lesson.unknowns.start(), coefficients);
  return {.settled = true};
}

// A round of the scheme that the settings name.
Outcome play_round(const Lesson& lesson, Learned& learned) {
  if (lesson.unknowns.items().empty()) return sizing_round(lesson, learned);
  const ModelFactory::Hold hold(lesson.factory, lesson.unknowns.at(learned.point));
  const Scheme scheme =
      lesson.unknowns.learns() ? lesson.settings.learning.scheme : Scheme::evidence;
  if (scheme == Scheme::evidence) return evidence_round(lesson, learned);
  return scheme == Scheme::outer ? outer_round(lesson, learned) : online_round(lesson, learned);
}

void report_round(const Lesson& lesson, const Learned& learned, std::size_t features) {
  if (learned.point.empty()) return;
  std::string line = fmt::format("learning, round {}, {} features:", learned.round, features);
  for (std::size_t i = 0; i < learned.point.size(); ++i) {
    line += fmt::format(" {} {:.4g}", lesson.unknowns.items()[i].label,
                        lesson.unknowns.value(learned.point, i));
  }
  lesson.session.reporter.info(line);
}

// On data without noise a search ends at the limit of rounding, which the next basis may then
// exceed. So this steps back until the limit is met, doubling the noise if that is learned, and
// otherwise halving the prior's sd.
void retreat_from_rounding(const Lesson& lesson, Learned& learned) {
  using Kind = Unknowns::Kind;
  const Unknowns& unknowns = lesson.unknowns;
  const bool by_noise = unknowns.has(Kind::noise);
  if (!by_noise && (learned.round == 0 || !unknowns.has(Kind::variance))) return;
  // A search in the rows' space stays where it can be solved, and no new basis changes that.
  const bool on_rows = lesson.in_row_space(learned);
  if (on_rows && learned.round > 0) return;
  const ModelFactory::Hold hold(lesson.factory, unknowns.at(learned.point));
  const ModelPointer model = on_rows ? nullptr : lesson.model(learned);
  constexpr int most_steps = 20;  // if a factor of a million fails, a fixed value is the cause
  Learned trial = learned;
  Vector& point = trial.point;
  for (int step = 0; step < most_steps; ++step) {
    if (on_rows ? lesson.can_search(trial) : !too_precise_to_search(*model, unknowns.at(point))) {
      learned.point = std::move(point);
      return;
    }
    for (std::size_t i = 0; i < point.size(); ++i) {
      const Kind kind = unknowns.items()[i].kind();
      if (kind == Kind::noise) point[i] += std::numbers::ln2;
      if (kind == Kind::variance && !by_noise) point[i] -= 2 * std::numbers::ln2;
    }
  }
}

// Runs a round, and chooses the basis for the next step.
void advance(const Lesson& lesson, Learned& learned) {
  const Outcome outcome = play_round(lesson, learned);
  ++learned.round;
  report_round(lesson, learned, learned.plan.features());
  const bool spent = outcome.last || (learned.round >= most_rounds(lesson.settings.learning) &&
                                      !learned.point.empty());
  const bool settled = keeps_basis(lesson, outcome.bounded && !spent, learned) && outcome.settled;
  learned.settled = settled || spent;
  if (spent && !settled) learned.mode = {};  // it was found too far from the point
}

}  // namespace

Matrix with_update(const Matrix& history, const Vector& point, std::size_t features) {
  Vector values(history.flat().begin(), history.flat().end());
  values.insert(values.end(), point.begin(), point.end());
  values.push_back(static_cast<double>(features));
  return {history.rows() + 1, point.size() + 1, std::move(values)};
}

void Learned::record(std::size_t features) {
  history = with_update(history, point, features);
}

Record Learned::store() const {
  Record record;
  record.set("point", point);
  plan.store(record);
  record.set("round", static_cast<double>(round));
  record.set("mode", mode);
  record.set("moments", moments);
  record.set("history", history);
  record.set("information", needs.information[0]);
  record.set("review/information", needs.information);
  record.set("review/least_cutoffs", needs.least_cutoffs);
  record.set("review/counters", Vector{settled ? 1.0 : 0.0, double(retries), laddered ? 1.0 : 0.0});
  record.set("review/left_behind", left_behind);
  record.set("review/errors", errors);
  for (std::size_t f = 0; f < truncation.size(); ++f) {
    record.set(review_name("truncation", f), truncation[f].store());
  }
  for (std::size_t i = 0; i < doubts.size(); ++i) record.set(review_name("doubt", i), doubts[i]);
  return record;
}

Learned Learned::restore(const Record& record) {
  Learned learned{
      record.vector("point"),  ModelPlan::restore(record), {{record.number("information")}, {0.0}},
      record.count("round"),   record.matrix("mode"),      record.matrix("moments"),
      record.matrix("history")};
  if (!record.has("review")) return learned;  // as release 0.1 stored it
  learned.needs = {record.vector("review/information"), record.vector("review/least_cutoffs")};
  const Vector& counters = record.vector("review/counters");
  learned.settled = counters.at(0) != 0;
  learned.retries = static_cast<std::size_t>(counters.at(1));
  learned.laddered = counters.at(2) != 0;
  learned.left_behind = record.vector("review/left_behind");
  learned.errors = record.vector("review/errors");
  for (std::size_t f = 0; record.has(review_name("truncation", f)); ++f) {
    learned.truncation.push_back(Truncation::restore(record.vector(review_name("truncation", f))));
  }
  for (std::size_t i = 0; record.has(review_name("doubt", i)); ++i) {
    learned.doubts.push_back(record.text(review_name("doubt", i)));
  }
  return learned;
}

ModelPointer Lesson::model(const Learned& learned) const {
  return factory.model(learned.plan, unknowns.at(learned.point));
}

Target Lesson::target(const ModelPlan& plan, const Vector& point) const {
  Hyperparameters theta = unknowns.at(point);
  ModelPointer bound = factory.model(plan, theta);
  return {std::move(bound), std::move(theta)};
}

// The other fields' functions must stay as they are, since the outline's rows are bound once.
bool Lesson::in_row_space(const Learned& learned) const {
  if (!suits_row_evidence(settings, factory.conditions(), factory.size(learned.plan),
                          session.comm)) {
    return false;
  }
  const Vector here = factory.outline_key(learned.plan, unknowns.at(learned.point));
  for (std::size_t i = 0; i < learned.point.size(); ++i) {
    Vector moved = learned.point;
    moved[i] += 0.01;
    if (factory.outline_key(learned.plan, unknowns.at(moved)) != here) return false;
  }
  return true;
}

bool Lesson::can_search(const Learned& learned) const {
  if (in_row_space(learned)) {
    const RowEvidence rows(factory.outline(learned.plan, unknowns.at(learned.point)), unknowns);
    return (rows.many() && rows.clearly_solvable(learned.point)) ||
           std::isfinite(rows.value(learned.point));
  }
  return !too_precise_to_search(*model(learned), unknowns.at(learned.point));
}

SamplerOptions Lesson::round_options(std::size_t round) const {
  SamplerOptions options = settings.sampler;
  options.seed = Random(options.seed, Purpose::learning, round)();
  return options;
}

Vector measure_information(const Model& model, const Hyperparameters& theta,
                           ConstView coefficients) {
  const auto curvature = model.guided() ? model.curvature(coefficients, theta) : nullptr;
  Vector information;
  for (const Blocks::OfField& field : model.blocks().fields) {
    const Prior& prior = theta.priors[information.size()];
    const BasisTraits traits = field.basis->traits();
    // An orthonormal feature's mean square is one over the volume. In the other bases all features
    // have the same scale, and their squares add up to the prior's variance.
    const std::size_t finest = traits.ordered ? field.range.count / 10 + 1 : field.range.count;
    double total = 0;
    const auto add_finest = [&](const Matrix& gram, double noise) {
      for (std::size_t j = field.range.end() - finest; j < field.range.end(); ++j) {
        total += gram(j, j) / (noise * noise);
      }
    };
    for (const auto& [c, quadratic] : model.exact())
      add_finest(*quadratic.gram, theta.noise_scales[c]);
    if (curvature) add_finest(*curvature, 1);
    information.push_back(traits.ordered
                              ? prior.variance * traits.volume * total / static_cast<double>(finest)
                              : std::pow(field.basis->scale(prior)[0], 2) * total);
  }
  return information;
}

bool nearly_flat(const Domain& domain) {
  constexpr double most_stretch = 1.5;
  return Chart(domain).stretch() < most_stretch;
}

// They cannot for a differential equation, whose solution depends on the boundary.
bool sines_can_stand_in(const Lesson& lesson, std::size_t field) {
  return nearly_flat(lesson.settings.fields[field].domain) &&
         lesson.factory.planner(field).load().highest_order < 2;
}

std::size_t most_rounds(const LearningOptions& options) {
  return options.rounds.value_or(options.scheme == Scheme::outer ? 60 : 40);
}

bool keeps_basis(const Lesson& lesson, bool piloting, Learned& learned) {
  const ModelPlan wanted = wanted_plan(lesson, learned, [&](std::size_t field) {
    return piloting && is_pilot(lesson, learned.plan, field);
  });
  if (!lesson.factory.update(learned.plan, wanted)) return true;
  learned.mode = {};
  return false;
}

Learned learn(const Lesson& lesson) {
  Session& session = lesson.session;
  // `stage` is where the rounds on the final kinds of basis began.
  Saved<Learned> finished(session, "learned"), latest(session, "learning"), stage(session, "stage");
  if (finished.exists()) {
    Learned learned = finished.load();
    // A checkpoint of release 0.1 has no review. Its sampler has already begun, so this review may
    // change nothing.
    if (!learned.settled) {
      Storage nowhere;
      Session aside(session.comm, session.reporter, nowhere);
      review_learning({lesson.settings, lesson.unknowns, lesson.factory, aside}, learned, false);
    }
    return learned;
  }
  const Phase phase(session.reporter, lesson.unknowns.items().empty() ? "basis" : "learning");
  Learned learned{lesson.unknowns.start_point(), {}, Needs::none(lesson.settings.fields.size())};
  if (latest.exists()) {
    learned = latest.load();
  } else {
    learned.plan =
        wanted_plan(lesson, learned, [&](std::size_t field) { return wants_pilot(lesson, field); });
    learned.record(learned.plan.features());
  }
  for (;;) {
    if (lesson.watch) lesson.watch(learned);
    if (!has_pilot(lesson, learned.plan) && !stage.exists()) stage.save(learned);
    if (lesson.factory.prepare(learned.plan)) {
      // Repeating the rounds gives exactly the draws of a run that finds the new eigenbasis cached.
      session.reporter.info("going over the last rounds again, on the larger eigenbasis");
      learned = stage.load();
    }
    retreat_from_rounding(lesson, learned);
    latest.save(learned);
    session.pause(Pause::round, [] { return Record(); });
    if (!learned.settled) {
      advance(lesson, learned);
    } else if (review_learning(lesson, learned, true)) {
      break;
    }
  }
  latest.clear();
  stage.clear();
  finished.save(learned);
  return learned;
}

}  // namespace featureflow
