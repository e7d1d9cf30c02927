#include "basis/marginals.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "basis/decoder.hpp"
#include "basis/kernel.hpp"
#include "basis/nodal_draws.hpp"
#include "basis/scaled_functionals.hpp"
#include "featureflow/error.hpp"
#include "numerics/blas.hpp"
#include "prior/shape.hpp"

namespace featureflow {
namespace {

using Source = Moments::Source;

// Maps weights on the coefficients from `first` on, one functional a row, to weights on independent
// standard normals. A row's squares then add up to its variance, with no cancellation.
Matrix whiten(const Moments& moments, ConstView weights, std::size_t first = 0) {
  if (moments.source != Source::exact) {
    return product(weights, moments.root.view().row_range(first, weights.cols()));
  }
  Matrix whitened(weights.rows(), moments.scale.size());
  for (std::size_t i = 0; i < weights.rows(); ++i) {
    std::ranges::transform(weights.row(i), std::span(moments.scale).subspan(first),
                           &whitened(i, first), std::multiplies<>());
  }
  if (moments.factor.empty()) return whitened;
  const std::size_t rest = whitened.cols() - first;  // the solve leaves leading zeros as they are
  solve_right(moments.factor.view().row_range(first, rest).col_range(first, rest), Op::transposed,
              whitened.view().col_range(first, rest));
  return whitened;
}

std::size_t whitened_width(const Moments& moments) {
  return moments.source != Source::exact ? moments.root.cols() : moments.scale.size();
}

View as_row(std::span<double> values) {
  return {values.data(), 1, values.size()};
}

// The single coefficients that some functional has, whitened.
class WhitenedTerms {
 public:
  WhitenedTerms(const Moments& moments, const JointFunctionals& functionals)
      : terms_(functionals.terms) {
    for (const auto& terms : terms_) {
      for (const auto& term : terms) rows_.emplace(term.place, rows_.size());
    }
    if (rows_.empty()) return;
    const std::size_t first = rows_.begin()->first;
    Matrix units(rows_.size(), rows_.rbegin()->first + 1 - first);
    for (const auto& [place, row] : rows_) units(row, place - first) = 1;
    whitened_ = whiten(moments, units, first);
  }

  void add_to(std::span<double> image, std::size_t point) const {
    if (terms_.empty()) return;
    for (const auto& [place, weight] : terms_[point]) {
      add(whitened_.view().row_range(rows_.at(place), 1), as_row(image), weight);
    }
  }

