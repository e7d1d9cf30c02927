#include "basis/laplacian/selection.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <queue>
#include <tuple>

#include "basis/laplacian/canonical.hpp"
#include "featureflow/error.hpp"

namespace featureflow::laplacian {

double TimeSines::frequency(std::size_t n) const {
  return static_cast<double>(n) * std::numbers::pi / length;
}

void TimeSines::evaluate(double time, int order, std::span<double> out) const {
  for (std::size_t i = 0; i < out.size(); ++i) {
    const double omega = frequency(i + 1);
    out[i] = std::sqrt(2 / length) * std::pow(omega, order) *
             std::sin(omega * (time - start) + order * std::numbers::pi / 2);
  }
}

std::optional<std::size_t> time_axis(const Domain& domain) {
  const auto axis = domain.find_axis("time");
  if (axis && domain.axes()[*axis].nodes.size() == 1 && domain.halo().time <= 0) return {};
  return axis;
}

std::optional<TimeSines> time_sines(const Domain& domain, double padding) {
  const auto axis = time_axis(domain);
  if (!axis) return std::nullopt;
  const Vector& nodes = domain.axes()[*axis].nodes;
  const double reach = domain.halo().time + padding;
  return TimeSines{nodes.front() - reach, nodes.back() - nodes.front() + 2 * reach};
}

std::vector<Product> select_products(const Vector& eigenvalues,
                                     const std::optional<TimeSines>& sines,
                                     const ModeSelection& selection) {
  // Each eigenfunction's lowest product that is not yet taken, by its squared scaled wavenumber.
  using Candidate = std::tuple<double, std::size_t, std::size_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto offer = [&](std::size_t space, std::size_t time) {
    const double in_time = sines ? sines->frequency(time) * selection.time_lengthscale : 0;
    candidates.emplace(
        eigenvalues[space] * std::pow(selection.space_lengthscale, 2) + in_time * in_time, space,
        time);
  };
  for (std::size_t space = 0; space < eigenvalues.size(); ++space) offer(space, sines ? 1 : 0);

  std::vector<Product> products;
  double last = 0;
  while (!candidates.empty() && products.size() != selection.features) {
    const auto [square, space, time] = candidates.top();
    const bool in_cluster = products.empty() || square <= last * (1 + cluster_width);
    if (!selection.features && square > selection.cutoff * selection.cutoff && !in_cluster) break;
    candidates.pop();
    products.push_back({space, time});
    last = square;
    if (sines) offer(space, time + 1);
  }
  if (selection.features && (products.empty() || products.size() < *selection.features)) {
    throw InputError(fmt::format("basis.features is {}, but must be from 1 to {} on this domain",
                                 *selection.features, eigenvalues.size()));
  }
  return products;
}

}  // namespace featureflow::laplacian
