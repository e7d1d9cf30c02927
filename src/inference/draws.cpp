#include "inference/draws.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "integration/integrate.hpp"
#include "learning/review.hpp"
#include "numerics/blas.hpp"
#include "numerics/random.hpp"
#include "sampling/laplace_start.hpp"
#include "sampling/monte_carlo_flow.hpp"
#include "sampling/polish.hpp"
#include "sampling/state_moments.hpp"

namespace featureflow {
namespace {

// The final review expands the guided conditions about this many draws. More would only cost time.
constexpr std::size_t reviewed_draws = 16;

Matrix first_few(const Matrix& columns) {
  return Matrix(columns_of(columns, {0, std::min(columns.cols(), reviewed_draws)}));
}

// `states` are the coefficients at every state that the chains kept.
void take_states(const Model& model, const Corrected& corrected, Matrix states, Draws& draws) {
  draws.coefficients = Matrix(states.rows(), corrected.draws.size());
  for (std::size_t i = 0; i < states.rows(); ++i) {
    std::ranges::transform(corrected.draws, draws.coefficients.row(i).begin(),
                           [&](std::size_t state) { return states(i, state); });
  }
  const Range parameters = model.blocks().parameters;
  draws.parameter_states = Matrix(states.view().row_range(parameters.first, parameters.count));
  draws.chains = corrected.chains;
  draws.moments = moments_of_states(model.ranks(), std::move(states));
}

// A user who sets the flow's steps gets the flow.
FlowResult chain_starts(const Target& target, const Mode* mode, const SamplerOptions& options,
                        Session& session) {
  const std::size_t chains = chains_for(options.draws);
  if (mode != nullptr && !options.steps) {
    if (std::optional<FlowResult> start = laplace_start(target, *mode, chains, options.seed)) {
      session.resume(Pause::flow);  // a checkpoint of format version 1 may have stopped in a flow
      return std::move(*start);
    }
  }
  return curvature_flow(target, mode, chains, options, session);
}

// The chains' starts, then the corrector. `guess` is coefficients near the mode, or empty.
Corrected flow_and_correct(const Target& target, const Matrix& guess, const SamplerOptions& options,
                           Session& session, Inference& result) {
  Saved<FlowResult> flowed(session, "flowed");
  std::optional<Mode> mode;
  {
    const Phase phase(session.reporter, "flow");
    if (target.model().shape().unimodal) mode = find_mode(target, start_near(target, guess));
    if (!flowed.exists())
      flowed.save(chain_starts(target, mode ? &*mode : nullptr, options, session));
  }
  const Phase phase(session.reporter, "corrector");
  FlowResult flow = flowed.load();
  result.diagnostics.set("guidance_energy", flow.guidance_energy);
  return correct(target, mode ? &*mode : nullptr, std::move(flow.latent), options, session);
}

// By a sampler that has no chains.
Matrix plain_draws(const Target& target, const SamplerOptions& options, Session& session,
                   Inference& result) {
  const Phase phase(session.reporter, "flow");
  if (!target.model().guided()) {
    result.log_evidence = result.log_evidence_se = 0;
    return normal_columns(target.size(), options.draws, options.seed, Purpose::draw);
  }
  const bool calibrated = options.method == Method::calibrated;
  target.finite_start();
  FlowResult flow =
      (calibrated ? polished_draws : monte_carlo_flow)(target, options.draws, options, session);
  result.diagnostics.set("guidance_energy", flow.guidance_energy);
  result.why_no_evidence = calibrated ? "areal maxima and minima are not sampled exactly"
                                      : "the monte-carlo sampler does not estimate it";
  return std::move(flow.latent);
}

Draws at_one_theta(const Lesson& lesson, const Learned& learned, Inference& result,
                   Doubts& doubts) {
  const SamplerOptions& options = lesson.settings.sampler;
  const Target target = lesson.target(learned.plan, learned.point);
  const Model& model = target.model();
  review_sampler(target, options, doubts);
  Draws draws{learned.plan, target.theta()};
  if (model.guided() && options.method == Method::calibrated && !needs_polish(target)) {
    const Corrected corrected =
        flow_and_correct(target, learned.mode, options, lesson.session, result);
    note_corrector(corrected, result, doubts);
    Matrix states = target.coefficients(corrected.states);
    draws.for_review = first_few(states);
    take_states(model, corrected, model.values(std::move(states), draws.theta), draws);
  } else {
    Matrix coefficients = target.coefficients(plain_draws(target, options, lesson.session, result));
    draws.for_review = first_few(coefficients);
    draws.coefficients = model.values(std::move(coefficients), draws.theta);
    // A parameter whose prior is not normal is no linear function of the Gaussian.
    const auto normal = [](const Parameter& parameter) { return parameter.prior.is_normal(); };
    if (!model.guided() && std::ranges::all_of(model.parameters(), normal)) {
      draws.moments = target.conjugate().moments();
    }
  }
  result.log_evidence += target.conjugate().log_evidence();
  result.log_evidence_se =
      std::hypot(result.log_evidence_se, target.conjugate().evidence_rounding());
  return draws;
}

}  // namespace

void note_corrector(const Corrected& corrected, Inference& result, Doubts& doubts) {
  Record& diagnostics = result.diagnostics;
  diagnostics.set("rhat", corrected.mixing.rhat);
  diagnostics.set("ess", corrected.mixing.ess);
  diagnostics.set("ess_tail", corrected.mixing.ess_tail);
  diagnostics.set("acceptance", corrected.acceptance);
  diagnostics.set("chains", static_cast<double>(corrected.chains));
  diagnostics.set("iterations", static_cast<double>(corrected.iterations));
  diagnostics.set("gradient_evaluations", static_cast<double>(corrected.evaluations));
  diagnostics.set("restarted", static_cast<double>(corrected.restarted));
  result.chains = {corrected.chains, corrected.log_density};
  if (corrected.restarted > 0) {
    doubts.remark(
        fmt::format("{} times, one of the {} chains lay in a mode far below the best and was "
                    "restarted from a better one; the draws leave those modes out",
                    corrected.restarted, corrected.chains));
  }
  if (corrected.crowded) {
    doubts.add(
        "too many rows could each be an outlier or be right, and the draws may miss some of those "
        "explanations; raise the noise, or give the likelihood lighter tails");
  }
  if (!corrected.converged) {
    doubts.add(fmt::format(
        "the draws have not converged: R-hat is {:.3f} (at most {} is wanted) and the effective "
        "sample size {:.0f} ({:.0f} in the tails){}, after {} gradient evaluations a chain; raise "
        "sampler.budget, soften "
        "the sharpest conditions, or add data if the posterior has several modes",
        corrected.mixing.rhat, rhat_limit, corrected.mixing.ess, corrected.mixing.ess_tail,
        corrected.mixing.apart > apart_limit ? ", and a chain lies apart" : "",
        corrected.evaluations));
  }
  // Above this error the proposal and the posterior hardly overlap, so the error estimate is itself
  // unreliable.
  constexpr double most_evidence_error = 0.7;
  if (corrected.log_evidence && corrected.log_evidence->standard_error < most_evidence_error) {
    result.log_evidence = corrected.log_evidence->value;
    result.log_evidence_se = corrected.log_evidence->standard_error;
  } else {
    result.why_no_evidence = corrected.converged
                                 ? "the posterior is too far from a Gaussian for bridge sampling"
                                 : "it is estimated from the draws, which have not converged";
  }
}

Draws draw(const Lesson& lesson, const Learned& learned, Inference& result, Doubts& doubts) {
  const Partition outer = lesson.settings.sampler.method == Method::calibrated
                              ? partition(*lesson.model(learned), lesson.unknowns.at(learned.point))
                              : Partition();
  if (outer.empty()) return at_one_theta(lesson, learned, result, doubts);

  Integrated integrated = integrate(lesson, learned, outer, doubts);
  note_corrector(integrated.chains, result, doubts);
  Draws draws{std::move(integrated.plan), std::move(integrated.theta)};
  const ModelPointer model = lesson.factory.model(draws.plan, draws.theta);
  take_states(*model, integrated.chains, std::move(integrated.coefficients), draws);
  draws.for_review = first_few(draws.coefficients);
  for (std::size_t j = 0; j < draws.theta.held.size(); ++j) {
    const Distribution& prior = model->parameters()[j].prior;
    if (draws.theta.held[j] || prior.is_normal()) continue;
    for (double& value : draws.for_review.row(model->blocks().parameters.first + j)) {
      value = prior.standard(value);
    }
  }
  return draws;
}

}  // namespace featureflow
