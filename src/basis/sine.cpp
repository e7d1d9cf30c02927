#include "basis/sine.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

#include "basis/flat_basis.hpp"
#include "basis/kinds.hpp"
#include "basis/lines.hpp"
#include "basis/standardise.hpp"
#include "basis/waves.hpp"
#include "featureflow/error.hpp"

namespace featureflow {
namespace {

using std::numbers::pi;
using Mode = std::array<std::uint32_t, max_dimensions>;  // half waves along each axis

// Dividing by the prior's sd multiplies a wave by the squares of others, which have up to twice its
// wavenumber. So the bandwidth triples.
constexpr double coast_bandwidth = 3;

class SineBasis final : public FlatBasis {
 public:
  SineBasis(const Domain& domain, Vector low, Vector length, bool cosines, std::vector<Mode> modes,
            Coast coast)
      : FlatBasis(domain),
        low_(std::move(low)),
        length_(std::move(length)),
        cosines_(cosines),
        modes_(std::move(modes)),
        wavenumbers_(modes_.size(), low_.size()),
        coast_(coast) {
    for (std::size_t j = 0; j < modes_.size(); ++j) {
      for (std::size_t a = 0; a < low_.size(); ++a) {
        wavenumbers_(j, a) = pi * modes_[j][a] / length_[a];
        highest_[a] = std::max(highest_[a], modes_[j][a]);
      }
    }
    if (coast_) coast_shares_ = shares(Spectrum(*coast_, domain));
  }

  std::size_t size() const override { return modes_.size(); }

  BasisTraits traits() const override { return BasisTraits::of_modes(volume()); }

  Design design(ConstView points, std::span<const Probe> probes) const override {
    if (coast_ || probes.size() != 1 || probes[0] != Probe{}) {
      return FlatBasis::design(points, probes);
    }
    std::array<Vector, max_dimensions> amplitudes = amplitudes_of({});
    const auto factors = [&](std::size_t axis, double coordinate) {
      Vector waves(amplitudes[axis].size());
      fill_waves(angle_at(axis, coordinate), cosines_ ? 1 : 0, amplitudes[axis], waves);
      return waves;
    };
    std::optional<Design> on_lines = line_design({modes_, factors}, chart().flatten(points));
    return on_lines ? std::move(*on_lines) : FlatBasis::design(points, probes);
  }

  Vector scale(const Prior& prior) const override {
    const Spectrum spectrum(prior, domain());
    // If the coast was made for other length scales, this keeps the variance right on average.
    const double level =
        coast_ ? mean_inflation(coast_shares_) / mean_inflation(shares(spectrum)) : 1;
    return scales(spectrum, prior.variance * level);
  }

  // Cosines are largest on the box's boundaries, so a corner of the grid is the worst place.
  double boundary_inflation(const Prior& prior) const override {
    if (!cosines_ || coast_) return 1;
    Matrix corners(std::size_t{1} << low_.size(), low_.size()), values(corners.rows(), size());
    for (std::size_t c = 0; c < corners.rows(); ++c) {
      for (std::size_t a = 0; a < low_.size(); ++a) {
        const Vector& nodes = domain().axes()[a].nodes;
        corners(c, a) = (c >> a & 1U) != 0 ? nodes.back() : nodes.front();
      }
    }
    evaluate(corners, {}, values);
    const VarianceShares own = shares(Spectrum(prior, domain()));
    double worst = 1;
    for (std::size_t c = 0; c < corners.rows(); ++c) {
      worst = std::max(worst, own.inflation(values.row(c).data()));
    }
    return std::sqrt(worst);
  }

  Record store() const override {
    Matrix modes(size(), low_.size());
    for (std::size_t j = 0; j < size(); ++j) {
      std::copy_n(modes_[j].begin(), low_.size(), modes.row(j).begin());
    }
    Record record;
    record.set("kind", std::string("sine"));
    store_coast(coast_, record);
    record.set("low", low_);
    record.set("length", length_);
    record.set("cosines", cosines_ ? 1.0 : 0.0);
    record.set("half_waves", modes);
    return record;
  }

 private:
  double volume() const {
    return std::reduce(length_.begin(), length_.end(), 1.0, std::multiplies<>());
  }

  Wave wave(std::size_t mode) const {
    Wave result;
    for (std::size_t a = 0; a < low_.size(); ++a) result.wavenumber[a] = wavenumbers_(mode, a);
    return result;
  }

