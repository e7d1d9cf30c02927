#include "basis/fourier.hpp"

#include <cmath>
#include <numbers>

#include "basis/flat_basis.hpp"
#include "featureflow/error.hpp"
#include "numerics/blas.hpp"
#include "numerics/random.hpp"

namespace featureflow {
namespace {

class FourierBasis final : public FlatBasis {
 public:
  FourierBasis(const Domain& domain, Matrix wavenumbers)
      : FlatBasis(domain), wavenumbers_(std::move(wavenumbers)) {}

  std::size_t size() const override { return 2 * wavenumbers_.rows(); }
  bool follows_lengthscales() const override { return true; }

  Vector scale(const Prior& prior) const override {
    Vector result(size(), std::sqrt(prior.variance / static_cast<double>(wavenumbers_.rows())));
    return result;
  }

  Record store() const override {
    Record record;
    record.set("kind", std::string("fourier"));
    record.set("wavenumbers", wavenumbers_);
    return record;
  }

 private:
  std::optional<PerAxis> band() const override { return band_of(wavenumbers_); }

  void evaluate_flat(ConstView flat, Orders orders, View out) const override {
    const std::size_t pairs = wavenumbers_.rows();
    const double shift = (orders[0] + orders[1] + orders[2]) * std::numbers::pi / 2;
    Vector amplitudes(pairs, 1);
    // Phases count from the middle, so that a change of length scale moves them least.
    Matrix centred(flat);
    for (std::size_t a = 0; a < flat.cols(); ++a) {
      const double middle = (chart().box().low[a] + chart().box().high[a]) / 2;
      for (std::size_t i = 0; i < flat.rows(); ++i) centred(i, a) -= middle;
      for (std::size_t j = 0; j < pairs; ++j) {
        amplitudes[j] *= std::pow(wavenumbers_(j, a), orders[a]);
      }
    }
    multiply(centred, Op::plain, wavenumbers_, Op::transposed, out.col_range(0, pairs));
    for (std::size_t i = 0; i < flat.rows(); ++i) {
      for (std::size_t j = 0; j < pairs; ++j) {
        const double phase = out(i, j) + shift, cosine = std::cos(phase), sine = std::sin(phase);
        out(i, j) = amplitudes[j] * cosine;
        out(i, pairs + j) = amplitudes[j] * sine;
      }
    }
  }

  Matrix wavenumbers_;  // pairs x axes
};

}  // namespace

BasisPointer fourier_basis(const Domain& domain, const Prior& prior, std::size_t features,
                           std::uint64_t seed) {
  const PerAxis scales = axis_lengthscales(prior, domain);
  Matrix wavenumbers((features + 1) / 2, domain.dimensions());
  for (std::size_t j = 0; j < wavenumbers.rows(); ++j) {
    Random random(seed, Purpose::frequencies, j);
    // A Matern spectrum is Student's t with 2 nu degrees of freedom.
    double spread = 1;
    if (prior.kernel != Kernel::rbf) {
      const auto freedom = static_cast<int>(2 * smoothness(prior.kernel));
      double chi_square = 0;
      for (int i = 0; i < freedom; ++i) chi_square += std::pow(random.normal(), 2);
      spread = std::sqrt(freedom / chi_square);
    }
    for (std::size_t a = 0; a < wavenumbers.cols(); ++a) {
      wavenumbers(j, a) = spread * random.normal() / scales[a];
    }
  }
  return std::make_shared<FourierBasis>(domain, std::move(wavenumbers));
}

BasisPointer restore_fourier_basis(const Domain& domain, const Record& record) {
  Matrix wavenumbers = record.matrix("wavenumbers");
  if (wavenumbers.cols() != domain.dimensions()) {
    throw InputError("the stored Fourier basis is damaged");
  }
  return std::make_shared<FourierBasis>(domain, std::move(wavenumbers));
}

}  // namespace featureflow
