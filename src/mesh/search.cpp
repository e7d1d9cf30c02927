#include "mesh/search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "featureflow/error.hpp"
#include "learning/learning.hpp"
#include "learning/uncertainty.hpp"
#include "mesh/newton_step.hpp"

namespace featureflow {
namespace {

// Gains in nats: the least that is worth a step; one that makes the result doubtful if it remains;
// and one below which the evidence is nearly quadratic, so that secant updates and the maps' steps
// can begin.
constexpr double worthwhile_gain = 0.05, spoiling_gain = 1, near_gain = 10;
// Of a step, in `error_units`: at first, and at most.
constexpr double first_radius = 0.7, most_radius = 1.2;
// Simulated data sets for the slopes of a large mesh, and of a small one.
constexpr std::size_t large_mesh = 50000, few_simulations = 16, many_simulations = 64;
// A long record is learned from so many of its windows' cores, evenly spread.
constexpr std::size_t most_pieces = 8;
// A map has settled when a step changes it by less than the first, or on a pilot by less than the
// second. One that is left above the third is in doubt.
constexpr double settled_map = 0.04, roughly_settled_map = 0.08, unsettled_map = 0.25;
// The nodes' variances are normalised again when a log length scale has moved by this much, during
// the search and at its end. Meshes change at most `most_changes` times, so two cannot alternate
// for ever.
constexpr double stale_gains = 0.3, final_gains = 0.03, most_changes = 12;
// An automatic mesh is refined at most `most_refinements` times. At `small_error` the finer mesh
// may take `quick_seconds`, and that allowance grows with the square of the error. Above
// `large_error` it may take ten times the greater of `quick_seconds` and the present mesh's time.
constexpr double small_error = 0.05, large_error = 0.15, quick_seconds = 6, most_refinements = 3;
// Bounds on the ratio of a refinement's steps to the present ones. The error's power law is not
// trusted below the first, and a smaller change than the second would not repay a new solve.
constexpr double least_ratio = 0.4, most_ratio = 0.85;

struct Progress {
  MeshLearned learned;
  Foothold foothold;  // of the present model, or with no value
  Matrix bent;        // its information after a secant update
  Vector trial;
  double radius = first_radius, rounds = 0, changes = 0, refinements = 0;
  double piloting = 0;  // 1 while a coarser plan stands in for a costly one
  double stage = 0;     // searching, reviewing or done

  template <class Self>
  static auto numbers(Self& self) {
    return std::array{&self.radius,
                      &self.rounds,
                      &self.changes,
                      &self.refinements,
                      &self.stage,
                      &self.piloting,
                      &self.foothold.value,
                      &self.learned.error.space,
                      &self.learned.error.time,
                      &self.learned.error.order,
                      &self.learned.error.power,
                      &self.learned.error.evidence};
  }

  Record store() const {
    Record record;
    Vector all;
    for (const double* number : numbers(*this)) all.push_back(*number);
    record.set("numbers", all);
    record.set("recipe", learned.recipe.store());
    record.set("point", learned.point);
    record.set("history", learned.history);
    record.set("trial", trial);
    record.set("gradient", foothold.gradient);
    record.set("information", foothold.information);
    record.set("bent", bent);
    for (std::size_t k = 0; k < learned.doubts.size(); ++k)
      record.set(fmt::format("doubt_{}", k), learned.doubts[k]);
    return record;
  }

  static Progress restore(const Record& record) {
    const Vector& point = record.vector("point");
    Progress at{{point, MeshRecipe::restore(record.group("recipe")), record.matrix("history")},
                {point, 0, record.vector("gradient"), record.matrix("information")},
                record.matrix("bent"),
                record.vector("trial")};
    std::size_t i = 0;
    for (double* number : numbers(at)) *number = record.vector("numbers").at(i++);
    std::vector<std::string>& doubts = at.learned.doubts;
    while (record.has(fmt::format("doubt_{}", doubts.size())))
      doubts.push_back(record.text(fmt::format("doubt_{}", doubts.size())));
    return at;
  }
};

constexpr double searching = 0, reviewing = 1, done = 2;

class Search {
 public:
  explicit Search(MeshSolver& solver)
      : solver_(solver),
        unknowns_(solver.unknowns()),
        planner_(solver.factory().planner()),
        maps_(solver.factory().maps()),
        session_(solver.session()) {}

