#pragma once

#include <cmath>

#include "basis/mesh/geometry.hpp"
#include "mesh/markov.hpp"
#include "model/hyperparameters.hpp"
#include "planning/model_factory.hpp"
#include "sparse/dissection.hpp"

namespace featureflow {

/// Columns that are solved for together: enough for BLAS, and few enough for every rank to hold.
inline constexpr std::size_t batch_columns = 32;

/// What one field's mesh is built for.
struct FieldPlan {
  MeshShape shape;  ///< with the steps that the mesh will have
  MarkovForm space, time;
  PerAxis lengthscales{};
  /// Whether every row sees the field's value at a node, in space and in time.
  bool on_nodes = false, on_layers = false;
  bool derivatives = false;  ///< some row observes a derivative
  /// Whether the variance lost by interpolation in space is smooth and small compared with a
  /// rougher field. Rows that observe both fields must then not treat it as white noise.
  bool hidden = false;

  /// How many steps apart two values can be, and still share a row or the prior's stencil.
  double space_reach() const;
  double time_reach() const;
};

/// Has an entry for every field, which means nothing for one that is not on a mesh.
struct MeshPlan {
  std::vector<FieldPlan> fields;
  double fineness = 1;   ///< the factor applied to the automatic steps
  bool limited = false;  ///< finer steps were wanted, but cost too much

  Vector store() const;
  static MeshPlan restore(const Vector& stored);
};

/// A part of a long record that is solved separately. It uses the rows from `from` up to `to`, and
/// gives the result for its core. Within `fade` of the core's ends, that is blended with the
/// neighbour's.
struct Window {
  double from = -HUGE_VAL, to = HUGE_VAL, core_from = -HUGE_VAL, core_to = HUGE_VAL, fade = 0;

  /// This window's weight in the result at a time.
  double share(double time) const;

  friend bool operator==(const Window&, const Window&) = default;
};

struct MeshCost {
  double unknowns = 0;  ///< of the whole record
  double solved = 0;    ///< of one window, like the factor
  FactorCost factor;
  double windows = 1;
  double bytes = 0;                   ///< on a rank
  double seconds = 0;                 ///< on one core, at 25 GFLOP/s
  double extra_seconds = 0;           ///< the part of those owed to asking for many draws
  double members = 0;                 ///< of the ensemble, whose first ones are the draws
  double stored = 0;                  ///< bytes of draws
  std::size_t batch = batch_columns;  ///< right-hand sides in one solve for draws or variances
};

/// Whether a factor is small enough for every rank to hold.
bool is_repeated(const FactorCost& factor, std::size_t ranks);

/// How many right-hand sides to solve for at once, if any number will do. Every rank holds them
/// whole, so on many ranks a full batch could take far more memory than its part of the factor.
std::size_t affordable_batch(double unknowns, const FactorCost& factor, std::size_t ranks);

/// Chooses meshes and windows, from the priors and a count of the rows.
class MeshPlanner {
 public:
  /// Refers to the settings. Collective.
  MeshPlanner(const Settings& settings, const Conditions& conditions, const Communicator& comm);

  bool meshed(std::size_t field) const;
  /// Of all the conditions, on all the ranks.
  double rows() const { return rows_; }
  /// The cost allowed for a first plan grows with the number of rows. A plan with a `fineness`,
  /// which a review has asked for, may cost more.
  MeshPlan plan(const Hyperparameters& theta, std::optional<double> fineness = {}) const;
  /// The same with twice the steps in space or in time, wherever rows lie between nodes. Empty if
  /// they do nowhere.
  std::optional<MeshPlan> coarser(MeshPlan plan, bool in_time) const;
  /// A coarser one, whose factorisation takes about so many operations, on which learning can
  /// begin.
  MeshPlan pilot(MeshPlan plan, const Hyperparameters& theta, double flops) const;
  /// Whether meshes made for `have` will do where `want` is asked for.
  bool serves(const MeshPlan& have, const MeshPlan& want) const;

  std::vector<Window> windows(const MeshPlan& plan, const Hyperparameters& theta) const;
  /// Of a window that lasts so many days at most.
  FactorCost factor_cost(const MeshPlan& plan, double days) const;
  /// The other fields have so many `features`.
  MeshCost cost(const MeshPlan& plan, const Hyperparameters& theta, std::size_t ranks,
                double features = 0) const;
  /// The memory needed, with the number of ranks or the spacing at which it would fit in `allowed`
  /// bytes on each rank.
  Demand demand(const MeshPlan& plan, const Hyperparameters& theta, std::size_t ranks,
                double features, double allowed) const;
  /// The approximate number of values on a field's mesh, over at most this many days.
  double values(std::size_t field, const FieldPlan& plan, double days = HUGE_VAL) const;
  /// The error, in posterior standard deviations, that a field's Markov approximation in space or
  /// in time would cause with evenly spread rows.
  double lattice_error(std::size_t field, const Prior& prior, const FieldPlan& plan,
                       bool in_time = false) const;
  /// An estimate of the field's posterior variance, as a fraction of its prior variance.
  double variance_left(std::size_t field, const Prior& prior) const;

 private:
  struct OfField {
    Load load;
    laplacian::Grid grid;
    std::vector<std::size_t> lines;  ///< their axes
    double volume = 1;               ///< of the inside, in space
    bool no_flux_mask = false, on_grid = true, on_times = true;
    double least_stretch = 1;  ///< of the length scales
    double days = 0;           ///< of the grid and its halo
  };

  void survey(std::size_t field, const Conditions& conditions, const Communicator& comm);
  void survey_ties(const Conditions& conditions, const Communicator& comm);
  FieldPlan plan_field(std::size_t field, const Hyperparameters& theta, double fineness) const;
  double rougher_variation(std::size_t field, const Hyperparameters& theta, double step) const;
  double tolerable_loss(std::size_t field, const Hyperparameters& theta, double step) const;
  void choose_parts(std::size_t field, const Prior& prior, FieldPlan& plan) const;
  void snap(std::size_t field, FieldPlan& plan) const;
  /// Along each line, and then in time.
  std::array<double, max_dimensions + 1> node_counts(std::size_t field, const FieldPlan& plan,
                                                     double days) const;
  double overlap(const Hyperparameters& theta) const;

  const Settings& settings_;
  std::vector<OfField> fields_;
  bool guided_ = false;
  double rows_ = 0, offsets_ = 0;
  double longest_group_ = 0;  ///< of an offset, in days
  bool divisible_ = true;     ///< nothing ties the record's days together but the priors
};

}  // namespace featureflow
