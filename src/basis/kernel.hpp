#pragma once

#include "basis/basis.hpp"
#include "parallel/communicator.hpp"
#include "prior/correlator.hpp"
#include "prior/random_waves.hpp"

namespace featureflow {

struct Moments;

/// The order of a kernel basis's sites. It is pseudo-random in space, so that the first functions
/// are the broad ones, and it does not depend on the order of the rows.
bool comes_before(const Site& one, const Site& other);

/// With K = L L^T the correlation of the sites Z that the conditions observe, the functions are
/// k(x, Z) L^-T. The conditions carry no information on the rest of the prior, so that remainder is
/// added to what is predicted, and nothing is truncated.
class KernelBasis final : public Basis {
 public:
  /// `sites` are distinct, and sorted by `comes_before`. Collective.
  KernelBasis(const Domain& domain, const Prior& prior, std::vector<Site> sites, std::uint64_t seed,
              const Communicator& comm = Communicator::self());
  /// Throws an InputError if the record is incomplete.
  KernelBasis(const Domain& domain, const Prior& prior, const Record& record);

  std::size_t size() const override { return sites_.size(); }
  Vector scale(const Prior& prior) const override;
  void evaluate(ConstView points, Probe probe, View out) const override;
  Design design(ConstView points, std::span<const Probe> probes) const override;
  Vector remainder_variance(const Prior& prior, const Functionals& of) const override;
  void add_remainder(const Prior& prior, ConstView points, Probe probe, View draws) const override;
  Record store() const override;

  /// The white noise that is added at each site so that K can be factored, as a fraction of the
  /// site's variance.
  double jitter() const { return jitter_; }
  /// A copy for a model whose variance is sampled. Each draw's remainder is multiplied by its own
  /// amplitude, a factor on the prior's standard deviation. `mean_square` is the posterior mean of
  /// that factor's square.
  BasisPointer with_amplitudes(Vector amplitudes, double mean_square) const;
  /// A copy for decoding the draws and one further column, which gets no remainder.
  BasisPointer with_plain_column(std::size_t draws) const;

  /// Adds a probe of the functions times `columns` to `out`, with no solve for each point.
  void add_decoded(ConstView columns, ConstView points, Probe probe, View out) const;
  /// Posterior variances, including the remainder's, by one triangular product for each point
  /// instead of three solves. The result is empty until enough points have been requested to
  /// justify the set-up, and NaN where cancellation would make it inaccurate. `moments` must be
  /// exact, and the basis's coefficients start at index `first` in them.
  Vector quick_variances(const Prior& prior, const std::shared_ptr<const Moments>& moments,
                         std::size_t first, const Functionals& of,
                         const std::function<void(std::size_t)>& advanced) const;
  /// Does that set-up now, with the ranks' help, if they will ask for enough `points` between them.
  /// Collective.
  void prepare_variances(const std::shared_ptr<const Moments>& moments, std::size_t first,
                         std::size_t points, const Communicator& comm) const;

 private:
  /// Conditioning on the rows reduces the prior's unit variance at x by |W k(Z, x)|^2.
  struct Reduction {
    std::weak_ptr<const Moments> moments;
    std::size_t asked = 0;
    bool tried = false;
    Matrix root;            ///< lower triangular
    bool inverted = false;  ///< W is the root's inverse, and not the root

    /// A Whitener.
    void whiten(View lines) const;
  };

  /// The number of points handled at once: enough for BLAS to be efficient, in a few megabytes.
  static constexpr std::size_t block = 512;

  void factor(const Communicator& comm);
  RandomWaves::Scope scope_of_waves(const Domain& domain, const Prior& prior) const;
  std::optional<std::size_t> find(const Site& site) const;
  /// For the functionals from `first` on, fills `lines` with their covariances with the sites, and
  /// `variances` with their own variances.
  void covariances(const Functionals& of, std::size_t first, View lines,
                   std::span<double> variances) const;
  /// out += k(points, Z) weights
  void add_kriged(ConstView weights, ConstView points, Probe probe, View out) const;
  Vector site_noises(const Moments& moments) const;
  Matrix noisy_root(const Vector& noises, const Communicator& comm) const;
  Vector variances_left(const Functionals& of, View lines) const;
  Matrix reduction_root(const Moments& moments, std::size_t first, const Communicator& comm) const;

  Correlator correlator_;
  std::vector<Site> sites_;
  Correlator::Sites embedded_;
  std::shared_ptr<const Matrix> root_;  ///< L, with zeros above
  double jitter_ = 0;
  std::uint64_t seed_ = 0;
  RandomWaves::Scope scope_;
  Vector amplitudes_;  ///< empty for 1
  double mean_square_ = 1;
  mutable Reduction reduction_;
};

/// Null if the basis is of another kind.
inline const KernelBasis* as_kernel(const Basis& basis) {
  return dynamic_cast<const KernelBasis*>(&basis);
}

}  // namespace featureflow
