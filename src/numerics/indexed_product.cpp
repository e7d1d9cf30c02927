#include "numerics/indexed_product.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "numerics/indexed_product.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace featureflow::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The two products differ only in which rows are chosen, and whether the result is added.
struct Gather {
  ConstView weights, source;
  const std::uint32_t* chosen;
  View out;
  static constexpr bool adds = false;
  HWY_INLINE std::size_t depth() const { return weights.cols(); }
  HWY_INLINE double weight(std::size_t i, std::size_t k) const { return weights(i, k); }
  HWY_INLINE const double* input(std::size_t k) const { return &source(chosen[k], 0); }
  HWY_INLINE double* output(std::size_t i) const { return &out(i, 0); }
};

struct Scatter {
  ConstView weights, in;
  const std::uint32_t* chosen;
  View target;
  static constexpr bool adds = true;
  HWY_INLINE std::size_t depth() const { return weights.rows(); }
  HWY_INLINE double weight(std::size_t i, std::size_t k) const { return weights(k, i); }
  HWY_INLINE const double* input(std::size_t k) const { return &in(k, 0); }
  HWY_INLINE double* output(std::size_t i) const { return &target(chosen[i], 0); }
};

// One tile of the result, Rows x Vectors registers, starting at row i and column j. The last
// register is moved back by `overlap` columns, so that a ragged edge needs no narrower pass.
template <std::size_t Rows, std::size_t Vectors, class Tag, class Product>
HWY_INLINE void tile(Tag tag, const Product& product, std::size_t i, std::size_t j,
                     std::size_t overlap) {
  const std::size_t lanes = hn::Lanes(tag), last = j + (Vectors - 1) * lanes - overlap;
  hn::Vec<Tag> sums[Rows][Vectors];
  for (auto& row : sums) {
    for (auto& sum : row) sum = hn::Zero(tag);
  }
  for (std::size_t k = 0; k < product.depth(); ++k) {
    hn::Vec<Tag> inputs[Vectors];
    for (std::size_t v = 0; v < Vectors; ++v) {
      inputs[v] = hn::LoadU(tag, product.input(k) + (v + 1 < Vectors ? j + v * lanes : last));
    }
    for (std::size_t r = 0; r < Rows; ++r) {
      const auto weight = hn::Set(tag, product.weight(i + r, k));
      for (std::size_t v = 0; v < Vectors; ++v)
        sums[r][v] = hn::MulAdd(weight, inputs[v], sums[r][v]);
    }
  }
  for (std::size_t r = 0; r < Rows; ++r) {
    double* out = product.output(i + r);
    const auto column = [&](std::size_t v) { return v + 1 < Vectors ? j + v * lanes : last; };
    // All are loaded before any is stored, so the columns that overlap are written twice with the
    // same sum.
    for (std::size_t v = 0; Product::adds && v < Vectors; ++v) {
      sums[r][v] = hn::Add(sums[r][v], hn::LoadU(tag, out + column(v)));
    }
    for (std::size_t v = 0; v < Vectors; ++v) hn::StoreU(sums[r][v], tag, out + column(v));
  }
}

// Needs at least one register's width of columns. An overlapping register always shares its tile
// with another.
template <std::size_t Rows, class Tag, class Product>
HWY_INLINE void strip(Tag tag, const Product& product, std::size_t i, std::size_t cols) {
  const std::size_t lanes = hn::Lanes(tag);
  std::size_t left = (cols + lanes - 1) / lanes, j = 0;
  const std::size_t overlap = left * lanes - cols;
  if (left == 1) return tile<Rows, 1>(tag, product, i, 0, 0);
  while (left > 0) {
    const std::size_t taken = left == 2 || left == 4 ? 2 : 3;
    left -= taken;
    if (taken == 2) {
      tile<Rows, 2>(tag, product, i, j, left == 0 ? overlap : 0);
    } else {
      tile<Rows, 3>(tag, product, i, j, left == 0 ? overlap : 0);
    }
    j += taken * lanes;
  }
}

template <std::size_t Lanes = hn::MaxLanes(hn::CappedTag<double, 8>()), class Product>
HWY_INLINE void run(const Product product, std::size_t rows, std::size_t cols) {
  const hn::CappedTag<double, Lanes> tag;
  if (cols < hn::Lanes(tag)) {
    if constexpr (Lanes > 1) run<Lanes / 2>(product, rows, cols);
    return;
  }
  std::size_t i = 0;
  if constexpr (Lanes == 8) {  // AVX-512 also has twice as many registers
    for (; i + 8 <= rows; i += 8) strip<8>(tag, product, i, cols);
  }
  for (; i + 4 <= rows; i += 4) strip<4>(tag, product, i, cols);
  for (; i < rows; ++i) strip<1>(tag, product, i, cols);
}

}  // namespace

void gather(ConstView weights, const std::uint32_t* chosen, ConstView source, View out) {
  run(Gather{weights, source, chosen, out}, weights.rows(), out.cols());
}

// The compiler vectorises this for each instruction set.
void add_scaled(double factor, const float* HWY_RESTRICT values, double* HWY_RESTRICT out,
                std::size_t count) {
  for (std::size_t j = 0; j < count; ++j) out[j] += factor * values[j];
}

void scatter(ConstView weights, const std::uint32_t* chosen, ConstView in, View target) {
  run(Scatter{weights, in, chosen, target}, weights.cols(), in.cols());
}

}  // namespace featureflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace featureflow {

HWY_EXPORT(gather);
HWY_EXPORT(scatter);
HWY_EXPORT(add_scaled);

void add_floats(double factor, const float* values, std::span<double> out) {
  HWY_DYNAMIC_DISPATCH(add_scaled)(factor, values, out.data(), out.size());
}

void gather_product(ConstView weights, std::span<const std::uint32_t> chosen, ConstView source,
                    View out) {
  HWY_DYNAMIC_DISPATCH(gather)(weights, chosen.data(), source, out);
}

void scatter_product(ConstView weights, std::span<const std::uint32_t> chosen, ConstView in,
                     View target) {
  HWY_DYNAMIC_DISPATCH(scatter)(weights, chosen.data(), in, target);
}

}  // namespace featureflow
#endif
