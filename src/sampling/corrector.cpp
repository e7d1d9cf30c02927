#include "sampling/corrector.hpp"

#include <algorithm>
#include <cmath>

#include "numerics/blas.hpp"
#include "sampling/kept_states.hpp"
#include "sampling/mode_keeper.hpp"
#include "sampling/monitors.hpp"
#include "sampling/moves.hpp"
#include "sampling/pace.hpp"
#include "sampling/reflection.hpp"

namespace featureflow {
namespace {

// States that a chain keeps in the first round and in later ones. With 32 chains, the first gives
// an effective size of 100 if the autocorrelation time is under 5.
constexpr std::size_t first_length = 16, later_length = 32;
// A round may be extended to this many states for each draw. Beyond that, the states are thinned.
constexpr std::size_t most_states_a_draw = 4;
// A round that is still too short to give the draws is extended if its R-hat is below this.
constexpr double promising_rhat = 1.2;
// Special moves are given up if they succeed less often than this, or need more thinning.
constexpr double least_success = 0.15, most_special_thinning = 8;
// Bridge sampling reaches its wanted error with far fewer states from each chain than this.
constexpr std::size_t bridged_length = 64;

// Whether states in a metric's white coordinates show it to be far too narrow.
bool too_narrow(const Matrix& white) {
  return dot(white.flat(), white.flat()) > 2 * static_cast<double>(white.flat().size());
}

// Counters are doubles, so that a checkpoint stores them as one vector.
struct Counters {
  double round = 0, iterations = 0, evaluations = 0, restarted = 0;
  double angle = quarter_turn;  // of a step, before it is rounded to divide the quarter turn
  double thinning = 1;          // iterations between kept states
  double tuning = 0;            // moves made in this round's tuning; negative once it is over
  double kept = 0;              // states kept in this round
  double accepted = 0;          // the sum of this round's mean acceptances
  double special = 0;           // 1 while special moves are in use, and -1 once they are given up

  auto members() {
    return std::array{&round,    &iterations, &evaluations, &restarted, &angle,
                      &thinning, &tuning,     &kept,        &accepted,  &special};
  }
};

using Differences = ModeKeeper::Differences;

class Corrector {
 public:
  Corrector(const LogDensity& target, std::size_t chains, ModeKeeper* modes, Moves* moves,
            const SamplerOptions& options)
      : target_(target),
        modes_(modes),
        moves_(moves),
        options_(options),
        count_(chains),
        budget_(static_cast<double>(options.budget.value_or(target.budget(count_)))),
        groups_(target.groups(count_)) {}

  void start(ChainStart from) {
    metric_ = std::make_unique<Metric>(std::move(from.metric));
    const Matrix& latent = from.latent;
    // At a sharp constraint the Laplace approximation is far too narrow. The particles' spread in
    // white coordinates shows this.
    Matrix white = metric_->white(latent);
    if (too_narrow(white) && metric_->refit(target_, white, count_, double(count_))) {
      white = metric_->white(latent);
    }
    chains_ = evaluate(std::move(white));
    begin_round();
  }

  Corrected run(Session& session) {
    for (;;) {
      while (at_.tuning >= 0) {
        session.pause(Pause::corrector, [&] { return store(); });
        tune();
      }
      const std::string task = "corrector, round " + std::to_string(int(at_.round) + 1);
      while (at_.kept < static_cast<double>(length())) {
        session.pause(Pause::corrector, [&] { return store(); });
        keep_one();
        session.reporter.progress(task, static_cast<std::size_t>(at_.kept), length());
      }
      const Differences differences = compare_chains();
      const Mixing mixing = monitor(differences.disputed);
      // Special moves do not use the metric, but the evidence does.
      if (special() && at_.round == 0 && too_narrow(kept_.white) && improve(mixing)) continue;
      const bool enough = length() >= draws_a_chain();
      if (enough && is_mixed(mixing, options_.draws)) return finish(mixing, true);
      if (prolong(mixing, differences) || next_round(mixing, differences)) continue;
      if (enough) return finish(mixing, false);
      at_.thinning = 1;  // the budget is spent, and only the draws are still owed
      kept_.extend(draws_a_chain());
    }
  }

  void restore(const Record& record) {
    const Vector& counters = record.vector("counters");
    const auto members = at_.members();
    // Checkpoints of format version 1 have no counter for special moves.
    for (std::size_t i = 0; i + 1 < members.size(); ++i) *members[i] = counters.at(i);
    at_.special = counters.size() < members.size() ? -1 : counters.back();
    if (special()) moves_->restore(record.group("moves"));
    metric_ = std::make_unique<Metric>(record.group("metric"));
    chains_ = Particles::restore(record.group("chains"));
    kept_ = KeptStates::restore(record);
    if (modes_ != nullptr) modes_->restore(record, static_cast<std::size_t>(at_.restarted));
  }

