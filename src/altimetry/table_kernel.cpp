#include <algorithm>
#include <cmath>

#include "altimetry/simd.hpp"
#include "altimetry/table.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "altimetry/table_kernel.cpp"
#include <hwy/foreach_target.h>
// The rest of Highway must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace featureflow::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Head = PolynomialTable::Head;
using Outside = std::function<PolynomialTable::Exact(std::size_t, double)>;

constexpr std::size_t parts_of(std::size_t count, std::size_t size) {
  return (count + size - 1) / size;
}

/// Takes a batch through the table row by row, with a lane for each particle. There are at least as
/// many particles as lanes; the last vector overlaps the one before it rather than being padded.
template <class Tag, bool with_values>
class Sweep {
 public:
  Sweep(const PolynomialTable& table, const Batch& batch, const Outside& outside)
      : table_(table),
        batch_(batch),
        outside_(outside),
        particles_(batch.values.cols()),
        vectors_(parts_of(particles_, lanes)),
        chains_(parts_of(vectors_, parts_of(vectors_, most_chains))),
        t_(vectors_ * lanes),
        sums_(with_values ? t_.size() : 0) {}

  void run() {
    double constant = 0;
    for (std::size_t i = 0; i < batch_.rows.size(); ++i) {
      if (i + lookahead < batch_.rows.size()) prefetch(batch_.rows[i + lookahead]);
      constant += table_.heads[batch_.rows[i]].constant;
      evaluate_row(i);
    }
    if constexpr (with_values) {
      for (std::size_t p = 0; p < particles_; ++p) {
        const std::size_t j = p / lanes;
        batch_.log_likelihood[p] += constant + sums_[j * lanes + p - first_particle(j)];
      }
    }
  }

 private:
  using Lanes = hn::Vec<Tag>;
  static constexpr std::size_t lanes = hn::MaxLanes(Tag{});
  static constexpr std::size_t lookahead = 6;
  /// Vectors in flight: enough independent chains to hide the latency of a multiply-add, and few
  /// enough to stay in 16 registers.
  static constexpr std::size_t most_chains = lanes == 1 ? 1 : with_values ? 5 : 7;
  static constexpr auto degrees = PolynomialTable::degrees;

  HWY_INLINE static Lanes all(double value) { return hn::Set(Tag{}, value); }
  std::size_t first_particle(std::size_t j) const {
    return std::min(j * lanes, particles_ - lanes);
  }

  HWY_INLINE void prefetch(std::size_t row) const {
    __builtin_prefetch(&table_.heads[row].centre);
    __builtin_prefetch(&table_.heads[row].powers.back());
    if (degree_ == degrees[0]) return;
    for (std::size_t n = 0; n < degree_ - degrees[0]; n += 8)
      __builtin_prefetch(&table_.tails[row][n]);
  }

  HWY_INLINE void evaluate_row(std::size_t i) {
    const std::size_t row = batch_.rows[i];
    const Head& head = table_.heads[row];
    const double farthest = scale(head, &batch_.values(i, 0));
    degree_ = head.degree(farthest);
    if (farthest > 1) centre_outliers();
    for (std::size_t j = 0; j < vectors_; j += chains_) {
      sum_powers<most_chains>(std::min(chains_, vectors_ - j), row, j, &batch_.slopes(i, 0));
    }
    if (farthest > 1) mend_outliers(i);
  }

  /// Fills `t_`, and returns the largest |t|. A NaN goes on into the sums.
  HWY_INLINE double scale(const Head& head, const double* values) {
    const Lanes centre = all(head.centre), inverse = all(head.inverse_radius);
    double* const out = t_.data();
    Lanes farthest = all(0);
    const auto put = [&](std::size_t from, std::size_t to) HWY_ATTR {
      const Lanes t = (hn::LoadU(Tag{}, values + from) - centre) * inverse;
      hn::StoreU(t, Tag{}, out + to);
      farthest = hn::Max(hn::Abs(t), farthest);
    };
    const std::size_t last = t_.size() - lanes;
    put(particles_ - lanes, last);
    for (std::size_t p = 0; p < last; p += lanes) put(p, p);
    return hn::GetLane(hn::MaxOfLanes(Tag{}, farthest));
  }