  MeshLearned run() {
    Saved<Progress> saved(session_, "mesh");
    saved.exists() ? void(at_ = saved.load()) : begin();
    for (;;) {
      saved.save(at_);
      solver_.follow(recipe());
      if (at_.stage == done) return at_.learned;
      session_.pause(Pause::round, [] { return Record(); });
      at_.stage == searching ? iterate() : review();
    }
  }

 private:
  MeshRecipe& recipe() { return at_.learned.recipe; }
  bool learns() const { return !unknowns_.items().empty() || !maps_.empty(); }
  Hyperparameters theta() const { return unknowns_.at(at_.learned.point); }
  std::size_t simulations() const {
    return size() > large_mesh ? few_simulations : many_simulations;
  }

  std::size_t size() const {
    std::size_t all = solver_.model().blocks.features();
    for (const MeshField& mesh : solver_.model().meshes)
      all += mesh.geometry ? mesh.geometry->size() : 0;
    return all;
  }

  void begin() {
    at_.learned.point = at_.trial = unknowns_.start_point();
    for (const SmoothMap& map : maps_) recipe().logarithms.emplace_back(map.nodes());
    const MeshPlan plan = planner_.plan(theta());
    at_.piloting = learns() && planner_.cost(plan, theta(), 1).factor.flops > costly_flops ? 1 : 0;
    replace(stand_in(plan));
  }

  MeshPlan wanted_plan() {
    return planner_.plan(
        theta(), at_.refinements > 0 ? std::optional(recipe().plan.fineness) : std::nullopt);
  }

  MeshPlan stand_in(const MeshPlan& plan) const {
    return at_.piloting > 0 ? planner_.pilot(plan, theta(), costly_flops) : plan;
  }

  // Evidences on different meshes cannot be compared, so the search restarts from its present
  // point.
  void restart() {
    at_.trial = at_.learned.point;
    at_.foothold.value = -HUGE_VAL;
    at_.stage = learns() ? searching : reviewing;
  }

  void replace(MeshPlan plan) {
    recipe().plan = std::move(plan);
    recipe().planned_at = recipe().dressed_at = at_.learned.point;
    restart();
  }

  std::vector<Window> pieces() {
    const std::vector<Window> all =
        planner_.windows(recipe().plan, unknowns_.at(recipe().planned_at));
    const std::size_t count = std::min(all.size(), most_pieces);
    std::vector<Window> chosen(count);
    for (std::size_t k = 0; k < count; ++k) {
      const Window& own = all[(2 * k + 1) * all.size() / (2 * count)];
      chosen[k] = {own.core_from, own.core_to, own.core_from, own.core_to};
    }
    return chosen;
  }

  Foothold evaluate(const Vector& point, std::vector<Matrix>& local) {
    const std::size_t count = point.size();
    const Vector units = error_units(unknowns_, point);
    std::vector<Direction> directions;
    for (std::size_t i = 0; i < count; ++i) {
      Vector moved = point;
      moved[i] += score_step * units[i];
      directions.push_back(
          {unknowns_.at(moved), unknowns_.items()[i].kind() == Number::Kind::mean});
    }
    for (const SmoothMap& map : maps_) directions.push_back(map.direction(unknowns_.at(point)));
    Foothold sum{point, 0, Vector(count), Matrix(count, count)};
    for (const Window& piece : pieces()) {
      const auto [system, log_evidence] = solver_.solve(piece, point);
      const Phase phase(session_.reporter, "learning");
      const Score score = score_evidence(system, directions, simulations());
      sum.value += log_evidence;
      for (std::size_t i = 0; i < count; ++i) sum.gradient[i] += score.gradient[i];
      add(score.information.view().row_range(0, count).col_range(0, count), sum.information);
      for (std::size_t k = 0; k < maps_.size(); ++k) {
        const Matrix& own = score.local[count + k];
        local[k].empty() ? void(local[k] = own) : add(own, local[k]);
      }
    }
    return sum;
  }