 private:
  const std::vector<std::vector<JointFunctionals::Term>>& terms_;
  std::map<std::size_t, std::size_t> rows_;  ///< by place
  Matrix whitened_;
};

// With several fields, their whitened weights must be stored to be added up. This many numbers are
// stored at a time, but never for so few points that the decoder cannot interpolate.
constexpr std::size_t held_numbers = std::size_t{1} << 22;
constexpr std::size_t fewest_held_points = 1024;

// The standard deviations due to the coefficients, without any remainder. Here and below, the
// functionals are of the stationary processes, without `Prior::sd_factor`.
Vector carried_sds(const Moments& moments, const JointFunctionals& functionals,
                   const std::function<void(std::size_t)>& advanced) {
  const std::size_t count = functionals.count, width = whitened_width(moments);
  const std::vector<JointFunctionals::Part>& parts = functionals.parts;
  const WhitenedTerms terms(moments, functionals);
  Vector sds(count);
  std::size_t done = 0;
  const auto finish = [&](std::size_t point, std::span<double> image) {
    terms.add_to(image, point);
    sds[point] = std::sqrt(dot(image, image));
    ++done;
  };
  const auto each_image = [&](const JointFunctionals::Part& part, std::size_t first,
                              std::size_t rows, const auto& visit) {
    const Functionals& own = part.functionals;
    const auto map = [&](ConstView features) {
      if (advanced) advanced(done);
      return whiten(moments, features, part.field->first);
    };
    Decoder(part.field->basis, own.points.row_range(first, rows), own.probes, 0)
        .each_image(own.weights.row_range(first, rows), map, visit);
  };
  if (parts.size() == 1 && !parts[0].field->nodal) {
    each_image(parts[0], 0, count, finish);
    return sds;
  }
  const std::size_t most = std::max(held_numbers / (width + 1), fewest_held_points);
  for (std::size_t first = 0; first < count; first += most) {
    Matrix sums(std::min(most, count - first), width);
    for (const JointFunctionals::Part& part : parts) {
      if (const NodalDraws* nodal = part.field->nodal.get()) {
        const auto& [points, probes, weights] = part.functionals;
        nodal->add(
            {points.row_range(first, sums.rows()), probes, weights.row_range(first, sums.rows())},
            0, 1 / std::sqrt(static_cast<double>(width)), sums);
        if (advanced) advanced(done);
        continue;
      }
      each_image(part, first, sums.rows(), [&](std::uint32_t row, std::span<double> image) {
        add(as_row(image), as_row(sums.row(row)));
      });
    }
    for (std::size_t row = 0; row < sums.rows(); ++row) finish(first + row, sums.row(row));
  }
  return sds;
}

Vector whole_sds(const Moments& moments, const JointFunctionals& functionals,
                 const std::function<void(std::size_t)>& advanced) {
  Vector sds = carried_sds(moments, functionals, advanced);
  for (const auto& [field, own] : functionals.parts) {
    const Vector remainder = field->basis->remainder_variance(field->prior, own);
    for (std::size_t i = 0; i < remainder.size(); ++i) {
      sds[i] = std::sqrt(sds[i] * sds[i] + remainder[i]);
    }
  }
  return sds;
}

// Empty unless the basis is a kernel basis with a fast method. Points where that loses too many
// digits use the plain method.
Vector quick_sds(const JointFunctionals::Part& part,
                 const std::function<void(std::size_t)>& advanced) {
  const auto& [field, own] = part;
  const KernelBasis* kernel = as_kernel(*field->basis);
  if (kernel == nullptr) return {};
  Vector sds = kernel->quick_variances(field->prior, field->moments, field->first, own, advanced);
  std::vector<std::size_t> left;
  for (std::size_t i = 0; i < sds.size(); ++i) {
    sds[i] = std::sqrt(sds[i]);
    if (std::isnan(sds[i])) left.push_back(i);
  }
  if (left.empty()) return sds;
  Matrix points(left.size(), own.points.cols()), weights(left.size(), own.weights.cols());
  for (std::size_t k = 0; k < left.size(); ++k) {
    std::ranges::copy(own.points.row(left[k]), points.row(k).begin());
    std::ranges::copy(own.weights.row(left[k]), weights.row(k).begin());
  }
  const Vector plain =
      whole_sds(*field->moments, {left.size(), {{field, {points, own.probes, weights}}}}, {});
  for (std::size_t k = 0; k < left.size(); ++k) sds[left[k]] = plain[k];
  return sds;
}

Vector pack_triangle(const Matrix& lower) {
  Vector packed;
  packed.reserve(lower.rows() * (lower.rows() + 1) / 2);
  for (std::size_t i = 0; i < lower.rows(); ++i) {
    packed.insert(packed.end(), lower.row(i).data(), lower.row(i).data() + i + 1);
  }
  return packed;
}

Matrix unpack_triangle(const Vector& packed, std::size_t size) {
  Matrix lower(size, size);
  for (std::size_t i = 0; i < size; ++i) {
    std::copy_n(&packed[i * (i + 1) / 2], i + 1, lower.row(i).begin());
  }
  return lower;
}

void require_whole(bool whole) {
  if (!whole) throw InputError("its moments do not fit its basis");
}

}  // namespace

std::string name_of(Source source) {
  return std::array{"draws", "states", "exact", "ensemble"}.at(static_cast<std::size_t>(source));
}

std::size_t covered_by(const Moments& moments) {
  return std::min(moments.mean.size(),
                  moments.source != Source::exact ? moments.root.rows() : moments.scale.size());
}

Vector marginal_means(const Field& field, ConstView points, Probe probe) {
  const ConstView column(field.moments->mean.data() + field.first, field.coefficients.rows(), 1);
  const Matrix means = field.decode(column, points, probe);
  return {means.flat().begin(), means.flat().end()};
}

Vector marginal_sds(const Field& field, const Functionals& functionals,
                    const std::function<void(std::size_t)>& advanced) {
  return marginal_sds(*field.moments, {functionals.points.rows(), {{&field, functionals}}},
                      advanced);
}

Vector marginal_sds(const Moments& moments, const JointFunctionals& functionals,
                    const std::function<void(std::size_t)>& advanced) {
  std::vector<JointFunctionals::Part> parts = functionals.parts;
  std::erase_if(parts, [](const auto& part) { return part.functionals.probes.empty(); });
  std::deque<ScaledFunctionals> scaled;  // from here on, the parts are of the stationary processes
  for (auto& [field, own] : parts) {
    for (const Probe probe : own.probes) require_differentiable(field->prior, field->domain, probe);
    if (!field->prior.sd_factor) continue;
    own = scaled.emplace_back(field->prior, field->domain, own).of_process();
  }
  const bool alone = parts.size() == 1 && functionals.terms.empty();
  if (Vector sds = alone ? quick_sds(parts[0], advanced) : Vector(); !sds.empty()) return sds;
  return whole_sds(moments, {functionals.count, std::move(parts), functionals.terms}, advanced);
}

void prepare_map(const Field& field, const Communicator& comm) {
  if (const KernelBasis* kernel = as_kernel(*field.basis)) {
    const std::size_t points = field.domain.inside_nodes().size();
    kernel->prepare_variances(field.moments, field.first, points, comm);
  }
}

Record store_moments(const Moments& moments) {
  Record record;
  if (moments.source == Source::draws) return record;
  record.set("source", name_of(moments.source));
  record.set("mean", moments.mean);
  if (moments.source != Source::exact) {
    record.set("root", moments.root);
    return record;
  }
  record.set("scale", moments.scale);
  if (!moments.factor.empty()) record.set("factor", pack_triangle(moments.factor));
  return record;
}

Moments restore_moments(const Record& record, std::size_t features) {
  if (record.entries().empty()) return {};
  Moments moments{Source::states, record.vector("mean")};
  require_whole(moments.mean.size() >= features);
  if (record.text("source") == name_of(Source::ensemble)) moments.source = Source::ensemble;
  if (record.text("source") == name_of(moments.source)) {
    moments.root = record.matrix("root");
    require_whole(moments.root.rows() >= features);
    return moments;
  }
  moments.source = Source::exact;
  moments.scale = record.vector("scale");
  const std::size_t size = moments.scale.size();
  require_whole(record.text("source") == name_of(moments.source) && size >= features);
  if (!record.has("factor")) return moments;
  require_whole(record.vector("factor").size() == size * (size + 1) / 2);
  moments.factor = unpack_triangle(record.vector("factor"), size);
  return moments;
}

}  // namespace featureflow
