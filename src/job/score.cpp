#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "featureflow/error.hpp"
#include "io/map_file.hpp"
#include "io/staged_file.hpp"
#include "job/columns.hpp"
#include "job/held_out.hpp"
#include "job/scores.hpp"
#include "job/summary.hpp"
#include "numerics/blas.hpp"
#include "numerics/random.hpp"

namespace featureflow {
namespace {

// Zero weights give the prior mean, which is then decoded with the draws, as a last column.
void append_prior_mean(Field& field) {
  Matrix wider(field.coefficients.rows(), field.coefficients.cols() + 1);
  copy(field.coefficients, wider.view().col_range(0, field.coefficients.cols()));
  field.coefficients = std::move(wider);
}

Rows read_rows(const HeldOut& held, const Quantity& quantity, const Communicator& comm) {
  RowRequest request{.key = held.rows.where};
  request_names(held.value, request);
  request_names(held.noise, request);
  quantity.request_columns(request);
  for (const HeldOut::Offset& offset : held.offsets) {
    request.labels.insert(request.labels.end(), offset.spec.by.begin(), offset.spec.by.end());
  }
  return load_rows(held.rows, request, held.domain, held.grids, comm);
}

// Noise is drawn by a row's place among all rows, so scores do not depend on the rank count.
struct Scorer {
  const HeldOut& held;
  const Quantity& quantity;
  const Rows& rows;
  std::size_t first_row, draws;
  Vector values = evaluate_rows(held.value, rows.table);
  Vector noises = evaluate_rows(held.noise, rows.table);
  Scores scores{draws};

  Random stream(std::size_t row, std::size_t part) const {
    return {0, Purpose::simulation, first_row + row, part};
  }

  // The sum of a row's offsets for each draw: 0 for the prior mean's column.
  void add_offsets(std::size_t row, std::span<double> shift) const {
    for (std::size_t k = 0; k < held.offsets.size(); ++k) {
      const auto& [spec, known] = held.offsets[k];
      Vector key;
      for (const std::string& name : spec.by) key.push_back(rows.table.column(name)[row]);
      if (const auto found = known.find(key); found != known.end()) {
        for (std::size_t j = 0; j < draws; ++j) shift[j] += found->second[j];
        continue;
      }
      // Centred, so that they widen the ensemble but leave its mean where it is.
      Random random = stream(row, k + 1);
      Vector unseen(draws);
      for (double& offset : unseen) offset = spec.sd * random.normal();
      const double centre = std::reduce(unseen.begin(), unseen.end()) / static_cast<double>(draws);
      const double widening = std::sqrt(1 + 1 / std::max(static_cast<double>(draws) - 1, 1.0));
      for (std::size_t j = 0; j < draws; ++j) shift[j] += widening * (unseen[j] - centre);
    }
  }

  void add_row(std::size_t row, std::span<double> columns) {
    if (noises[row] < 0) held.noise.fail("it is negative at " + rows.table.origins(row));
    const std::span<double> ensemble = columns.first(draws);
    const double mean = std::reduce(ensemble.begin(), ensemble.end()) / static_cast<double>(draws);
    if (!std::isfinite(mean + values[row] + noises[row])) return;
    if (const double sd = held.noise_scale * noises[row]; sd > 0) {
      Random random = stream(row, 0);
      std::student_t_distribution<double> student(held.dof.value_or(1));
      for (double& draw : ensemble) draw += sd * (held.dof ? student(random) : random.normal());
    }
    scores.add(values[row], mean, columns.back(), ensemble);
  }

  void add_rows(Range range) {
    Matrix shifts(held.offsets.empty() ? 0 : range.count, draws + 1);
    for (std::size_t i = 0; i < shifts.rows(); ++i) add_offsets(range.first + i, shifts.row(i));
    const auto column = [&](const std::string& name) {
      const double* all = rows.table.column(name).data();
      return Vector(all + range.first, all + range.end());
    };
    Matrix predicted =
        quantity.evaluate(rows.points.view().row_range(range.first, range.count), column, shifts);
    for (std::size_t i = 0; i < range.count; ++i) add_row(range.first + i, predicted.row(i));
  }
};

void report(const Scores& scores, const std::string& units, Reporter& reporter) {
  const auto amount = [&](double value) {
    return fmt::format("{:.4g}{}{}", value, units.empty() ? "" : " ", units);
  };
  const auto line = [&](const std::string& label, const std::string& text) {
    reporter.info(summary_line(label, text));
  };
  line("RMSE", fmt::format("{} (the prior mean's: {})", amount(scores.rmse()),
                           amount(scores.prior_rmse())));
  line("bias", amount(scores.bias()));
  line("spread", amount(scores.spread()) + " (near the RMSE if the error bars are right)");
  line("CRPS", amount(scores.crps()));
  for (std::size_t k = 0; k < Scores::intervals.size(); ++k) {
    const std::string interval = fmt::format("the {:.0f}% interval", 100 * Scores::intervals[k]);
    line(k == 0 ? "coverage" : "",
         std::isnan(scores.coverage(k))
             ? "too few draws for " + interval
             : fmt::format("{:.1f}% in {}", 100 * scores.coverage(k), interval));
  }
}

}  // namespace

void score(const ScoreOptions& options, const Communicator& comm, Reporter& reporter) {
  StoredResult result = read_result(options.result, comm);
  const std::size_t draws = result.field.coefficients.cols();
  append_prior_mean(result.field);
  HeldOut held;
  comm.agree([&] { held = held_out(options, result); });
  if (!options.output.empty()) require_writable(comm, options.output, held.inputs);
  const Quantity quantity(held.of, result, options.quantity.equator);
  const Rows rows = read_rows(held, quantity, comm);

  const std::size_t mine = rows.points.rows();
  const std::vector<std::size_t> sizes = comm.sizes_of(mine);
  const std::size_t first = std::reduce(sizes.data(), sizes.data() + comm.rank());
  Scores scores(draws);
  comm.agree([&] {
    Scorer scorer{held, quantity, rows, first, draws};
    for (std::size_t done = 0; done < mine; done += slab_size(draws)) {
      reporter.progress("scoring", done, mine);
      scorer.add_rows({done, std::min(slab_size(draws), mine - done)});
    }
    reporter.progress("scoring", mine, mine);
    scores = scorer.scores;
  });
  scores.reduce(comm);
  if (scores.count() == 0) throw InputError("no row has both a finite value and a prediction");

  reporter.info(fmt::format("{}: {} at {}", options.result, quantity.long_name(),
                            counted(scores.count(), "point")));
  reporter.info(summary_line("rows", rows.counts.describe()));
  if (const std::size_t lost = rows.counts.kept - scores.count(); lost > 0) {
    reporter.info(
        summary_line("", fmt::format("{} more have no finite value or prediction", lost)));
  }
  report(scores, quantity.units(), reporter);
  comm.agree([&] {
    if (comm.root() && !options.output.empty()) write_text_file(options.output, scores.json());
  });
}

}  // namespace featureflow