  NewtonStep next_step() const {
    Foothold bent = at_.foothold;
    bent.information = at_.bent;
    return newton_step(unknowns_, bent, at_.radius);
  }

  // False if the trial is worse than the foothold, by more than the slopes' noise would explain.
  bool moves_to_trial(std::vector<Matrix>& local) {
    const bool compared = std::isfinite(at_.foothold.value);
    Foothold found;
    try {
      found = evaluate(at_.trial, local);
    } catch (const InputError&) {  // rounding forbids these values
      if (!compared) throw;
      solver_.release();
    }
    Matrix bent = found.information;
    if (compared) {
      const NewtonStep step = next_step();
      const double slack =
          worthwhile_gain + 2 * std::sqrt(step.squares / static_cast<double>(simulations()));
      if (!(found.value > at_.foothold.value - slack &&
            std::isfinite(dot(found.gradient, found.gradient)))) {
        at_.radius = 0.3 * step.length;
        return false;
      }
      at_.radius = std::min(std::max(at_.radius, 2 * step.length), most_radius);
      if (step.promise < near_gain) bent = secant_information(unknowns_, at_.foothold, found);
    }
    at_.learned.point = at_.trial;
    at_.foothold = std::move(found);
    at_.bent = std::move(bent);
    record();
    return true;
  }

  void record() {
    const Vector& point = at_.learned.point;
    at_.learned.history = with_update(at_.learned.history, point, size());
    std::string line =
        fmt::format("learning, round {}: log evidence {:.2f}", at_.rounds, at_.foothold.value);
    for (std::size_t i = 0; i < point.size(); ++i) {
      line += fmt::format("{} {} {:.4g}", i == 0 ? " at" : ",", unknowns_.items()[i].label,
                          unknowns_.value(point, i));
    }
    session_.reporter.info(line);
  }

  // True if the meshes or their gains had to change.
  bool renews_model(double tolerance) {
    if (at_.changes >= most_changes || at_.learned.point == recipe().dressed_at) return false;
    MeshPlan wanted = stand_in(wanted_plan());
    if (!solver_.factory().serves(solver_.model(), unknowns_.at(recipe().planned_at), theta(),
                                  wanted)) {
      ++at_.changes;
      replace(std::move(wanted));
      return true;
    }
    for (std::size_t i = 0; i < at_.trial.size(); ++i) {
      const Unknowns::Item& item = unknowns_.items()[i];
      if (!item.number.of_field() || !item.shapes_basis() ||
          solver_.model().meshes[item.number.owner].gains.empty())
        continue;
      if (std::abs(at_.learned.point[i] - recipe().dressed_at[i]) < tolerance) continue;
      ++at_.changes;
      recipe().dressed_at = at_.learned.point;
      restart();
      return true;
    }
    return false;
  }

  // Moves the next map that has not settled, if it `may`. Returns the largest step that is wanted.
  double move_map(const std::vector<Matrix>& local, bool may) {
    double largest = 0;
    for (std::size_t n = 0; n < maps_.size(); ++n) {
      const std::size_t k = (static_cast<std::size_t>(at_.rounds) / 2 + n) % maps_.size(),
                        f = maps_[k].field();
      SmoothMap::Step step =
          maps_[k].step(recipe().logarithms[k], local[k],
                        solver_.model().meshes[f].geometry->places(), theta().priors[f]);
      if (step.size < (at_.piloting > 0 ? roughly_settled_map : settled_map)) continue;
      largest = std::max(largest, step.size);
      if (!may) continue;
      session_.reporter.info(fmt::format("the map of {} moves by {:.2f}",
                                         solver_.model().settings.learning.maps[k].parameter,
                                         step.size));
      recipe().logarithms[k] = std::move(step.logarithms);
      restart();
      break;
    }
    return largest;
  }