  Vector scales(const Spectrum& spectrum, double variance) const {
    const double sd = std::sqrt(variance);
    Vector result(size());
    for (std::size_t j = 0; j < size(); ++j) result[j] = sd * spectrum.amplitude(wave(j));
    return result;
  }

  VarianceShares shares(const Spectrum& spectrum) const {
    Vector variances = scales(spectrum, 1);
    const auto least = std::ranges::min_element(variances) - variances.begin();
    for (double& variance : variances) variance *= variance;
    return {std::move(variances), spectrum.tail_below(spectrum.log_density(wave(least)))};
  }

  double mean_inflation(const VarianceShares& of) const {
    return std::reduce(of.functions.begin(), of.functions.end()) / volume() + of.tail;
  }

  std::optional<PerAxis> band() const override {
    PerAxis factors = band_of(wavenumbers_);
    for (double& factor : factors) factor *= coast_ ? coast_bandwidth : 1;
    return factors;
  }

  void evaluate_flat(ConstView flat, Orders orders, View out) const override {
    if (!coast_) return evaluate_waves(flat, orders, out);
    evaluate_standardised(
        coast_shares_, orders, [&](Orders part, View to) { evaluate_waves(flat, part, to); }, out);
  }

  // Of each axis's waves, by their number of half waves. An absent axis has the single factor 1.
  std::array<Vector, max_dimensions> amplitudes_of(Orders orders) const {
    std::array<Vector, max_dimensions> amplitudes;
    for (std::size_t a = 0; a < max_dimensions; ++a) {
      amplitudes[a] = Vector(highest_[a] + 1, 1);
      for (std::size_t m = 0; a < low_.size() && m <= highest_[a]; ++m) {
        amplitudes[a][m] = std::sqrt((m == 0 ? 1 : 2) / length_[a]) *
                           std::pow(pi * static_cast<double>(m) / length_[a], orders[a]);
      }
    }
    return amplitudes;
  }

  double angle_at(std::size_t axis, double coordinate) const {
    return pi * (coordinate - low_[axis]) / length_[axis];
  }

  void evaluate_waves(ConstView flat, Orders orders, View out) const {
    const std::array<Vector, max_dimensions> amplitudes = amplitudes_of(orders);
    std::array<Vector, max_dimensions> waves = amplitudes;
    for (std::size_t i = 0; i < flat.rows(); ++i) {
      for (std::size_t a = 0; a < low_.size(); ++a) {
        fill_waves(angle_at(a, flat(i, a)), orders[a] + (cosines_ ? 1 : 0), amplitudes[a],
                   waves[a]);
      }
      for (std::size_t j = 0; j < size(); ++j) {
        out(i, j) = waves[0][modes_[j][0]] * waves[1][modes_[j][1]] * waves[2][modes_[j][2]];
      }
    }
  }

  // waves[m] = amplitudes[m] sin(m angle + quarter_turns pi / 2), by repeated rotation.
  static void fill_waves(double angle, int quarter_turns, const Vector& amplitudes, Vector& waves) {
    constexpr std::array<double, 4> sines{0, 1, 0, -1};
    const double turn_cos = std::cos(angle), turn_sin = std::sin(angle);
    double sine = sines.at(quarter_turns % 4), cosine = sines.at((quarter_turns + 1) % 4);
    for (std::size_t m = 0; m < waves.size(); ++m) {
      waves[m] = amplitudes[m] * sine;
      const double next = sine * turn_cos + cosine * turn_sin;
      cosine = cosine * turn_cos - sine * turn_sin;
      sine = next;
    }
  }

