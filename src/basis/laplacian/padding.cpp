#include <algorithm>
#include <cmath>

#include "basis/laplacian/grid.hpp"

namespace featureflow::laplacian {
namespace {

/// New nodes beyond one end of a line, and the new outer face.
struct Extension {
  std::size_t nodes = 0;
  double step = 0, face = 0;
};

std::size_t steps_within(double distance, double step) {
  return static_cast<std::size_t>(std::max(1.0, std::ceil(distance / step - 1e-6)));
}

// Degrees of longitude are shortest on the inside's most poleward row.
double coordinate_reach(const Grid& grid, std::size_t axis, double reach) {
  double cosine = 1;
  for (std::size_t c = 0; grid.is_longitude(axis) && c < grid.inside.size(); ++c) {
    if (grid.inside[c] == 0) continue;
    const std::size_t lat = (*grid.sphere)[1];
    const double latitude = grid.lines[lat].nodes[grid.index(c)[lat]];
    cosine = std::min(cosine, std::cos(latitude * radians_per_degree));
  }
  return reach / (grid.lines[axis].unit * std::max(cosine, 1e-3));
}

Extension extension(const Grid& grid, std::size_t axis, Way way, const Padding& padding) {
  const Line& line = grid.lines[axis];
  if (!grid.is_open(axis, way)) return {.face = way == up ? line.faces.back() : line.faces.front()};
  const double sign = way == up ? 1 : -1, end = way == up ? line.nodes.back() : line.nodes.front();
  double reach = coordinate_reach(grid, axis, padding.reach), step = padding.step[axis];
  if (grid.is_longitude(axis) || grid.is_latitude(axis)) reach = std::min(reach, 360.0);
  const std::size_t nodes = steps_within(reach, step);
  if (padding.exact) step = reach / static_cast<double>(nodes);
  reach = step * static_cast<double>(nodes);

  const double to_pole = 90 - sign * end;
  if (!grid.is_latitude(axis) || reach < to_pole) return {nodes, step, end + sign * reach};
  const double fitting = std::floor(to_pole / step);
  return {static_cast<std::size_t>(fitting), to_pole / (fitting + 0.5), sign * 90};
}

// Longitudes whose two paddings would meet go all the way round instead.
Line ring(Line line, double step) {
  const double last = line.nodes.back(), gap = line.nodes.front() + 360 - last;
  const std::size_t steps = std::max<std::size_t>(steps_within(gap, step), 3);
  const double width = gap / static_cast<double>(steps);
  for (std::size_t i = 1; i < steps; ++i)
    line.nodes.push_back(last + width * static_cast<double>(i));
  line.periodic = true;
  line.place_faces(line.nodes.front() - width / 2, line.nodes.front() + 360 - width / 2);
  return line;
}

Line padded_line(const Grid& grid, std::size_t axis, const Padding& padding) {
  const Line& old = grid.lines[axis];
  const Extension below = extension(grid, axis, down, padding);
  const Extension above = extension(grid, axis, up, padding);
  if (grid.is_longitude(axis) && !old.periodic && above.face - below.face >= 360) {
    return ring(old, padding.step[axis]);
  }
  Line line = old;
  line.nodes.clear();
  for (std::size_t i = below.nodes; i > 0; --i) {
    line.nodes.push_back(old.nodes.front() - below.step * static_cast<double>(i));
  }
  line.nodes.insert(line.nodes.end(), old.nodes.begin(), old.nodes.end());
  for (std::size_t i = 1; i <= above.nodes; ++i) {
    line.nodes.push_back(old.nodes.back() + above.step * static_cast<double>(i));
  }
  line.place_faces(std::min(below.face, line.nodes.front()),
                   std::max(above.face, line.nodes.back()));
  return line;
}

// The node of `old` nearest to each node of `line`, which may have become a ring.
std::vector<std::size_t> nearest_nodes(const Line& old, const Line& line) {
  std::vector<std::size_t> nearest;
  for (const double x : line.nodes) {
    const bool round = line.periodic && old.nodes.front() + 360 - x < x - old.nodes.back();
    nearest.push_back(round ? 0 : old.cell(x));
  }
  return nearest;
}

}  // namespace

Grid padded(const Grid& grid, const Padding& padding) {
  if (padding.reach <= 0) return grid;
  Grid wider = grid;
  std::array<std::vector<std::size_t>, max_dimensions> nearest;
  for (std::size_t a = 0; a < grid.dimensions(); ++a) {
    wider.lines[a] = padded_line(grid, a, padding);
    nearest[a] = nearest_nodes(grid.lines[a], wider.lines[a]);
  }
  wider.inside.resize(wider.size());
  for (std::size_t c = 0; c < wider.inside.size(); ++c) {
    Index index = wider.index(c);
    for (std::size_t a = 0; a < grid.dimensions(); ++a) index[a] = nearest[a][index[a]];
    wider.inside[c] = grid.inside[grid.cell(index)];
  }
  return wider;
}

}  // namespace featureflow::laplacian
