// The default learning scheme: find the posterior's best mode, expand the likelihood there, and
// maximise the Laplace evidence within a trusted distance.
#include <algorithm>
#include <cmath>

#include "inference/laplace_evidence.hpp"
#include "inference/learning.hpp"
#include "inference/polish.hpp"
#include "numerics/blas.hpp"

namespace featureflow {
namespace {

using Kind = Unknowns::Kind;

Particles better(Particles a, Particles b) {
  return log_density(b)[0] > log_density(a)[0] ? std::move(b) : std::move(a);
}

// Where there may be several modes, a few particles of the flow look for them.
Mode best_mode(const Lesson& lesson, const Learned& learned, const Target& target) {
  const Model::Shape& shape = target.model().shape();
  Particles start = target.finite_start();
  if (!learned.mode.empty()) {
    start = better(std::move(start), target.evaluate(target.conjugate().latent(learned.mode)));
  }
  Mode mode = find_mode(target, std::move(start));
  if (shape.unimodal) return mode;
  SamplerOptions options = lesson.round_options(learned.round);
  options.steps.reset();
  const FlowResult flow = needs_polish(target)
                              ? polished_flow(target, 4, options, lesson.session)
                              : curvature_flow(target, nullptr, 8, options, lesson.session);
  const Particles scouts = target.evaluate(flow.latent);
  const Vector density = log_density(scouts);
  const auto best = static_cast<std::size_t>(std::ranges::max_element(density) - density.begin());
  Mode other = find_mode(target, scouts.columns({best, 1}));
  return log_density(other.point)[0] > log_density(mode.point)[0] + 0.1 ? other : mode;
}

// Whether some unknown changes the rows' likelihoods, so that no expansion of them stays valid.
bool needs_rows(const Unknowns& unknowns, const Model& model) {
  return std::ranges::any_of(unknowns.items(), [&](const Unknowns::Item& item) {
    return (item.kind == Kind::lengthscale && model.basis()->follows_lengthscales()) ||
           (item.kind == Kind::noise && model.guides(item.index));
  });
}

// The Laplace evidence with the mode found afresh, from `mode` or the prior's mean.
double laplace_evidence(const Lesson& lesson, const BasisPlan& plan, const Vector& point,
                        Matrix& mode) {
  const Hyperparameters theta = lesson.unknowns.at(point);
  const ModelPointer model = lesson.factory.model(plan, theta.prior);
  if (!model->guided()) return Conjugate(*model, theta).log_evidence();
  const Target target(model, theta);
  Particles start = better(target.finite_start(), target.evaluate(target.conjugate().latent(mode)));
  mode = target.coefficients(find_mode(target, std::move(start), 1e-6).point.position);
  const Quadratic surrogate = expand_likelihood(target, mode);
  return Conjugate(*model, theta, &surrogate).log_evidence();
}

// How far one round may move an unknown.
double reach(Kind kind, bool guided) {
  if (kind == Kind::lengthscale) return std::log(1.4);
  if (kind == Kind::mean) return guided ? 10 : 1e6;
  return std::log(guided ? 5.0 : 100.0);
}

// The expanded evidence is a parabola in the mean, so two slopes give its top, however far the data
// lie from the start. It moves by `most` prior standard deviations at most.
Maximum best_mean(const Model& model, const Quadratic* surrogate, const Unknowns& unknowns,
                  Vector point, double most) {
  const auto& items = unknowns.items();
  const auto i =
      std::size_t(std::ranges::find(items, Kind::mean, &Unknowns::Item::kind) - items.begin());
  if (i == items.size()) return {point};
  const double sd = std::sqrt(unknowns.at(point).prior.variance / unknowns.start().prior.variance);
  Vector moved = point;
  moved[i] += sd;
  const double slope = quadratic_evidence(model, surrogate, unknowns, point).gradient[i];
  const double bend =
      (slope - quadratic_evidence(model, surrogate, unknowns, moved).gradient[i]) / sd;
  if (!(bend * sd * sd > 1e-9)) return {point};
  const double step = std::clamp(slope / bend, -most * sd, most * sd);
  point[i] += step;
  return {point, step * (slope - bend * step / 2)};
}

}  // namespace

Outcome evidence_round(const Lesson& lesson, Learned& learned) {
  const Unknowns& unknowns = lesson.unknowns;
  const ModelPointer model = lesson.factory.model(learned.plan, unknowns.at(learned.point).prior);
  std::optional<Quadratic> surrogate;
  double trusted = INFINITY;
  if (model->guided()) {
    const Target target = lesson.target(learned.plan, learned.point);
    const Matrix latent = best_mode(lesson, learned, target).point.position;
    learned.mode = target.coefficients(latent);
    surrogate = expand_likelihood(target, learned.mode);
    // The expansion holds as far as the mode has gone, unless Gaussian rows have their own say.
    if (model->exact().empty()) trusted = 10 + std::sqrt(dot(latent.flat(), latent.flat()));
  }
  const Quadratic* expansion = surrogate ? &*surrogate : nullptr;

  const Maximum centred = best_mean(*model, expansion, unknowns, learned.point, trusted);
  const Vector& start = centred.point;
  Vector lower = start, upper = start;
  for (std::size_t i = 0; i < start.size(); ++i) {
    lower[i] -= reach(unknowns.items()[i].kind, model->guided());
    upper[i] += reach(unknowns.items()[i].kind, model->guided());
  }
  const auto evidence = [&](const Vector& point) {
    if (!needs_rows(unknowns, *model)) {
      return quadratic_evidence(*model, expansion, unknowns, point);
    }
    Matrix mode = learned.mode;
    return central_differences(
        [&](const Vector& at) { return laplace_evidence(lesson, learned.plan, at, mode); }, point,
        model->shape().kinked ? 3e-2 : 2e-3);
  };
  const Maximum best = maximise(evidence, start, lower, upper, 2e-3);
  learned.point = best.point;
  learned.record(model->basis()->size());
  learned.information = measure_information(*model, unknowns.at(best.point), learned.mode);

  Outcome outcome;
  double longest = 0;
  for (std::size_t i = 0; i < start.size(); ++i) {
    const double moved = std::abs(best.point[i] - start[i]);
    const bool lengthscale = unknowns.items()[i].kind == Kind::lengthscale;
    longest = std::max(longest, lengthscale ? moved : moved / 3);
    outcome.bounded = outcome.bounded || moved > 0.9 * (upper[i] - start[i]);
  }
  // The expansion holds further where the curvature does not change.
  const bool steady = model->shape().constant_curvature && model->shape().unimodal;
  outcome.settled =
      best.gain < 0.02 || (longest < (steady ? 0.1 : 0.01) && (!steady || best.gain < 5));
  if (centred.gain > 0.5) outcome.settled = false;
  return outcome;
}

}  // namespace featureflow