  Vector low_, length_;
  bool cosines_;
  std::vector<Mode> modes_;
  Matrix wavenumbers_;
  Mode highest_{};
  Coast coast_;
  VarianceShares coast_shares_;
};

// Selects features outward from the lowest wavenumber, always taking the lowest neighbour next.
std::vector<Mode> lowest_modes(const Vector& length, const SineOptions& options) {
  std::set<std::pair<double, Mode>> frontier;
  const auto offer = [&](const Mode& mode) {
    double square = 0;
    for (std::size_t a = 0; a < length.size(); ++a) {
      square += std::pow(mode[a] * options.lengthscales[a] / length[a], 2);
    }
    frontier.emplace(square, mode);
  };
  Mode first{};
  std::fill_n(first.begin(), length.size(), options.boundary == Boundary::dirichlet ? 1 : 0);
  offer(first);
  std::vector<Mode> modes;
  while (modes.size() < options.features) {
    modes.push_back(frontier.extract(frontier.begin()).value().second);
    // Each feature is offered once, by the one that is a step lower on its first axis above the
    // minimum.
    for (std::size_t a = 0; a < length.size(); ++a) {
      Mode next = modes.back();
      ++next[a];
      offer(next);
      if (modes.back()[a] != first[a]) break;
    }
  }
  return modes;
}

std::vector<Mode> best_modes(const Domain& domain, const Vector& length,
                             const SineOptions& options) {
  if (!options.band) return lowest_modes(length, options);
  using Range = WaveLattice::Range;
  WaveLattice lattice{{},
                      options.boundary == Boundary::dirichlet ? Range::sines : Range::cosines,
                      domain.find_axis("time")};
  for (std::size_t a = 0; a < length.size(); ++a) lattice.steps[a] = pi / length[a];
  std::vector<Mode> modes;
  for (const WaveLattice::Site& site : options.band->best_sites(lattice, options.features)) {
    std::ranges::copy(site.multiples, modes.emplace_back().begin());
  }
  return modes;
}

// A box's sines diagonalise only a covariance that is symmetric under reflection in each of its
// sides.
bool needs_waves(const Spectrum& spectrum) {
  return spectrum.sheared() || spectrum.cycle() != nullptr;
}

std::string objection(const Spectrum& spectrum, const BasisOptions& options) {
  if (spectrum.drifts() && spectrum.cycle() != nullptr) {
    return "a sine basis cannot hold a periodic kernel that drifts; use basis.kind = \"dense\"";
  }
  if (!needs_waves(spectrum) || options.padding != 0.0) return {};
  return std::string(
             "a sine basis has no boundary for a prior with a rotation, a drift or a period; leave "
             "out basis.padding = 0") +
         (spectrum.sheared() ? "" : ", or for a season in time use basis.kind = \"laplacian\"");
}

BasisPointer build(const BasisRecipe& recipe) {
  const Spectrum spectrum(recipe.prior, recipe.domain);
  if (needs_waves(spectrum)) return wave_basis(recipe.domain, spectrum, recipe.box);
  return sine_basis(recipe.domain, recipe.box, recipe.coast ? &recipe.prior : nullptr);
}

}  // namespace

BasisPointer sine_basis(const Domain& domain, const SineOptions& options, const Prior* coast) {
  const Chart chart(domain);
  chart.require_finite();
  const Chart::Box& box = chart.box();
  Vector low, length;
  for (std::size_t a = 0; a < domain.dimensions(); ++a) {
    low.push_back(box.low[a] - options.padding[a]);
    length.push_back(box.high[a] - box.low[a] + 2 * options.padding[a]);
    if (length[a] > 0) continue;
    throw InputError("basis.padding = 0 leaves no room along '" + domain.axes()[a].name + "'");
  }
  return std::make_shared<SineBasis>(domain, low, length, options.boundary != Boundary::dirichlet,
                                     best_modes(domain, length, options), coast_for(coast, domain));
}

BasisPointer restore_sine_basis(const Domain& domain, const Record& record) {
  require_stored_kind(record, {"sine", "sine-coast", "sine-waves"});
  if (record.text("kind") == "sine-waves") return restore_wave_basis(domain, record);
  const Matrix stored = record.matrix("half_waves");
  const Vector &low = record.vector("low"), &length = record.vector("length");
  const std::size_t axes = domain.dimensions();
  const auto sane = [&](double m) { return m >= 0 && m <= static_cast<double>(stored.rows()); };
  if (stored.cols() != axes || low.size() != axes || length.size() != axes ||
      !std::ranges::all_of(stored.flat(), sane)) {
    throw InputError("the stored sine basis is damaged");
  }
  std::vector<Mode> modes(stored.rows());
  for (std::size_t j = 0; j < modes.size(); ++j) {
    for (std::size_t a = 0; a < axes; ++a) modes[j][a] = static_cast<std::uint32_t>(stored(j, a));
  }
  return std::make_shared<SineBasis>(domain, low, length, record.count("cosines") != 0, modes,
                                     restore_coast(record));
}

extern const BasisType sine_type{
    .sizing = BasisType::Sizing::spectral,
    .meshed = false,
    .inherent_tail = 1e-13,
    .objection = objection,
    .key = [](const KernelShape& shape) { return Vector{shape.period}; },
    .build = build,
    .restore = [](const Domain& domain, const Prior&,
                  const Record& record) { return restore_sine_basis(domain, record); }};

}  // namespace featureflow
