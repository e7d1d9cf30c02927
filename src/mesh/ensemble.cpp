#include "mesh/ensemble.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "basis/nodal_draws.hpp"

namespace featureflow {
namespace {

constexpr std::size_t sheet_rows = NodalDraws::sheet_rows, mean_columns = NodalDraws::mean_columns;
constexpr const char* stashed = "open_";

// The first rank takes half as many sheets as each other, since it also holds the solver's ordering
// and right-hand sides.
std::size_t holder_of(std::size_t sheet, std::size_t ranks) {
  return (sheet % (2 * ranks - 1) + 1) % ranks;
}

template <class T>
double rhat_of(std::span<const T> members, std::size_t chains) {
  const auto count = static_cast<double>(members.size()),
             length = count / static_cast<double>(chains);
  const double mean = std::reduce(members.begin(), members.end(), 0.0) / count;
  double total = 0, between = 0;
  for (std::size_t c = 0; c < chains; ++c) {
    double sum = 0;
    for (std::size_t i = c; i < members.size(); i += chains) {
      sum += members[i] - mean;
      total += (members[i] - mean) * (members[i] - mean);
    }
    between += sum * sum / length;
  }
  return total > 0 ? std::sqrt(total / (total - between) * (length - 1) / length) : 1;
}

}  // namespace

Ensemble::Ensemble(const System& system, std::size_t members, Shelf& shelf)
    : system_(system), shelf_(shelf), blocks_(system.model().blocks.size, members) {
  system.comm().agree([&] {
    std::size_t dealt = 0;
    for (const Numbering::OfMesh& mesh : system.numbering().meshes) {
      const MeshGeometry& geometry = *system.model().meshes[mesh.field].geometry;
      for (std::size_t index = mesh.layers.first * geometry.nodes() / sheet_rows;
           index * sheet_rows < mesh.layers.end() * geometry.nodes(); ++index) {
        Held sheet{&mesh, NodalDraws::sheet_name(mesh.field, index), index * sheet_rows,
                   std::min(sheet_rows, geometry.size() - index * sheet_rows)};
        bool shared = false;
        each_row(sheet, [&](std::size_t, std::size_t, double) { shared = true; });
        if (!shared || holder_of(dealt++, system.comm().size()) != system.comm().rank()) continue;
        sheet.values.resize(sheet.rows * width());
        sheets_.push_back(std::move(sheet));
      }
    }
  });
}

std::size_t Ensemble::width() const {
  return mean_columns + members();
}

template <class Visit>
void Ensemble::each_row(const Held& sheet, const Visit& visit) const {
  const MeshField& field = system_.model().meshes[sheet.mesh->field];
  const std::size_t nodes = field.geometry->nodes();
  const Range layers = sheet.mesh->layers;
  for (std::size_t i = 0; i < sheet.rows; ++i) {
    const std::size_t layer = (sheet.first + i) / nodes, node = (sheet.first + i) % nodes;
    const double share = system_.window().share(field.geometry->layers().time(layer));
    if (share == 0 || layer < layers.first || layer >= layers.end()) continue;
    visit(i, sheet.mesh->unknowns.first + (layer - layers.first) * field.layer_size() + node,
          share);
  }
}

void Ensemble::set(std::size_t first, ConstView departures) {
  copy(departures.row_range(0, blocks_.rows()), columns_of(blocks_, {first, departures.cols()}));
  for (Held& sheet : sheets_) {
    const MeshField& field = system_.model().meshes[sheet.mesh->field];
    const std::size_t parts = field.space.parts(), nodes = field.geometry->nodes();
    each_row(sheet, [&](std::size_t i, std::size_t unknown, double) {
      float* out = &sheet.values[i * width() + mean_columns + first];
      for (std::size_t j = 0; j < departures.cols(); ++j) {
        double sum = 0;
        for (std::size_t part = 0; part < parts; ++part)
          sum += departures(unknown + part * nodes, j);
        out[j] = static_cast<float>(sum);
      }
    });
  }
}

double Ensemble::worst_rhat(std::size_t chains) const {
  double worst = 1;
  for (std::size_t i = 0; i < blocks_.rows(); ++i)
    worst = std::max(worst, rhat_of(blocks_.row(i), chains));
  for (const Held& sheet : sheets_) {
    each_row(sheet, [&](std::size_t i, std::size_t, double) {
      worst = std::max(
          worst,
          rhat_of(std::span(sheet.values).subspan(i * width() + mean_columns, members()), chains));
    });
  }
  return system_.comm().max(worst);
}

Record Ensemble::stash() {
  Sheets mine;
  for (const Held& sheet : sheets_) {
    mine[stashed + sheet.name] = {sheet.rows, width(),
                                  std::make_shared<const std::vector<float>>(sheet.values)};
  }
  shelf_.put(mine);
  Record record;
  if (!blocks_.empty()) record.set("blocks", blocks_);
  return record;
}

void Ensemble::unstash(const Record& record) {
  system_.comm().agree([&] {
    if (!blocks_.empty()) blocks_ = record.matrix("blocks");
    for (Held& sheet : sheets_) sheet.values = *shelf_.get(stashed + sheet.name).values;
  });
}

// Where two windows are blended their members are independent, so weighting them by the square
// roots of the shares preserves the variance.
void Ensemble::close(bool sampled) {
  const Sheets earlier = shelf_.contents();
  Sheets mine;
  system_.comm().agree([&] {
    for (Held& sheet : sheets_) {
      const MeshField& field = system_.model().meshes[sheet.mesh->field];
      std::vector<float> sums = earlier.contains(sheet.name)
                                    ? *shelf_.get(sheet.name).values
                                    : std::vector<float>(sheet.values.size());
      each_row(sheet, [&](std::size_t i, std::size_t unknown, double share) {
        const auto own = std::span(sheet.values).subspan(i * width() + mean_columns, members());
        const double shift =
            sampled ? std::reduce(own.begin(), own.end(), 0.0) / static_cast<double>(own.size())
                    : 0;
        float* out = &sums[i * width()];
        double mean = double{out[0]} + out[1] + share * shift;
        for (std::size_t part = 0; part < field.space.parts(); ++part) {
          mean += share * system_.centre(unknown + part * field.geometry->nodes(), 0);
        }
        out[0] = static_cast<float>(mean);
        out[1] = static_cast<float>(mean - out[0]);
        const double root = std::sqrt(share);
        for (std::size_t j = 0; j < own.size(); ++j)
          out[mean_columns + j] += static_cast<float>(root * (own[j] - shift));
      });
      sheet.values = std::vector<float>();
      mine[sheet.name] = {sheet.rows, width(),
                          std::make_shared<const std::vector<float>>(std::move(sums))};
    }
  });
  shelf_.put(mine);
  shelf_.erase(stashed);
}

}  // namespace featureflow
