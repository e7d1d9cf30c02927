#include "inference/polish.hpp"

#include <algorithm>
#include <cmath>

#include "inference/monte_carlo_flow.hpp"
#include "numerics/blas.hpp"
#include "numerics/random.hpp"

namespace featureflow {
namespace {

constexpr std::size_t flow_steps = 400, polish_steps = 120;

// One Levenberg-Marquardt step for each particle that still promises a gain. A damping of 0 marks
// the others.
void polish(const Target& target, const Proximal& objective, Particles& particles, View damping) {
  Matrix direction = objective.gradient(particles);
  for (std::size_t j = 0; j < particles.count(); ++j) {
    const View column = columns_of(direction, {j, 1});
    if (damping(0, j) == 0) {
      fill(column, 0);
      continue;
    }
    const Precision own(target, columns_of(particles.position, {j, 1}), 1 + damping(0, j));
    copy(own.solve(target.row_ranks(), Matrix(column)), column);
  }
  const Climb climbed = climb(target, objective, direction, particles, 2);
  for (std::size_t j = 0; j < particles.count(); ++j) {
    const double factor = climbed.share[j] == 1 ? 0.4 : (climbed.share[j] > 0 ? 2 : 8);
    damping(0, j) *= climbed.promise[j] < 1 ? 0 : factor;
  }
}

// Noise of covariance (I + H)^-1 is right along the conditions, but across them it would step over
// the kinks. A stiffness keeps it to the directions that the conditions pin.
void add_noise(const Target& target, double stiffness, std::uint64_t seed, Range group,
               View latent) {
  const Matrix white =
      normal_columns(target.size(), group.count, seed, Purpose::draw, 0, group.first);
  for (std::size_t j = 0; j < group.count; ++j) {
    const Precision own(target, latent.col_range(j, 1), stiffness);
    add(own.colour(target.row_ranks(), Matrix(columns_of(white, {j, 1}))), latent.col_range(j, 1));
  }
}

}  // namespace

FlowResult polished_flow(const Target& target, std::size_t particles, const SamplerOptions& options,
                         Session& session) {
  const ParticleGroups groups = target.groups(particles);
  Record stored = session.resume("polish");
  if (!stored.has("step")) {
    SamplerOptions rough{.seed = options.seed, .bridge_draws = 1, .clip = 200};
    rough.steps = options.steps.value_or(flow_steps);
    const FlowResult flow = monte_carlo_flow(target, particles, rough, session);
    stored.set("step", 0.0);
    stored.set("anchor", flow.latent);
    stored.set("energy", flow.guidance_energy);
    stored.set("latent", flow.latent);
  }
  const Matrix anchor = stored.matrix("anchor");
  // The conditions' typical curvature sets the scale of the damping.
  const Matrix curvature = target.curvature(columns_of(anchor, {0, 1}));
  double typical = 1;
  for (std::size_t i = 0; i < curvature.rows(); ++i) {
    typical += curvature(i, i) / target.model().shape().probes;
  }
  Matrix latent = stored.matrix("latent");
  Matrix damping =
      stored.has("damping") ? stored.matrix("damping") : Matrix(1, particles, 0.01 * typical);

  for (std::size_t step = stored.count("step"); step < polish_steps; ++step) {
    session.pause("polish", [&] {
      stored.set("step", static_cast<double>(step));
      stored.set("latent", latent);
      stored.set("damping", damping);
      return stored;
    });
    const auto move = [&](Range group) {
      Particles some = target.evaluate(Matrix(columns_of(latent, group)));
      polish(target, {Matrix(columns_of(anchor, group)), 1}, some, columns_of(damping, group));
      copy(some.position, columns_of(latent, group));
    };
    groups.each(move, {&latent, &damping});
    session.reporter.progress("polish", step + 1, polish_steps);
  }
  const auto perturb = [&](Range group) {
    add_noise(target, 1 + 0.01 * typical, options.seed, group, columns_of(latent, group));
  };
  groups.each(perturb, {&latent});
  return {std::move(latent), stored.number("energy")};
}

}  // namespace featureflow
