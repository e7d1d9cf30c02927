#pragma once

#include "basis/basis.hpp"
#include "domain/chart.hpp"
#include "prior/shape.hpp"

namespace featureflow {

/// A basis that is written in a chart's flat coordinates, and need not know of the sphere.
class FlatBasis : public Basis {
 public:
  void evaluate(ConstView points, Probe probe, View out) const final;
  Design design(ConstView points, std::span<const Probe> probes) const override;

 protected:
  explicit FlatBasis(const Domain& domain) : domain_(domain), chart_(domain) {
    chart_.require_finite();
  }
  const Domain& domain() const { return domain_; }
  const Chart& chart() const { return chart_; }

  /// A partial derivative of every function at each flat point.
  virtual void evaluate_flat(ConstView flat, Orders orders, View out) const = 0;
  /// Factors on the flat axes that bring every function's wavenumber to at most 1; absent if the
  /// functions are not band-limited.
  virtual std::optional<PerAxis> band() const = 0;

  /// `band` for functions with these wavenumbers, one function a row.
  static PerAxis band_of(ConstView wavenumbers);

 private:
  Domain domain_;
  Chart chart_;
};

}  // namespace featureflow
