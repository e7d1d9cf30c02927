#include "numerics/indexed_product.hpp"

#include <hwy/targets.h>

#include "numerics/blas.hpp"
#include "support/catch.hpp"
#include "support/matrices.hpp"

using namespace featureflow;

TEST_CASE("indexed products match plain ones at every width, on every instruction set") {
  const std::vector<std::uint32_t> chosen{6, 0, 3, 8, 2, 14, 11, 1, 9, 12, 4, 13, 7};
  const Matrix weights = normal_columns(13, chosen.size(), 1, Purpose::simulation);
  Matrix spread_out(13, 15);
  for (std::size_t k = 0; k < chosen.size(); ++k) {
    copy(weights.view().col_range(k, 1), spread_out.view().col_range(chosen[k], 1));
  }
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (std::size_t cols = 1; cols < 60; ++cols) {
      CAPTURE(target, cols);
      Matrix source = normal_columns(15, cols, 2, Purpose::simulation), out(13, cols);
      gather_product(weights, chosen, source, out);
      CHECK(relative_error(out, product(spread_out, source)) < 1e-14);
      Matrix plain = source;
      multiply(spread_out, Op::transposed, out, Op::plain, plain, 1, 1);
      scatter_product(weights, chosen, out, source);
      CHECK(relative_error(source, plain) < 1e-14);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}
