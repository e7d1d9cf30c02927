#include "basis/laplacian/interpolant.hpp"

#include <algorithm>
#include <cmath>

#include "featureflow/error.hpp"

namespace featureflow::laplacian {
namespace {

/// Offsets below this fraction of a step are rounding.
constexpr double snap = 1e-9;

/// A function of one coordinate and its first two derivatives.
using Jet = std::array<double, 3>;

/// A corner's part along one line: `value` times the field there, plus `curvature` times its
/// second difference.
struct Factor {
  Jet value{}, curvature{};
};

// The factor at distance `s` from a node, in the direction of `side`. `gap` is the distance to the
// next lattice node.
Factor factor_at(double s, const Side& side, double gap) {
  if (side.next != Side::no_flux) {
    const double h = side.reach, rest = std::abs(1 - s / h) < snap ? 0 : 1 - s / h;
    if (rest < 0) return {};
    return {{rest, -1 / h, 0},
            {h * h * rest * (rest * rest - 1) / 6, h * (1 - 3 * rest * rest) / 6, rest}};
  }
  // A parabola with zero slope at the boundary, whose weight falls linearly towards the other
  // corners.
  const double fade = gap > 0 ? -1 / gap : 0;
  const double rest = std::abs(1 + fade * s) < snap ? 0 : 1 + fade * s;
  const double bend = s * (s / 2 - side.reach), slope = s - side.reach;
  return {{rest, fade, 0}, {rest * bend, rest * slope + fade * bend, rest + 2 * fade * slope}};
}

Way opposite(Way way) {
  return way == up ? down : up;
}

/// The interpolant in one cell, as a sum over its corners divided by the sum of their weights.
class Blend {
 public:
  Blend(const Mesh& mesh, const Place& place, bool cubic, std::vector<Term>& terms)
      : mesh_(mesh), dimensions_(mesh.lattice.dimensions()), terms_(terms) {
    for (std::size_t c = 0; c < std::size_t{1} << dimensions_; ++c) {
      if (place.corners[c] < 0) continue;
      for (std::size_t a = 0; a < dimensions_; ++a) {
        const Way facing = (c >> a & 1U) != 0 ? opposite(place.ways[a]) : place.ways[a];
        factors_[count_][a] = factor(mesh.nodes[place.corners[c]], a, place.at[a], facing);
        if (!cubic) factors_[count_][a].curvature = {};
      }
      corners_[count_++] = place.corners[c];
    }
    normalised_ = mesh.boundary == Boundary::neumann && count_ < std::size_t{1} << dimensions_;
  }

  /// Adds `scale` times a derivative in the mesh's coordinates, by the quotient rule.
  void add(const Index& order, double scale) {
    if (count_ == 0 || scale == 0) return;
    if (!normalised_) return add_sum(order, scale);
    const double inverse = 1 / weight({});
    add_sum(order, scale * inverse);
    for (Index part{}; advance(part, order);) {
      Index rest{};
      double ways_to_choose = 1;
      for (std::size_t a = 0; a < dimensions_; ++a) {
        rest[a] = order[a] - part[a];
        if (order[a] == 2 && part[a] == 1) ways_to_choose *= 2;
      }
      add(rest, -scale * inverse * ways_to_choose * weight(part));
    }
  }

 private:
  // Steps through the non-zero orders up to `last`.
  static bool advance(Index& order, const Index& last) {
    for (std::size_t a = 0; a < order.size(); ++a) {
      if (order[a]++ < last[a]) return true;
      order[a] = 0;
    }
    return false;
  }

  Factor factor(const Node& node, std::size_t axis, double x, Way facing) const {
    const Line& line = mesh_.lattice.lines[axis];
    const double offset = line.offset(node.index[axis], x);
    const Way way = offset == 0 ? facing : offset > 0 ? up : down;
    const Side& side = node.sides[axis][way];
    Factor result =
        factor_at(std::abs(offset), side, side.open() ? 0 : line.gap(node.index[axis], way));
    if (way == down) {
      result.value[1] = -result.value[1];
      result.curvature[1] = -result.curvature[1];
    }
    return result;
  }

  double weight(const Index& order) const {
    double sum = 0;
    for (std::size_t c = 0; c < count_; ++c) {
      double product = 1;
      for (std::size_t a = 0; a < dimensions_; ++a) product *= factors_[c][a].value[order[a]];
      sum += product;
    }
    return sum;
  }

  void add_sum(const Index& order, double scale) {
    for (std::size_t c = 0; c < count_; ++c) spread(c, order, 0, {corners_[c], scale});
  }

