#pragma once

#include "condition/heavy_tails.hpp"
#include "condition/quadratic.hpp"
#include "condition/term.hpp"
#include "model/coefficients.hpp"
#include "model/log_density.hpp"

namespace featureflow {

/// The ranks that make a collective call. They differ only if every rank holds all the rows.
enum class Among : std::uint8_t { all_ranks, row_ranks };

/// A problem's conditions bound to its fields' bases, as functions of the coefficients c. The
/// conjugate ones are reduced to their normal equations; the rest guide the flow. It refers to the
/// conditions. Whatever takes coefficients is collective over `row_ranks`.
class Model {
 public:
  struct Exact {
    std::size_t condition;
    Quadratic quadratic;
  };
  /// The guided conditions, taken together.
  struct Shape {
    bool unimodal = true, constant_curvature = true, kinked = false;
    double probes = 0;  ///< rows times probes, over all ranks
  };
  struct Fit {
    Vector log_likelihood, misfit;  ///< of each condition, averaged over the particles
  };

  /// Collective.
  Model(const Communicator& comm, const Conditions& conditions, Blocks blocks,
        std::vector<Parameter> parameters);

  const Communicator& ranks() const { return ranks_; }
  /// The ranks that share out the rows: all, or this one alone if the rows are replicated.
  const Communicator& row_ranks() const { return row_ranks_; }
  bool replicated() const { return conditions_.replicated; }
  const Conditions& conditions() const { return conditions_; }
  const Blocks& blocks() const { return blocks_; }
  const Blocks::OfField& field(std::size_t index) const { return blocks_.fields[index]; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  std::size_t size() const { return blocks_.size; }
  const std::vector<Exact>& exact() const { return exact_; }
  const std::string& name(std::size_t condition) const { return conditions_.items[condition].name; }
  bool guided() const { return !guided_.empty(); }
  bool guides(std::size_t condition) const;
  /// Whether some guided condition depends on this input, through any probe.
  bool guides(Input::Kind kind, std::size_t index) const;
  const Shape& shape() const { return shape_; }
  /// Of the guided conditions.
  std::vector<const Observation*> observations() const;

  /// A guided condition that has one output and may make the posterior multimodal.
  struct Rugged {
    std::size_t condition;
    const Likelihood& likelihood;
    const Observation& observation;
  };
  std::vector<Rugged> rugged() const;

  Vector scale(const Hyperparameters& theta) const {
    return prior_scale(blocks_, parameters_, theta);
  }
  Matrix centre(const Hyperparameters& theta) const {
    return prior_centre(blocks_, parameters_, theta);
  }
  /// Replaces each parameter's z by its value: see `prior_scale`.
  Matrix values(Matrix coefficients, const Hyperparameters& theta) const;

  /// The guided conditions' log-likelihood, added up over the ranks in one reduction.
  Particles evaluate(Matrix coefficients, const Hyperparameters& theta, Wanted wanted) const;
  /// Their curvature, averaged over the particles; lower triangle.
  std::shared_ptr<const Matrix> curvature(ConstView coefficients, const Hyperparameters& theta,
                                          Among among = Among::all_ranks) const;
  /// Whether `curvature_roots` are available and have fewer rows than there are coefficients.
  bool has_thin_root() const;
  /// For each particle, J with J^T J its own curvature.
  std::vector<Matrix> curvature_roots(ConstView coefficients, const Hyperparameters& theta) const;

  /// Both take the parameters' values.
  Fit fit(ConstView coefficients, const Hyperparameters& theta) const;
  /// Throws an InputError that names the row whose likelihood is finite at the fewest of these
  /// particles.
  [[noreturn]] void blame_row(ConstView coefficients) const;

 private:
  struct Guided {
    std::size_t condition;
    std::unique_ptr<Term> term;
  };
  static Matrix weights_of(const Guided& guided, ConstView coefficients,
                           const Hyperparameters& theta, Tally tally = {});
  /// The parameters whose coefficient is a z.
  std::vector<std::size_t> transformed(const Hyperparameters& theta) const;
  double score_misfit(const Guided& guided, ConstView coefficients, const Hyperparameters& theta,
                      Vector& log_likelihoods) const;

  Communicator ranks_, row_ranks_;
  const Conditions& conditions_;
  Blocks blocks_;
  std::vector<Parameter> parameters_;
  std::vector<Exact> exact_;
  std::vector<Guided> guided_;
  Shape shape_;
  mutable std::pair<Vector, std::shared_ptr<const Matrix>>
      constant_curvature_;  ///< cached by noise
};

using ModelPointer = std::shared_ptr<const Model>;

}  // namespace featureflow
