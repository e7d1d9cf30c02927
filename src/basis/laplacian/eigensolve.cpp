#include "basis/laplacian/eigensolve.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "basis/laplacian/basin.hpp"
#include "basis/laplacian/operator.hpp"
#include "basis/laplacian/resolution.hpp"

namespace featureflow::laplacian {
namespace {

/// An interval of one basin's spectrum.
struct Slice {
  std::size_t basin = 0;
  double low = 0, high = 0;
  Range ranks;               ///< the indices of its eigenvalues within the basin
  std::size_t column = 0;    ///< of its first eigenfunction, before sorting
  bool above_known = false;  ///< the basin's slices start above the known eigenpairs
};

class Eigensolve {
 public:
  Eigensolve(const Communicator& comm, const Mesh& mesh, double wavenumber)
      : comm_(comm),
        mesh_(mesh),
        dispersion_(mesh),
        unit_(wavenumber * wavenumber),
        nodes_(mesh.basins()),
        scope_(comm) {
    for (OwnedMat& block : gather_blocks(assemble_operator(comm, mesh, unit_), nodes_)) {
      basins_.emplace_back(std::move(block), mesh.lattice.dimensions());
    }
  }

  std::optional<Modes> run(const Wanted& wanted, Reporter& reporter) {
    Modes modes;
    std::vector<Slice> slices;
    comm_.agree([&] {
      if (!comm_.root()) return;
      modes.wavenumber = find_top(wanted);
      if (modes.wavenumber == 0) return;
      // The counts agree unless the known ones were cut short within a cluster.
      const KnownModes& known = wanted.known;
      const bool usable = known.wavenumber > 0 &&
                          known.eigenvalues.size() < count_below(modes.wavenumber) &&
                          count_below(known.wavenumber) == known.eigenvalues.size();
      slices = cut(usable ? known.wavenumber : 0, modes.wavenumber);
    });
    modes.wavenumber = comm_.max(modes.wavenumber);
    slices = comm_.join<Slice>(slices);
    if (slices.empty()) return std::nullopt;

    const KnownModes known = slices[0].above_known ? wanted.known : KnownModes();
    const std::size_t copied = known.eigenvalues.size(), count = number_modes(slices, copied);
    comm_.agree([&] {
      modes.eigenvalues.assign(count, 0);
      modes.values.assign(mesh_.nodes.size() * count, 0);
      for (std::size_t s = comm_.rank(); s < slices.size(); s += comm_.size()) {
        reporter.progress("eigenbasis", s, slices.size());
        solve(slices[s], modes);
      }
    });
    comm_.sum(modes.eigenvalues);
    for (std::size_t s = 0; s < slices.size(); ++s) share(slices[s], s % comm_.size(), modes);
    std::ranges::copy(known.eigenvalues, modes.eigenvalues.begin());
    for (std::size_t node = 0; node < mesh_.nodes.size(); ++node) {
      std::ranges::copy(known.values.subspan(node * copied, copied), &modes.values[node * count]);
    }
    sort(modes);
    reporter.progress("eigenbasis", slices.size(), slices.size());
    return modes;
  }

 private:
  double bound(double wavenumber) const { return dispersion_.eigenvalue(wavenumber) / unit_; }
  double dimensions() const { return static_cast<double>(mesh_.lattice.dimensions()); }

  std::size_t count_below(double wavenumber) {
    std::size_t count = 0;
    for (Basin& basin : basins_) count += basin.count_below(bound(wavenumber));
    return count;
  }

  // A wavenumber that has slightly more than the wanted number of eigenfunctions below it, and does
  // not split a cluster; 0 if the mesh cannot resolve it.
  double find_top(const Wanted& wanted) {
    const auto needed = static_cast<double>(wanted.modes);
    // Round numbers are eigenvalues of simple shapes, where the factorisation would be singular.
    constexpr double unround = 1 + 1e-5 * std::numbers::pi;
    const double floor = wanted.wavenumber * unround;
    const double ceiling = std::max(floor, dispersion_.limit());
    double top = 0, trial = std::clamp(wanted.guess * unround, floor, ceiling);
    for (int trials = 0; top == 0 || trials < 5; ++trials) {
      const auto count = static_cast<double>(count_below(trial));
      if (count >= needed && (top == 0 || trial < top)) top = trial;
      if (count >= needed && (trial == floor || count <= 1.02 * needed + 4)) break;
      if (count < needed && trial == ceiling) return 0;
      const double growth = std::pow((1.01 * needed + 2) / std::max(count, 1.0), 1 / dimensions());
      trial = std::clamp(trial * std::clamp(growth, 0.7, 2.0), floor, ceiling);
    }
    constexpr double margin = 10 * cluster_width;
    while (count_below(top) != count_below(top * (1 + 2 * margin))) top *= 1 + 2 * margin;
    return top * (1 + margin);
  }

  // The cuts follow Weyl's law, so that a basin's slices have about equally many eigenfunctions. A
  // basin that is cut has an even number of slices, which balances two ranks.
  std::vector<Slice> cut(double bottom, double top) {
    std::vector<Slice> slices;
    const double share_below = std::pow(bottom / top, dimensions());
    for (std::size_t b = 0; b < basins_.size(); ++b) {
      const std::size_t below = bottom > 0 ? basins_[b].count_below(bound(bottom)) : 0;
      const std::size_t count = basins_[b].count_below(bound(top)) - below;
      if (count == 0) continue;
      const bool whole = basins_[b].dense() || count < slice_modes / 2;
      const std::size_t parts = whole ? 1 : 2 * ((count - 1) / (2 * slice_modes) + 1);
      for (std::size_t part = 1; part <= parts; ++part) {
        const double share =
            std::lerp(share_below, 1.0, static_cast<double>(part) / static_cast<double>(parts));
        const double high = bound(top * std::pow(share, 1 / dimensions()));
        // Neumann's lowest eigenvalue is 0, so the first interval starts below it.
        const double lowest = bottom > 0 ? bound(bottom) : -high / 50;
        slices.push_back({.basin = b,
                          .low = part == 1 ? lowest : slices.back().high,
                          .high = high,
                          .ranks = {below, 0},
                          .above_known = bottom > 0});
      }
    }
    return slices;
  }