 private:
  bool special() const { return at_.special > 0; }
  std::size_t jumps() const { return modes_ != nullptr ? modes_->jumps() : 0; }
  std::size_t draws_a_chain() const { return (options_.draws + count_ - 1) / count_; }
  // The number of states that a chain keeps in this round.
  std::size_t length() const { return kept_.length(); }

  Trajectory trajectory() const {
    const auto [steps, angle] = stride_of(at_.angle, budget_);
    return {steps, angle, options_.seed, static_cast<std::uint64_t>(at_.iterations)};
  }

  Particles evaluate(Matrix white) const {
    Particles all{std::move(white), Matrix(target_.size(), count_), Matrix(1, count_)};
    const auto work = [&](Range group) {
      all.set_columns(group.first,
                      metric_->residual(target_, Matrix(columns_of(all.position, group))));
    };
    groups_.each(work, {&all.gradient, &all.value});
    return all;
  }

  double jump_cost() const { return jumps() > 0 ? double(jumps() + 2) : 0; }

  Matrix latent_chains() const {
    return special() ? chains_.position : metric_->latent(target_.row_ranks(), chains_.position);
  }

  // Both kinds of move return their outcome, averaged over the chains and the iterations.
  Moves::Outcome move(double iterations) {
    const Moves::Outcome mean = special() ? special_move(iterations) : general_move(iterations);
    at_.iterations += iterations;
    at_.evaluations += iterations * mean.evaluations + jump_cost();
    return mean;
  }

  Moves::Outcome general_move(double iterations) {
    const Trajectory first = trajectory();
    Matrix acceptance(1, count_);
    const auto residual = [&](Matrix white) {
      return metric_->residual(target_, std::move(white));
    };
    const auto work = [&](Range group) {
      Particles some = chains_.columns(group);
      if (jumps() > 0) {
        Particles latent = target_.evaluate(metric_->latent(target_.row_ranks(), some.position));
        modes_->offer(first.iteration, group.first, latent);
        some = residual(metric_->white(std::move(latent.position)));
      }
      for (Trajectory next = first; double(next.iteration - first.iteration) < iterations;
           ++next.iteration) {
        const Vector accepted = hamiltonian_move(residual, next, group.first, some);
        add(ConstView(accepted.data(), 1, group.count), columns_of(acceptance, group));
      }
      chains_.set_columns(group.first, some);
    };
    groups_.each(work, {&chains_.position, &chains_.gradient, &chains_.value, &acceptance});
    return {mean_column(acceptance)(0, 0) / iterations, 1, static_cast<double>(first.steps)};
  }

  Moves::Outcome special_move(double iterations) {
    const Trajectory first = trajectory();
    Matrix sums(3, count_);
    latest_ = Matrix(moves_->coefficient_count(), count_);
    const auto work = [&](Range group) {
      Particles some = chains_.columns(group);
      for (Trajectory next = first; double(next.iteration - first.iteration) < iterations;
           ++next.iteration) {
        std::size_t j = group.first;
        for (const Moves::Outcome& outcome : moves_->move(next, group.first, some)) {
          sums(0, j) += outcome.acceptance / iterations;
          sums(1, j) += outcome.success / iterations;
          sums(2, j++) += outcome.evaluations / iterations;
        }
      }
      chains_.set_columns(group.first, some);
      if (!latest_.empty())
        copy(moves_->coefficients(first, group.first, some), columns_of(latest_, group));
    };
    groups_.each(work, {&chains_.position, &chains_.gradient, &chains_.value, &sums, &latest_});
    const Matrix means = mean_column(sums);
    return {means(0, 0), means(1, 0), means(2, 0)};
  }

  void use_special(bool wanted) {
    Matrix latent = latent_chains();
    if (wanted) {
      chains_ = evaluate_all(target_, std::move(latent));
    } else {
      chains_ = evaluate(metric_->white(std::move(latent)));
    }
    at_.special = wanted ? 1 : -1;
    at_.angle = quarter_turn;
    at_.thinning = 1;
    begin_round();
  }

