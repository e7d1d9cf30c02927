#include "numerics/random.hpp"

#include <cmath>

#include "numerics/philox.hpp"

namespace featureflow {

Random::Random(std::uint64_t seed, Purpose purpose, std::uint64_t item, std::uint64_t step)
    : key_{seed, static_cast<std::uint64_t>(purpose)}, counter_{0, item, step, 0} {}

Random::result_type Random::operator()() {
  if (used_ == bits_.size()) {
    bits_ = philox(counter_, key_);
    ++counter_[0];
    used_ = 0;
  }
  return bits_[used_++];
}

double Random::uniform() {
  return (static_cast<double>((*this)() >> 12) + 0.5) * 0x1p-52;
}

// Marsaglia's polar method; std::normal_distribution differs between standard libraries.
double Random::normal() {
  has_spare_ = !has_spare_;
  if (!has_spare_) return spare_;
  for (;;) {
    const double u = 2 * uniform() - 1, v = 2 * uniform() - 1, square = u * u + v * v;
    if (square >= 1) continue;
    const double factor = std::sqrt(-2 * std::log(square) / square);
    spare_ = v * factor;
    return u * factor;
  }
}

Matrix normal_columns(std::size_t rows, std::size_t cols, std::uint64_t seed, Purpose purpose,
                      std::uint64_t step, std::uint64_t first_item) {
  Matrix result(rows, cols);
  for (std::size_t j = 0; j < cols; ++j) {
    Random random(seed, purpose, first_item + j, step);
    for (std::size_t i = 0; i < rows; ++i) result(i, j) = random.normal();
  }
  return result;
}

}  // namespace featureflow