  // Gives each slice its eigenvalues' indices and columns, drops the empty ones, and returns the
  // total. The columns start after the `known` ones.
  std::size_t number_modes(std::vector<Slice>& slices, std::size_t known) {
    Vector below(slices.size());
    comm_.agree([&] {
      for (std::size_t s = comm_.rank(); s < slices.size(); s += comm_.size()) {
        below[s] = static_cast<double>(basins_[slices[s].basin].count_below(slices[s].high));
      }
    });
    comm_.sum(below);
    std::size_t total = known;
    for (std::size_t s = 0; s < slices.size(); ++s) {
      const double first = s > 0 && slices[s - 1].basin == slices[s].basin
                               ? below[s - 1]
                               : static_cast<double>(slices[s].ranks.first);
      if (below[s] < first) throw std::runtime_error("the counts of eigenvalues do not ascend");
      slices[s].ranks = {static_cast<std::size_t>(first),
                         static_cast<std::size_t>(below[s] - first)};
      slices[s].column = total;
      total += slices[s].ranks.count;
    }
    std::erase_if(slices, [](const Slice& slice) { return slice.ranks.count == 0; });
    return total;
  }

  void solve(const Slice& slice, Modes& modes) {
    Eigenpairs pairs = basins_[slice.basin].solve(slice.low, slice.high, slice.ranks);
    make_canonical(pairs);
    const std::vector<std::int32_t>& nodes = nodes_[slice.basin];
    double volume = 0, grounding = 0;
    for (const std::int32_t node : nodes) {
      volume += mesh_.nodes[node].volume;
      grounding += mesh_.nodes[node].grounding;
    }
    const bool constant = grounding == 0 && slice.ranks.first == 0;
    if (constant) pairs.values[0] = 0;
    for (std::size_t m = 0; m < slice.ranks.count; ++m) {
      modes.eigenvalues[slice.column + m] =
          std::pow(dispersion_.wavenumber(pairs.values[m] * unit_), 2);
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      float* row = &modes.values[nodes[i] * modes.eigenvalues.size() + slice.column];
      const double factor = 1 / std::sqrt(mesh_.nodes[nodes[i]].volume);
      for (std::size_t m = 0; m < slice.ranks.count; ++m) {
        row[m] = static_cast<float>(factor * pairs.vectors(m, i));
      }
      if (constant) row[0] = static_cast<float>(1 / std::sqrt(volume));
    }
  }

  void share(const Slice& slice, std::size_t owner, Modes& modes) const {
    if (comm_.size() == 1) return;
    const std::vector<std::int32_t>& nodes = nodes_[slice.basin];
    const std::size_t width = slice.ranks.count;
    const auto row = [&](std::size_t i) {
      return &modes.values[nodes[i] * modes.eigenvalues.size() + slice.column];
    };
    std::vector<float> packed(nodes.size() * width);
    const bool mine = comm_.rank() == owner;
    for (std::size_t i = 0; mine && i < nodes.size(); ++i)
      std::copy_n(row(i), width, &packed[i * width]);
    comm_.broadcast<float>(packed, owner);
    for (std::size_t i = 0; !mine && i < nodes.size(); ++i)
      std::copy_n(&packed[i * width], width, row(i));
  }

  // Merges the basins' spectra. Basins with equal eigenvalues keep their order, whatever the
  // rounding.
  static void sort(Modes& modes) {
    Vector& values = modes.eigenvalues;
    if (std::ranges::is_sorted(values)) return;
    std::vector<std::size_t> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t m) { return values[m]; });
    std::ranges::sort(values);
    for (std::size_t first = 0, end = 1; end <= order.size(); ++end) {
      if (end < order.size() && values[end] - values[end - 1] <= cluster_width * values[end])
        continue;
      std::ranges::sort(std::span(order).subspan(first, end - first));
      first = end;
    }
    std::vector<float> row(order.size());
    for (std::size_t start = 0; start < modes.values.size(); start += row.size()) {
      for (std::size_t m = 0; m < row.size(); ++m) row[m] = modes.values[start + order[m]];
      std::ranges::copy(row, &modes.values[start]);
    }
  }

  const Communicator& comm_;
  const Mesh& mesh_;
  Dispersion dispersion_;
  double unit_;                                   ///< of the matrix's eigenvalues
  std::vector<std::vector<std::int32_t>> nodes_;  ///< of each basin
  SlepcScope scope_;                              ///< outlives the basins' matrices
  std::vector<Basin> basins_;
};

}  // namespace

std::optional<Modes> solve_modes(const Communicator& comm, const Mesh& mesh, const Wanted& wanted,
                                 Reporter& reporter) {
  if (mesh.lattice.dimensions() == 0) return Modes{{0.0}, {1.0F}, wanted.wavenumber};
  if (mesh.nodes.size() < wanted.modes) return std::nullopt;
  try {
    return Eigensolve(comm, mesh, wanted.guess).run(wanted, reporter);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string("the eigensolve failed: ") + error.what() +
                             "; check PETSC_OPTIONS, or try another basis.features");
  }
}

}  // namespace featureflow::laplacian
