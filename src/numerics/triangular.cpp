#include "numerics/triangular.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>

// Highway compiles this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "numerics/triangular.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace featureflow::triangular::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<double, 8>;

// A tile of this many rows, and two registers wide, keeps both of a core's FMA units busy.
constexpr std::size_t tile_rows = 4, widest_tile = 2 * hn::MaxLanes(Tag());

// A matrix with any steps between its entries, so that it may be transposed or reversed.
template <class T>
struct Strided {
  T* first;
  std::ptrdiff_t down, across;

  HWY_INLINE T& operator()(std::size_t i, std::size_t j) const {
    return first[static_cast<std::ptrdiff_t>(i) * down + static_cast<std::ptrdiff_t>(j) * across];
  }
};

template <class T>
HWY_INLINE Strided<T> strided(BasicView<T> a, Op op) {
  const auto stride = static_cast<std::ptrdiff_t>(a.stride());
  return op == Op::plain ? Strided<T>{a.data(), stride, 1} : Strided<T>{a.data(), 1, stride};
}

// From a tile of x that starts at row i, subtracts the earlier rows times their weights. If it
// `Solves`, the tile's own triangle of the weights is then eliminated too.
template <std::size_t Rows, bool Solves>
HWY_INLINE void eliminate(Strided<const double> weights, std::size_t i, double* x,
                          std::size_t stride) {
  const Tag tag;
  const std::size_t lanes = hn::Lanes(tag);
  hn::Vec<Tag> left[Rows], right[Rows];
  for (std::size_t r = 0; r < Rows; ++r) {
    left[r] = hn::Load(tag, x + (i + r) * stride);
    right[r] = hn::Load(tag, x + (i + r) * stride + lanes);
  }
  const auto subtract = [&](std::size_t r, std::size_t k, auto one, auto other) HWY_ATTR {
    const auto weight = hn::Set(tag, weights(i + r, k));
    left[r] = hn::NegMulAdd(weight, one, left[r]);
    right[r] = hn::NegMulAdd(weight, other, right[r]);
  };
  for (std::size_t k = 0; k < i; ++k) {
    const auto one = hn::Load(tag, x + k * stride), other = hn::Load(tag, x + k * stride + lanes);
    for (std::size_t r = 0; r < Rows; ++r) subtract(r, k, one, other);
  }
  for (std::size_t r = 0; r < Rows; ++r) {
    if constexpr (Solves) {
      for (std::size_t s = 0; s < r; ++s) subtract(r, i + s, left[s], right[s]);
      const auto inverse = hn::Set(tag, 1 / weights(i + r, i + r));
      left[r] = hn::Mul(left[r], inverse);
      right[r] = hn::Mul(right[r], inverse);
    }
    hn::Store(left[r], tag, x + (i + r) * stride);
    hn::Store(right[r], tag, x + (i + r) * stride + lanes);
  }
}

}  // namespace

// It works on a copy of the transpose, in which the factor's columns are contiguous.
bool factor_kernel(View a) {
  const std::size_t n = a.rows(), width = 2 * hn::Lanes(Tag());
  const std::size_t rows = hwy::RoundUpTo(n, tile_rows), columns = hwy::RoundUpTo(rows, width);
  // Rows that are a power of two apart would compete for the same few lines of the cache.
  const std::size_t stride = columns + width / 2;
  HWY_ALIGN double upper[most_rows * (most_rows + widest_tile / 2)];
  for (std::size_t i = 0; i < rows; ++i) {
    std::fill_n(upper + i * stride, columns, 0.0);
    for (std::size_t j = i; j < n; ++j) upper[i * stride + j] = a(j, i);
  }
  const Strided<const double> lower{upper, 1, static_cast<std::ptrdiff_t>(stride)};
  for (std::size_t first = 0; first < n; first += tile_rows) {
    for (std::size_t j = first / width * width; j < n; j += width) {
      eliminate<tile_rows, false>(lower, first, upper + j, stride);
    }
    for (std::size_t i = first; i < std::min(first + tile_rows, n); ++i) {
      double* const line = upper + i * stride;
      double pivot = line[i];
      for (std::size_t k = first; k < i; ++k) pivot -= lower(i, k) * lower(i, k);
      if (!(pivot > 0)) return false;
      const Tag tag;
      const auto inverse = hn::Set(tag, 1 / std::sqrt(pivot));
      for (std::size_t j = i / width * width; j < n; j += width / 2) {
        auto part = hn::Load(tag, line + j);
        for (std::size_t k = first; k < i; ++k) {
          part = hn::NegMulAdd(hn::Set(tag, lower(i, k)), hn::Load(tag, &lower(j, k)), part);
        }
        hn::Store(hn::Mul(part, inverse), tag, line + j);
      }
    }
  }
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j <= i; ++j) a(i, j) = lower(i, j);
  }
  return true;
}

// A few columns at a time are copied, so that one forward substitution serves every case.
void solve_kernel(ConstView lower, Op op, View b, Op op_b) {
  const std::size_t n = lower.rows(), columns = op_b == Op::plain ? b.cols() : b.rows();
  Strided<double> sides = strided(b, op_b);
  HWY_ALIGN double x[most_rows * widest_tile];
  Strided<const double> weights = strided(lower, op);
  if (op == Op::transposed) {  // in reverse order, an upper triangle is a lower one
    weights = {&weights(n - 1, n - 1), -weights.down, -weights.across};
    sides = {&sides(n - 1, 0), -sides.down, sides.across};
  }
  const std::size_t width = 2 * hn::Lanes(Tag());
  for (std::size_t first = 0; first < columns; first += width) {
    const std::size_t count = std::min(width, columns - first);
    if (count < width) std::fill_n(x, n * width, 0.0);
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t j = 0; j < count; ++j) x[i * width + j] = sides(i, first + j);
    }
    std::size_t row = 0;
    for (; row + tile_rows <= n; row += tile_rows)
      eliminate<tile_rows, true>(weights, row, x, width);
    for (; row < n; ++row) eliminate<1, true>(weights, row, x, width);
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t j = 0; j < count; ++j) sides(i, first + j) = x[i * width + j];
    }
  }
}

}  // namespace featureflow::triangular::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace featureflow::triangular {

HWY_EXPORT(factor_kernel);
HWY_EXPORT(solve_kernel);

bool factor(View a) {
  return HWY_DYNAMIC_DISPATCH(factor_kernel)(a);
}

void solve(ConstView lower, Op op, View b, Op op_b) {
  HWY_DYNAMIC_DISPATCH(solve_kernel)(lower, op, b, op_b);
}

}  // namespace featureflow::triangular
#endif