  void iterate() {
    const bool spent =
        ++at_.rounds > static_cast<double>(most_rounds(solver_.model().settings.learning));
    const bool after_step = std::isfinite(at_.foothold.value);
    std::vector<Matrix> local(maps_.size());
    const bool moved = moves_to_trial(local);
    const NewtonStep step = next_step();
    constexpr double least_radius = 1e-3;
    const bool open = step.promise > worthwhile_gain && at_.radius > least_radius;
    if (moved && !spent && renews_model(open ? stale_gains : final_gains)) return;

    const bool maps_turn = moved && !spent && (!open || (after_step && step.promise < near_gain));
    const double map_step = moved ? move_map(local, maps_turn) : 0;
    if (maps_turn && map_step > 0) return;
    if (open && !spent) return void(at_.trial = step.point);
    if (!moved && !spent && !maps_.empty()) return restart();

    if (std::exchange(at_.piloting, 0) > 0) {
      replace(wanted_plan());
      if (!at_.trial.empty()) return;  // maps alone are too smooth to need the finer mesh
    }
    at_.stage = reviewing;
    at_.learned.doubts.clear();
    if (step.promise > spoiling_gain || map_step > unsettled_map) {
      at_.learned.doubts.push_back(fmt::format(
          "learning had not settled after {} rounds: {}; {}start nearer the answer", at_.rounds - 1,
          map_step > unsettled_map
              ? "a map was still changing"
              : fmt::format("the log evidence may be {:.1f} higher nearby", step.promise),
          spent ? "raise learning.rounds, or " : ""));
    }
  }

  // The finest plan that this error calls for and that fits in the time allowed, if there is one.
  std::optional<MeshPlan> finer_plan(double error) {
    const MeshPlan& plan = recipe().plan;
    const MeshCost present = planner_.cost(plan, theta(), 1);
    const double seconds = error > large_error ? 10 * std::max(present.seconds, quick_seconds)
                                               : quick_seconds * std::pow(error / small_error, 2);
    const double wanted = 0.8 * std::pow(small_error / error, 1 / at_.learned.error.power);
    for (double ratio = std::clamp(wanted, least_ratio, most_ratio);;
         ratio = std::min(1.1 * ratio, most_ratio)) {
      MeshPlan finer = planner_.plan(theta(), plan.fineness * ratio);
      const MeshCost cost = planner_.cost(finer, theta(), 1);
      if (cost.unknowns < 1.2 * present.unknowns) return std::nullopt;
      // Asking for more draws must not lead to a coarser mesh.
      if (cost.seconds - cost.extra_seconds <= seconds) return finer;
      if (ratio == most_ratio) return std::nullopt;
    }
  }

  bool refines() {
    const double error = std::hypot(at_.learned.error.space, at_.learned.error.time);
    if (error <= small_error || at_.refinements >= most_refinements) return false;
    std::optional<MeshPlan> finer = finer_plan(error);
    if (!finer) return false;
    session_.reporter.info(fmt::format(
        "the mesh moves the posterior by {:.2f} of its standard deviation: refining it", error));
    ++at_.refinements;
    replace(std::move(*finer));
    return true;
  }

  void review() {
    const std::vector<Window> windows = planner_.windows(recipe().plan, theta());
    const Window& middle = windows[windows.size() / 2];
    const Vector& point = at_.learned.point;
    const Phase phase(session_.reporter, "review");
    at_.learned.error = measure_mesh_error(solver_, middle, point);
    if (refines()) return;
    at_.stage = done;
    if (point.empty() || !at_.learned.doubts.empty()) return;
    const Matrix places = review_places(solver_.model(), middle);
    Uncertainty uncertainty{point, error_units(unknowns_, point), at_.foothold.information};
    uncertainty.curvatures = symmetric_eigen(uncertainty.directions);
    at_.learned.doubts =
        doubt_learning(unknowns_, uncertainty, summed_fields(solver_.model().conditions),
                       [&](const Vector& there) {
                         return mesh_outlook(solver_.solve(middle, there).system, places);
                       });
  }

  MeshSolver& solver_;
  const Unknowns& unknowns_;
  const MeshPlanner& planner_;
  const std::vector<SmoothMap>& maps_;
  Session& session_;
  Progress at_;
};

}  // namespace

MeshLearned learn_on_mesh(MeshSolver& solver) {
  return Search(solver).run();
}

}  // namespace featureflow