  // Applies a corner's factors along `axis` and the later ones to a term.
  void spread(std::size_t corner, const Index& order, std::size_t axis, Term term) {
    if (term.weight == 0) return;
    // The second test only tells the compiler how deep this can go.
    if (axis == dimensions_ || axis == order.size()) return terms_.push_back(term);
    const Factor& factor = factors_[corner][axis];
    double own = factor.value[order[axis]];
    if (const double curvature = factor.curvature[order[axis]]; curvature != 0) {
      const auto& sides = mesh_.nodes[term.node].sides[axis];
      double width = 0;
      for (const Side& side : sides)
        width += side.next == Side::no_flux ? side.reach : side.reach / 2;
      for (const Side& side : sides) {
        if (side.next == Side::no_flux) continue;
        const double share = curvature / (width * side.reach);
        own -= share;
        if (side.open()) spread(corner, order, axis + 1, {side.next, term.weight * share});
      }
    }
    spread(corner, order, axis + 1, {term.node, term.weight * own});
  }

  const Mesh& mesh_;
  std::size_t dimensions_, count_ = 0;
  bool normalised_ = false;
  std::array<std::int32_t, 8> corners_{};
  std::array<std::array<Factor, max_dimensions>, 8> factors_;
  std::vector<Term>& terms_;
};

void find_corners(const Mesh& mesh, Place& place) {
  const std::size_t dimensions = mesh.lattice.dimensions();
  for (bool grown = true; grown;) {
    grown = false;
    for (std::size_t c = 0; c < std::size_t{1} << dimensions; ++c) {
      for (std::size_t a = 0; a < dimensions && place.corners[c] >= 0; ++a) {
        const std::size_t across = c ^ std::size_t{1} << a;
        const Way way = across > c ? place.ways[a] : opposite(place.ways[a]);
        const Side& side = mesh.nodes[place.corners[c]].sides[a][way];
        if (place.corners[across] >= 0 || !side.open()) continue;
        place.corners[across] = side.next;
        grown = grown || across < c;
      }
    }
  }
}

}  // namespace

Interpolant::Interpolant(const Mesh& mesh, const Domain& domain, bool cubic)
    : mesh_(&mesh), cubic_(cubic) {
  for (std::size_t a = 0; a < mesh.lattice.dimensions(); ++a) {
    const std::string& name = mesh.lattice.lines[a].name;
    const auto axis = domain.find_axis(name);
    if (!axis) throw InputError("the eigenbasis has an axis '" + name + "' that the domain lacks");
    axes_[a] = *axis;
  }
  for (const Way end : both_ways) {
    if (auto cap = PolarCap::of(mesh, end)) caps_.push_back(std::move(*cap));
  }
}

// The home of the point's pixel or, just outside, of the nearest pixel around it that has one.
std::int32_t Interpolant::home(const Reals& at) const {
  const Grid& pixels = mesh_->pixels;
  Index own{};
  for (std::size_t a = 0; a < pixels.dimensions(); ++a) own[a] = pixels.lines[a].cell(at[a]);
  std::int32_t best = mesh_->home[pixels.cell(own)];
  if (best >= 0) return best;
  double least = max_dimensions;
  for (std::size_t c = 1; c < std::size_t{1} << pixels.dimensions(); ++c) {
    Index index = own;
    double distance = 0;
    for (std::size_t a = 0; a < pixels.dimensions(); ++a) {
      const Line& line = pixels.lines[a];
      const Way way = line.offset(own[a], at[a]) > 0 ? up : down;
      if ((c >> a & 1U) != 0) index[a] = line.next(own[a], way).value_or(own[a]);
      const double gap = line.gap(own[a], way);
      const double steps = gap > 0 ? std::abs(line.offset(index[a], at[a])) / gap : 0;
      distance += steps < 1 - 2 * snap ? steps : max_dimensions;
    }
    if (const std::int32_t node = mesh_->home[pixels.cell(index)]; node >= 0 && distance < least) {
      best = node;
      least = distance;
    }
  }
  return best;
}

Place Interpolant::locate(std::span<const double> point, double slack) const {
  Reals at{};
  for (std::size_t a = 0; a < mesh_->lattice.dimensions(); ++a) at[a] = point[axes_[a]];
  return locate_on_mesh(at, slack);
}

Place Interpolant::locate_on_mesh(const Reals& at, double slack) const {
  const Lattice& lattice = mesh_->lattice;
  Place place;
  for (std::size_t a = 0; a < lattice.dimensions(); ++a) {
    const Line& line = lattice.lines[a];
    place.at[a] = line.periodic ? at[a] : std::clamp(at[a], line.faces.front(), line.faces.back());
  }
  place.corners.fill(-1);
  place.corners[0] = home(place.at);
  if (place.corners[0] < 0) return place;
  const Node& node = mesh_->nodes[place.corners[0]];
  for (std::size_t a = 0; a < lattice.dimensions(); ++a) {
    const Line& line = lattice.lines[a];
    const double offset = line.offset(node.index[a], place.at[a]);
    if (std::abs(offset) > std::max(snap, slack) * line.width(node.index[a])) {
      place.ways[a] = offset > 0 ? up : down;
    } else {
      place.at[a] = line.nodes[node.index[a]];
      place.ways[a] = node.sides[a][up].open() ? up : down;
    }
  }
  find_corners(*mesh_, place);
  return place;
}

Index Interpolant::cell(const Place& place) const {
  Index cell = mesh_->nodes[place.corners[0]].index;
  for (std::size_t a = 0; a < mesh_->lattice.dimensions(); ++a) cell[a] += place.ways[a];
  return cell;
}

bool Interpolant::is_whole(const Place& place) const {
  const auto corners =
      std::span(place.corners).first(std::size_t{1} << mesh_->lattice.dimensions());
  return std::ranges::all_of(corners, [](std::int32_t node) { return node >= 0; });
}

void Interpolant::add_terms(const Place& place, Probe probe, std::vector<Term>& terms) const {
  const Lattice& lattice = mesh_->lattice;
  Index order{};
  double scale = 1;
  for (std::size_t a = 0; a < lattice.dimensions(); ++a) {
    order[a] = probe.order[axes_[a]];
    for (std::size_t i = 0; i < order[a]; ++i) scale /= lattice.lines[a].unit;
  }
  if (!lattice.sphere || place.corners[0] < 0) return add_derivative(place, order, scale, terms);
  if (order == Index{}) return add_value(place, terms);
  const auto [lon, lat] = *lattice.sphere;
  const Line& rings = lattice.lines[lat];
  const double radius = 2 * rings.span() / static_cast<double>(rings.size());
  const double distance = 90 - std::abs(place.at[lat]);
  if (distance >= radius) return add_derivative(place, order, scale, terms);

  // No difference reaches across a pole, so near one derivatives are interpolated along the
  // meridian, between its two sides. East and north both turn round on the far side.
  Reals point = place.at;
  point[lat] = std::copysign(90 - radius, place.at[lat]);
  const double far = lattice.lines[lon].periodic ? (1 - distance / radius) / 2 : 0;
  add_derivative(locate_on_mesh(point), order, scale * (1 - far), terms);
  point[lon] += 180;
  add_derivative(locate_on_mesh(point), order, scale * (order[lon] + order[lat] == 1 ? -far : far),
                 terms);
}

// Within a polar cap, interpolates along the meridian: by the parabola through the pole and the rim
// on both sides or, if land touches the pole, linearly between the pole and the near rim.
void Interpolant::add_value(const Place& place, std::vector<Term>& terms) const {
  const auto [lon, lat] = mesh_->lattice.sphere.value();
  for (const PolarCap& cap : caps_) {
    const double out = (place.at[lat] - cap.pole()) / (cap.rim() - cap.pole());
    if (out >= 1) continue;
    const auto add_at = [&, x = lon, y = lat](double longitude, double latitude, double weight) {
      Reals at = place.at;
      at[x] = longitude;
      at[y] = latitude;
      add_derivative(locate_on_mesh(at), {}, weight, terms);
    };
    const double near = cap.open() ? out * (out + 1) / 2 : out;
    const double far = cap.open() ? out * (out - 1) / 2 : 0;
    add_at(place.at[lon], cap.rim(), near);
    add_at(place.at[lon] + 180, cap.rim(), far);
    const Vector& meridians = cap.meridians(mesh_->pixels.lines[lon].cell(place.at[lon]));
    for (const double meridian : meridians) {
      add_at(meridian, cap.pole(), (1 - near - far) / static_cast<double>(meridians.size()));
    }
    return;
  }
  add_derivative(place, {}, 1, terms);
}

void Interpolant::add_derivative(const Place& place, const Index& order, double scale,
                                 std::vector<Term>& terms) const {
  const Lattice& lattice = mesh_->lattice;
  Blend blend(*mesh_, place, cubic_ || order != Index{}, terms);
  if (!lattice.sphere || order[(*lattice.sphere)[0]] == 0) return blend.add(order, scale);

  // Eastward derivatives, with the rotation of the local frame that the covariant Hessian includes.
  const auto [lon, lat] = *lattice.sphere;
  const double latitude = place.at[lat] * radians_per_degree;
  const double secant = 1 / std::cos(latitude), turn = std::tan(latitude) * radians_per_degree;
  blend.add(order, scale * (order[lon] == 2 ? secant * secant : secant));
  if (order[lon] + order[lat] < 2) return;
  Index first{};
  first[order[lon] == 2 ? lat : lon] = 1;
  blend.add(first, scale * turn * (order[lon] == 2 ? -1 : secant));
}

}  // namespace featureflow::laplacian
