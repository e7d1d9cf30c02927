#include "basis/laplacian/grid.hpp"

#include <algorithm>
#include <cmath>

namespace featureflow::laplacian {
namespace {

constexpr double km_per_degree = earth_radius_km * radians_per_degree;

Line line_of(const Domain& domain, const Axis& axis) {
  Line line{.name = axis.name, .nodes = axis.nodes};
  if (domain.geographic() && (axis.name == "lon" || axis.name == "lat")) line.unit = km_per_degree;
  line.periodic = axis.name == "lon" && domain.periodic();
  Vector& nodes = line.nodes;
  if (line.periodic && nodes.front() + 360 - nodes.back() < 0.01 * (nodes[1] - nodes[0])) {
    nodes.pop_back();  // the first meridian again
  }
  const double seam = (nodes.front() + nodes.back() - 360) / 2;
  line.place_faces(line.periodic ? seam : nodes.front(), line.periodic ? seam + 360 : nodes.back());
  return line;
}

// A ring of cells that stops within half a step of a pole covers it.
void close_poles(Line& latitude) {
  if (latitude.size() < 2) return;
  if (latitude.nodes.front() - 0.51 * latitude.gap(0, up) <= -90) latitude.faces.front() = -90;
  if (latitude.nodes.back() + 0.51 * latitude.gap(latitude.size() - 1, down) >= 90) {
    latitude.faces.back() = 90;
  }
}

void set_metric(Grid& grid, const Domain& domain) {
  const auto position = [&](const char* name) {
    return static_cast<std::size_t>(std::ranges::find(grid.lines, name, &Line::name) -
                                    grid.lines.begin());
  };
  const std::size_t lon = position("lon"), lat = position("lat");
  if (!domain.geographic() || lon == grid.dimensions()) return;
  if (lat == grid.dimensions()) {  // along one parallel
    const double parallel = domain.axes()[*domain.find_axis("lat")].nodes[0];
    grid.lines[lon].unit *= std::cos(parallel * radians_per_degree);
    return;
  }
  grid.sphere = {lon, lat};
  if (grid.lines[lon].periodic) close_poles(grid.lines[lat]);
}

}  // namespace

std::optional<std::size_t> Line::next(std::size_t i, Way way) const {
  if (way == up ? i + 1 < size() : i > 0) return way == up ? i + 1 : i - 1;
  if (periodic) return way == up ? 0 : size() - 1;
  return std::nullopt;
}

double Line::offset(std::size_t i, double x) const {
  return periodic ? std::remainder(x - nodes[i], 360) : x - nodes[i];
}

double Line::gap(std::size_t i, Way way) const {
  return std::abs(offset(i, nodes[next(i, way).value_or(i)]));
}

std::size_t Line::cell(double x) const {
  if (periodic) x -= 360 * std::floor((x - faces.front()) / 360);
  return static_cast<std::size_t>(std::upper_bound(faces.begin() + 1, faces.end() - 1, x) -
                                  faces.begin() - 1);
}

void Line::place_faces(double low, double high) {
  faces.assign(size() + 1, low);
  for (std::size_t i = 1; i < size(); ++i) faces[i] = (nodes[i - 1] + nodes[i]) / 2;
  faces.back() = high;
}

std::size_t Lattice::size() const {
  std::size_t cells = 1;
  for (const Line& line : lines) cells *= line.size();
  return cells;
}

Index Lattice::index(std::size_t cell) const {
  Index index{};
  for (std::size_t a = dimensions(); a-- > 0;) {
    index[a] = cell % lines[a].size();
    cell /= lines[a].size();
  }
  return index;
}

std::size_t Lattice::cell(const Index& index) const {
  std::size_t cell = 0;
  for (std::size_t a = 0; a < dimensions(); ++a) cell = cell * lines[a].size() + index[a];
  return cell;
}

std::optional<Index> Lattice::next(Index index, std::size_t axis, Way way) const {
  const auto moved = lines[axis].next(index[axis], way);
  if (!moved) return std::nullopt;
  index[axis] = *moved;
  return index;
}

bool Lattice::has_beyond(std::size_t axis, Way way) const {
  const Line& line = lines[axis];
  const double end = way == up ? line.faces.back() : -line.faces.front();
  return !line.periodic && !(is_latitude(axis) && end >= 90);
}

double Lattice::cosine(const Index& index) const {
  if (!sphere) return 1;
  const Line& latitude = lines[(*sphere)[1]];
  const std::size_t i = index[(*sphere)[1]];
  const double half = latitude.width(i) / 2 * radians_per_degree;
  return std::cos(latitude.faces[i] * radians_per_degree + half) *
         (half > 0 ? std::sin(half) / half : 1);
}

double Lattice::volume(const Index& index) const {
  double volume = cosine(index);
  for (std::size_t a = 0; a < dimensions(); ++a) volume *= lines[a].width(index[a]) * lines[a].unit;
  return volume;
}

double Lattice::aperture(const Index& index, std::size_t axis, Way way) const {
  double area = cosine(index);
  if (is_longitude(axis)) area = 1 / area;
  if (is_latitude(axis)) area = std::cos(lines[axis].faces[index[axis] + way] * radians_per_degree);
  for (std::size_t a = 0; a < dimensions(); ++a) {
    if (a != axis) area *= lines[a].width(index[a]) * lines[a].unit;
  }
  return area / lines[axis].unit;
}

bool Grid::is_open(std::size_t axis, Way way) const {
  if (!has_beyond(axis, way)) return false;
  const std::size_t end = way == up ? lines[axis].size() - 1 : 0;
  for (std::size_t c = 0; c < inside.size(); ++c) {
    if (inside[c] != 0 && index(c)[axis] == end) return true;
  }
  return false;
}

double Grid::inside_volume() const {
  double total = 0;
  for (std::size_t c = 0; c < inside.size(); ++c) total += inside[c] != 0 ? volume(index(c)) : 0;
  return total;
}

Grid space_grid(const Domain& domain) {
  Grid grid;
  std::array<std::optional<std::size_t>, max_dimensions> line_of_axis;
  for (std::size_t a = 0; a < domain.dimensions(); ++a) {
    const Axis& axis = domain.axes()[a];
    if (domain.is_time(a) || (axis.nodes.size() == 1 && domain.halo().space <= 0)) continue;
    line_of_axis[a] = grid.dimensions();
    grid.lines.push_back(line_of(domain, axis));
  }
  set_metric(grid, domain);

  grid.inside.assign(grid.size(), 0);
  for (std::size_t node = 0; node < domain.size(); ++node) {
    if (domain.inside()[node] == 0) continue;
    Index index{};
    for (std::size_t a = domain.dimensions(), rest = node; a-- > 0;) {
      const std::size_t size = domain.axes()[a].nodes.size();
      if (const auto line = line_of_axis[a]) index[*line] = rest % size % grid.lines[*line].size();
      rest /= size;
    }
    grid.inside[grid.cell(index)] = 1;
  }
  return grid;
}

}  // namespace featureflow::laplacian
