#include "learning/evidence_surface.hpp"

#include <algorithm>
#include <cmath>

#include "learning/laplace_evidence.hpp"
#include "numerics/blas.hpp"
#include "sampling/polish.hpp"

namespace featureflow {
namespace {

// Where there may be several modes, a few particles of the flow look for them.
Mode best_mode(const Lesson& lesson, const Learned& learned, const Target& target) {
  Mode mode = find_mode(target, start_near(target, learned.mode));
  if (target.model().shape().unimodal) return mode;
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

// Whether some unknown changes a basis's functions, or is seen by a guided likelihood.
bool changes_rows(const Lesson& lesson, const Learned& learned, const Model& model) {
  const Hyperparameters here = lesson.unknowns.at(learned.point);
  for (std::size_t i = 0; i < learned.point.size(); ++i) {
    const Number number = lesson.unknowns.items()[i].number;
    Vector moved = learned.point;
    moved[i] += 0.01;
    const Hyperparameters there = lesson.unknowns.at(moved);
    if (lesson.factory.key(learned.plan, there) != lesson.factory.key(learned.plan, here))
      return true;
    if (number.kind == Number::Kind::parameter &&
        model.guides(Input::Kind::parameter, number.owner)) {
      return true;
    }
    for (std::size_t c = 0; c < here.noise_scales.size(); ++c) {
      if (there.noise_scales[c] != here.noise_scales[c] && model.guides(c)) return true;
    }
  }
  return false;
}

}  // namespace

EvidenceSurface::EvidenceSurface(const Lesson& lesson, const Learned& learned, ModeUse use)
    : lesson_(lesson), plan_(learned.plan) {
  if (lesson.in_row_space(learned)) {
    model_ = lesson.factory.outline(plan_, lesson.unknowns.at(learned.point));
    rows_.emplace(model_, lesson.unknowns);
  } else {
    model_ = lesson.model(learned);
    needs_rows_ = changes_rows(lesson, learned, *model_);
  }
  const Record stored = lesson.session.resume(Pause::search);
  if (stored.has("memory")) memory_ = stored.vector("memory");
  if (!model_->guided()) return;
  const Target target = lesson.target(plan_, learned.point);
  if (stored.has("mode")) {
    mode_ = stored.matrix("mode");
  } else if (use == ModeUse::keep && !learned.mode.empty()) {
    mode_ = learned.mode;
  } else if (use == ModeUse::climb && !learned.mode.empty()) {
    mode_ = target.coefficients(find_mode(target, start_near(target, learned.mode)).point.position);
  } else {
    mode_ = target.coefficients(best_mode(lesson, learned, target).point.position);
  }
  const Matrix latent = target.conjugate().latent(mode_);
  distance_ = std::sqrt(dot(latent.flat(), latent.flat()));
  surrogate_ = expand_likelihood(target, mode_);
}

bool EvidenceSurface::costly_and_smooth(const Vector& point) const {
  return rows_ && rows_->many() && rows_->clearly_solvable(point);
}

bool EvidenceSurface::use_patches(PatchEvidence::Size size, const Vector& point) {
  if (costly_and_smooth(point) && PatchEvidence::suits(*rows_, lesson_.unknowns)) {
    patches_.emplace(*rows_, size, model_->ranks());
  }
  return patches_.has_value();
}

std::size_t EvidenceSurface::features() const {
  std::size_t total = 0;
  for (std::size_t f = 0; f < plan_.fields.size(); ++f) {
    const BasisPlan& own = plan_.fields[f];
    total += own.kind == BasisKind::kernel ? own.features : model_->field(f).range.count;
  }
  return total;
}

// Where the rows are needed, the mode is found afresh, from `mode` or the prior's mean.
void EvidenceSurface::with_posterior(const Vector& point, Matrix& mode,
                                     const Visitor& visit) const {
  const Hyperparameters theta = lesson_.unknowns.at(point);
  if (!theta.valid()) return;
  const ModelPointer model = needs_rows_ ? lesson_.factory.model(plan_, theta) : model_;
  if (!needs_rows_ || !model->guided()) {
    return visit(*model, Conjugate(*model, theta, surrogate_ ? &*surrogate_ : nullptr));
  }
  if (!model->exact().empty() && !std::isfinite(usable_evidence(Conjugate(*model, theta)))) return;
  const Target target(model, theta);
  mode = target.coefficients(find_mode(target, start_near(target, mode), 1e-6).point.position);
  const Quadratic surrogate = expand_likelihood(target, mode);
  visit(*model, Conjugate(*model, theta, &surrogate));
}

Slope EvidenceSurface::remembered(const std::function<Slope()>& evaluate) {
  const std::size_t count = lesson_.unknowns.items().size(), width = 1 + count + count * count;
  if (used_ == memory_.size()) {
    const Slope slope = evaluate();
    memory_.resize(used_ + width);
    const std::span<double> own = std::span(memory_).subspan(used_);
    own[0] = slope.value;
    std::ranges::copy(slope.gradient, own.subspan(1).begin());
    std::ranges::copy(slope.curvature.flat(), own.subspan(1 + count).begin());
    lesson_.session.pause(Pause::search, [&] {
      Record record;
      record.set("memory", memory_);
      if (!mode_.empty()) record.set("mode", mode_);
      return record;
    });
  }
  const std::span<const double> own = std::span(memory_).subspan(used_, width);
  used_ += width;
  const auto gradient = own.subspan(1, count), curvature = own.subspan(1 + count);
  return {own[0],
          {gradient.begin(), gradient.end()},
          Matrix(count, count, Vector(curvature.begin(), curvature.end()))};
}

double EvidenceSurface::value(const Vector& point) {
  const auto evaluate = [&] {
    if (rows_) return Slope{rows_->value(point)};
    Slope slope{-HUGE_VAL};
    Matrix mode = mode_;
    with_posterior(point, mode, [&](const Model&, const Conjugate& posterior) {
      slope.value = usable_evidence(posterior) + lesson_.unknowns.log_prior(point);
    });
    return slope;
  };
  return remembered(evaluate).value;
}

Slope EvidenceSurface::expanded(const Vector& point) {
  return remembered([&] {
    // Patches could be solved beyond where the whole can.
    if (patches_) return costly_and_smooth(point) ? patches_->slope(point) : Slope{-HUGE_VAL};
    if (rows_) return rows_->slope(point);
    return quadratic_evidence(*model_, surrogate_ ? &*surrogate_ : nullptr, lesson_.unknowns,
                              point);
  });
}

Slope EvidenceSurface::slope(const Vector& point) {
  if (!needs_rows_) return expanded(point);
  return central_differences([&](const Vector& at) { return value(at); }, point,
                             model_->shape().kinked ? 3e-2 : 2e-3);
}

std::vector<Outlook> EvidenceSurface::outlook_at(const Vector& point, ConstView places) const {
  std::vector<std::vector<std::size_t>> sums(plan_.fields.size());
  for (std::size_t f = 0; f < sums.size(); ++f) sums[f] = {f};
  if (auto summed = summed_fields(model_->conditions()); !summed.empty()) sums.push_back(summed);
  if (rows_) return rows_->outlooks(point, places, sums);
  std::vector<Outlook> result;
  Matrix mode = mode_;
  with_posterior(point, mode, [&](const Model& model, const Conjugate& posterior) {
    if (!std::isfinite(posterior.log_evidence())) return;
    for (const auto& fields : sums) result.push_back(outlook(model, posterior, places, fields));
  });
  return result;
}

}  // namespace featureflow