  /// Horner's rule on `count` vectors from the j-th.
  template <std::size_t chains>
  HWY_INLINE void sum_powers(std::size_t count, std::size_t row, std::size_t j, double* slopes) {
    if constexpr (chains > 1) {
      if (count < chains) return sum_powers<chains - 1>(count, row, j, slopes);
    }
    const Head& head = table_.heads[row];
    std::array<Lanes, chains> t, value, slope;
    for (std::size_t c = 0; c < chains; ++c) {
      t[c] = hn::LoadU(Tag{}, &t_[(j + c) * lanes]);
      value[c] = slope[c] = all(0);
    }
    Lanes power = all(static_cast<double>(degree_));
    const auto step = [&](double coefficient) HWY_ATTR {
      const Lanes next = with_values ? all(coefficient) : all(coefficient) * power;
      power -= all(1);
      for (std::size_t c = 0; c < chains; ++c) {
        if constexpr (with_values) value[c] = hn::MulAdd(value[c], t[c], next);
        slope[c] = hn::MulAdd(slope[c], t[c], with_values ? value[c] : next);
      }
    };
    const double* const tail = table_.tails[row].data();
    for (std::size_t n = degree_ - degrees[0]; n-- > 0;) step(tail[n]);
    power = all(degrees[0]);  // known when compiling, as are all that follow
    for (std::size_t n = degrees[0]; n-- > 0;) step(head.powers[n]);

    const Lanes inverse = all(head.inverse_radius);
    double* const sums = sums_.data();
    const std::size_t last = particles_ - lanes;
    for (std::size_t c = 0; c < chains; ++c) {
      const std::size_t p = (j + c) * lanes;
      hn::StoreU(slope[c] * inverse, Tag{}, slopes + std::min(p, last));
      if constexpr (with_values) {
        hn::StoreU(hn::MulAdd(value[c], t[c], hn::LoadU(Tag{}, sums + p)), Tag{}, sums + p);
      }
    }
  }

  /// At t = 0 the polynomial adds only its constant.
  void centre_outliers() {
    for (std::size_t p = 0; p < t_.size(); p += lanes) {
      const Lanes t = hn::LoadU(Tag{}, &t_[p]);
      hn::StoreU(hn::IfThenZeroElse(hn::Abs(t) > all(1), t), Tag{}, &t_[p]);
    }
  }

  HWY_NOINLINE void mend_outliers(std::size_t i) const {
    const Head& head = table_.heads[batch_.rows[i]];
    for (std::size_t p = 0; p < particles_; ++p) {
      const double f = batch_.values(i, p);
      if (!(std::abs((f - head.centre) * head.inverse_radius) > 1)) continue;
      const PolynomialTable::Exact exact = outside_(batch_.rows[i], f);
      batch_.slopes(i, p) = exact.slope;
      if constexpr (with_values) batch_.log_likelihood[p] += exact.value - head.constant;
    }
  }

  const PolynomialTable& table_;
  const Batch& batch_;
  const Outside& outside_;
  std::size_t particles_, vectors_;
  std::size_t chains_;               ///< vectors taken at once, in groups as even as can be
  std::size_t degree_ = degrees[0];  ///< of the latest row
  Vector t_, sums_;                  ///< vector by vector, the overlap repeated
};

template <class Tag>
void sweep(const PolynomialTable& table, const Batch& batch, const Outside& outside) {
  if (batch.log_likelihood.empty()) {
    Sweep<Tag, false>(table, batch, outside).run();
  } else {
    Sweep<Tag, true>(table, batch, outside).run();
  }
}

}  // namespace

void table_kernel(const PolynomialTable& table, const Batch& batch, const Outside& outside) {
  using Wide = hn::ScalableTag<double>;
  if (batch.values.cols() >= hn::Lanes(Wide{})) {
    sweep<Wide>(table, batch, outside);
  } else if (batch.values.cols() > 0) {
    sweep<hn::CappedTag<double, 1>>(table, batch, outside);
  }
}

}  // namespace featureflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace featureflow {

HWY_EXPORT(table_kernel);

void PolynomialTable::evaluate(const Batch& batch,
                               const std::function<Exact(std::size_t, double)>& outside) const {
  HWY_DYNAMIC_DISPATCH(table_kernel)(*this, batch, outside);
}

}  // namespace featureflow
#endif
