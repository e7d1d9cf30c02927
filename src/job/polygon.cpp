#include "job/polygon.hpp"

#include <algorithm>
#include <cmath>

#include "featureflow/error.hpp"

namespace featureflow {
namespace {

enum class Side : std::uint8_t { out, in, edge };

/// Where each of the nodes `xs` of the line at `y` lies, by the even-odd rule.
std::vector<Side> scan_line(const Polygon& polygon, const Vector& xs, double y,
                            std::array<double, 2> slack) {
  std::vector<Side> sides(xs.size(), Side::out);
  const auto mark = [&](double from, double to, Side side) {
    const auto first = std::ranges::lower_bound(xs, from - slack[0]) - xs.begin();
    const auto end = std::ranges::upper_bound(xs, to + slack[0]) - xs.begin();
    std::fill(sides.begin() + first, sides.begin() + end, side);
  };
  Vector crossings;
  std::vector<std::pair<double, double>> touches;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    const auto [x0, y0] = polygon[i];
    const auto [x1, y1] = polygon[(i + 1) % polygon.size()];
    if ((y0 > y) != (y1 > y)) crossings.push_back(x0 + (y - y0) / (y1 - y0) * (x1 - x0));
    if (std::abs(y0 - y) > slack[1]) continue;
    const double other = std::abs(y1 - y) <= slack[1] ? x1 : x0;
    touches.emplace_back(std::min(x0, other), std::max(x0, other));
  }
  std::ranges::sort(crossings);
  for (std::size_t i = 0; i + 1 < crossings.size(); i += 2) {
    mark(crossings[i], crossings[i + 1], Side::in);
  }
  for (const double x : crossings) mark(x, x, Side::edge);
  for (const auto& [from, to] : touches) mark(from, to, Side::edge);
  return sides;
}

/// The axes of the first and second coordinate of a vertex.
std::array<std::size_t, 2> plane_of(const DomainSpec& spec, const std::vector<Axis>& axes) {
  const auto index = [&](const char* name) {
    return static_cast<std::size_t>(std::ranges::find(axes, name, &Axis::name) - axes.begin());
  };
  for (const auto& [across, up] : {std::pair{"lon", "lat"}, {"x", "y"}}) {
    if (index(across) < axes.size() && index(up) < axes.size()) return {index(across), index(up)};
  }
  std::vector<std::size_t> plane;
  for (std::size_t a = 0; a < axes.size(); ++a) {
    if (axes.size() == 2 || axes[a].name != "time") plane.push_back(a);
  }
  if (plane.size() != 2) {
    throw InputError(spec.where + ": a polygon or a hole needs two axes, such as x and y");
  }
  return {plane[0], plane[1]};
}

/// Longitudes moved by whole turns to within 180 degrees of the grid's middle.
Polygon wrapped(Polygon polygon, const Axis& across) {
  if (across.name != "lon") return polygon;
  const double middle = (across.nodes.front() + across.nodes.back()) / 2;
  for (auto& [lon, lat] : polygon) {
    if (std::abs(lon - middle) > 180) lon -= 360 * std::round((lon - middle) / 360);
  }
  return polygon;
}

}  // namespace

std::vector<Axis> axes_around(const Polygon& polygon) {
  constexpr double cells = 128;  // along the longer side
  std::array<double, 2> low = polygon[0], high = polygon[0];
  for (const auto& vertex : polygon) {
    for (std::size_t a = 0; a < 2; ++a) {
      low[a] = std::min(low[a], vertex[a]);
      high[a] = std::max(high[a], vertex[a]);
    }
  }
  const double step = std::max(high[0] - low[0], high[1] - low[1]) / cells;
  if (!(step > 0) || !std::isfinite(step)) throw InputError("the polygon has no area");
  std::vector<Axis> axes;
  for (std::size_t a = 0; a < 2; ++a) {
    // Nodes are the middles of cells, so that none lies on the bounding box.
    const double count = std::ceil((high[a] - low[a]) / step - 1e-9);
    const double middle = (low[a] + high[a]) / 2, half = (count + 1) * step / 2;
    axes.push_back(Axis::uniform(a == 0 ? "x" : "y", middle - half, middle + half,
                                 static_cast<std::size_t>(count) + 2));
  }
  return axes;
}

void apply_polygon(const DomainSpec& spec, const std::vector<Axis>& axes,
                   std::vector<std::uint8_t>& inside) {
  if (spec.polygon.empty() && spec.holes.empty()) return;
  const std::size_t across = plane_of(spec, axes)[0], up = plane_of(spec, axes)[1];
  const Vector &xs = axes[across].nodes, &ys = axes[up].nodes;
  const std::array slack{1e-9 * (xs.back() - xs.front()), 1e-9 * (ys.back() - ys.front())};

  std::vector<std::uint8_t> plane(xs.size() * ys.size(), 1);
  const auto clear = [&](const Polygon& typed, Side unwanted) {
    const Polygon polygon = wrapped(typed, axes[across]);
    for (std::size_t j = 0; j < ys.size(); ++j) {
      const std::vector<Side> sides = scan_line(polygon, xs, ys[j], slack);
      for (std::size_t i = 0; i < xs.size(); ++i) {
        if (sides[i] == unwanted) plane[j * xs.size() + i] = 0;
      }
    }
  };
  if (!spec.polygon.empty()) clear(spec.polygon, Side::out);
  for (const Polygon& hole : spec.holes) clear(hole, Side::in);

  std::vector<std::size_t> strides(axes.size(), 1);
  for (std::size_t a = axes.size() - 1; a > 0; --a)
    strides[a - 1] = strides[a] * axes[a].nodes.size();
  for (std::size_t node = 0; node < inside.size(); ++node) {
    const std::size_t i = node / strides[across] % xs.size(), j = node / strides[up] % ys.size();
    inside[node] &= plane[j * xs.size() + i];
  }
}

}  // namespace featureflow