  // Many chains measure the acceptance in one move, so a few moves find the step.
  void tune() {
    if (at_.special == 0 && moves_ != nullptr &&
        quarter_turn / at_.angle > moves_->break_even_steps()) {
      use_special(true);
    }
    const Stride used = stride_of(at_.angle, budget_);
    const Moves::Outcome outcome = move(1);
    const bool right = tune_angle(used, outcome.acceptance, at_.angle);
    const bool over =
        (right && at_.tuning >= 1) || at_.tuning >= most_tuning || at_.evaluations > budget_;
    at_.tuning = over ? -1 : at_.tuning + 1;
    if (over && outcome.success < least_success) use_special(false);
  }

  void keep_one() {
    const Moves::Outcome outcome = move(at_.thinning);
    at_.accepted += outcome.acceptance * outcome.success;
    move_cost_ = outcome.evaluations;
    const auto t = static_cast<std::size_t>(at_.kept++);
    const View states = columns_of(kept_.white, kept_.at(t));
    if (!special()) {
      copy(chains_.position, states);
      copy(chains_.value, kept_.residuals.view().row_range(t, 1));
      return;
    }
    copy(metric_->white(chains_.position), states);
    const Vector density = log_density(chains_), squares = column_dots(states, states);
    for (std::size_t j = 0; j < count_; ++j) kept_.residuals(t, j) = density[j] + squares[j] / 2;
    copy(latest_, columns_of(kept_.coefficients, kept_.at(t)));
  }

  // Where there are few draws, at most every second state becomes one.
  void begin_round() {
    at_.tuning = at_.kept = at_.accepted = 0;
    kept_ = {Matrix(target_.size(), 0), Matrix(0, count_),
             Matrix(special() ? moves_->coefficient_count() : 0, 0)};
    kept_.extend(std::clamp(2 * draws_a_chain(), at_.round == 0 ? first_length : later_length,
                            later_length));
  }

  // Chains that agree, and lack only length, go on for as long as their effective size calls for.
  // False if they need a new round instead.
  bool prolong(const Mixing& mixing, const Differences& differences) {
    const bool pilot = length() < draws_a_chain();
    if (!(mixing.rhat <= (pilot ? promising_rhat : rhat_limit)) || mixing.apart > apart_limit ||
        !differences.disputed.empty()) {
      return false;
    }
    const auto now = static_cast<double>(length());
    const double wanted = std::max(std::ceil(now * shortfall(mixing, options_.draws)),
                                   static_cast<double>(draws_a_chain()));
    const double left = (wanted - now) * (at_.thinning * move_cost_ + jump_cost());
    if (options_.budget && at_.evaluations + left > budget_) return false;
    // What the first round has learned is worth a new start if most of the work is still to come.
    if (at_.round == 0 && wanted > 4 * now && improve(mixing)) return true;
    if (wanted >
        static_cast<double>(std::max(2 * later_length, most_states_a_draw * draws_a_chain())))
      return false;
    // A short round underestimates the effective size, so it is measured again on the way.
    kept_.extend(
        static_cast<std::size_t>(wanted > 8 * now ? std::max(wanted / 4, 2 * now) : wanted));
    return true;
  }

  // Fits the metric and the special moves to this round, and if that changed either begins another.
  bool improve(const Mixing& mixing) {
    if (!special() && trajectory().steps <= 2) return false;
    const Matrix latent = latent_chains();
    if (special()) moves_->adapt(metric_->latent(target_.row_ranks(), kept_.white));
    const double effective = std::max(mixing.ess, static_cast<double>(count_));
    const bool refitted = metric_->refit(target_, kept_.white, count_, effective);
    if (!special()) {
      if (!refitted) return false;
      chains_ = evaluate(metric_->white(latent));
    }
    ++at_.round;
    begin_round();
    return true;
  }

  // Restarts the chains that are in very poor modes or, if there are none, adds jumps between
  // modes. Returns false if it did neither.
  bool mend_modes(const Differences& differences) {
    Particles latent =
        evaluate_all(target_, metric_->latent(target_.row_ranks(), chains_.position));
    if (!modes_->restart_stragglers(latent)) return modes_->connect(differences, latent.position);
    chains_ = evaluate(metric_->white(std::move(latent.position)));
    return true;
  }

  // False if the budget has no room for a better round.
  bool next_round(const Mixing& mixing, const Differences& differences) {
    const double room =
        std::floor(((budget_ - at_.evaluations) / static_cast<double>(later_length) - jump_cost()) /
                   move_cost_);
    if (room < at_.thinning) return false;
    if (modes_ != nullptr && mend_modes(differences)) {
      ++at_.round;
      begin_round();
      return true;
    }
    const double round = at_.round;
    const bool only_short = mixing.rhat <= rhat_limit && length() >= later_length;
    const bool improved = improve(mixing);
    // A second round that is no longer than the first would lack the same effective size.
    if ((only_short && !improved) || round >= (improved && !special() ? 2 : 1))
      at_.thinning = std::min(2 * at_.thinning, room);
    at_.round = round + 1;
    begin_round();
    if (special() && at_.thinning > most_special_thinning) use_special(false);
    return true;
  }

  Differences compare_chains() const {
    if (modes_ == nullptr) return {};
    const auto state = [&](std::size_t t) { return columns_of(kept_.white, kept_.at(t)); };
    const Communicator& comm = target_.row_ranks();
    Matrix white(target_.size(), count_);
    for (std::size_t t = 0; t < length(); ++t) add(state(t), white, 1 / double(length()));
    Matrix changes = metric_->latent(comm, Matrix(state(length() - 1)));
    add(metric_->latent(comm, Matrix(state(length() / 2))), changes, -1);
    return modes_->compare(metric_->latent(comm, std::move(white)), std::move(changes));
  }

  Mixing monitor(const Matrix& disputed) const {
    const Matrix cuts = jumps() > 0 ? transpose(modes_->cuts()) : Matrix();
    const Vector densities = kept_.log_densities();
    return monitor_chains(target_, *metric_, kept_.white, {densities.data(), length(), count_},
                          std::array{disputed.view(), cuts.view()}, options_.seed);
  }

  Corrected finish(const Mixing& mixing, bool converged) {
    Corrected result{metric_->latent(target_.row_ranks(), kept_.white),
                     count_,
                     kept_.draws(options_.draws),
                     converged,
                     mixing,
                     at_.accepted / at_.kept,
                     static_cast<std::size_t>(at_.iterations),
                     static_cast<std::size_t>(at_.evaluations),
                     modes_ != nullptr ? modes_->restarted() : 0,
                     std::nullopt,
                     modes_ != nullptr && modes_->crowded(),
                     kept_.log_densities(),
                     std::move(kept_.coefficients)};
    const std::size_t bridged = std::min(length(), bridged_length);
    if (converged) {
      result.log_evidence = bridge_evidence(
          target_, *metric_, kept_.residuals.view().row_range(length() - bridged, bridged),
          options_.seed);
    }
    return result;
  }

  Record store() {
    if (modes_ != nullptr) at_.restarted = static_cast<double>(modes_->restarted());
    Vector counters;
    for (const double* member : at_.members()) counters.push_back(*member);
    Record record;
    record.set("counters", counters);
    record.set("metric", metric_->store());
    record.set("chains", chains_.store());
    kept_.store(record);
    if (modes_ != nullptr) modes_->store(record);
    if (special()) record.set("moves", moves_->store());
    return record;
  }

  const LogDensity& target_;
  ModeKeeper* modes_;
  Moves* moves_;
  const SamplerOptions& options_;
  std::size_t count_;
  double budget_;
  ParticleGroups groups_;
  Counters at_;
  std::unique_ptr<Metric> metric_;
  Particles chains_;  // in white coordinates; under special moves, in z
  KeptStates kept_;
  Matrix latest_;         // the chains' coefficients, if special moves give them
  double move_cost_ = 1;  // of the last kept state's iterations, in gradient evaluations each
};

}  // namespace

std::size_t chains_for(std::size_t draws) {
  // Fewer chains make R-hat noisy, and more cost more in warm-up than they save afterwards.
  constexpr std::size_t least = 32, most = 128;
  return std::clamp(draws, least, most);
}

Corrected run_chains(const LogDensity& density, std::size_t chains,
                     const std::function<ChainStart()>& start, ModeKeeper* modes, Moves* moves,
                     const SamplerOptions& options, Session& session) {
  Corrector corrector(density, chains, modes, moves, options);
  if (const Record stored = session.resume(Pause::corrector); stored.has("counters")) {
    corrector.restore(stored);
  } else {
    corrector.start(start());
  }
  return corrector.run(session);
}

Corrected correct(const Target& target, const Mode* mode, Matrix latent,
                  const SamplerOptions& options, Session& session) {
  ModeKeeper modes(target, options.seed);
  const auto start = [&]() -> ChainStart {
    if (mode != nullptr) return {Metric(*mode), std::move(latent)};
    Particles particles = evaluate_all(target, std::move(latent));
    Metric metric(modes.settle(particles));
    return {std::move(metric), std::move(particles.position)};
  };
  const std::unique_ptr<Moves> moves = mode != nullptr ? reflecting_moves(target) : nullptr;
  return run_chains(target, chains_for(options.draws), start, mode != nullptr ? nullptr : &modes,
                    moves.get(), options, session);
}

}  // namespace featureflow
