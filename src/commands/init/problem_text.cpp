#include "commands/init/problem_text.hpp"

#include <fmt/ranges.h>

#include "commands/init/condition_text.hpp"
#include "commands/init/scales.hpp"
#include "commands/init/toml_text.hpp"
#include "expression/names.hpp"

namespace featureflow::starter {
namespace {

// Of the logarithm. A prior's 95% then span a factor of 2.7, or of 7, each way from the estimate.
constexpr double narrow_prior = 0.5, wide_prior = 1;
// A basis must serve the whole prior of a length scale, which costs more with several axes.
constexpr double affordable_prior = 0.3;
// With more nodes than this, the default 50 draws would take over 40 MB.
constexpr double most_nodes_with_draws = 1e5;

std::string shell_word(const std::string& path) {
  std::string word = path.starts_with('-') ? "./" + path : path;
  if (has_only(word, "_-+./")) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

std::string lognormal(double median, double sd) {
  return fmt::format("\"lognormal(log({}), {})\"", rounded(median), sd);
}

class Writer {
 public:
  Writer(const Proposal& proposal, const FileNames& files)
      : model_(proposal),
        roles_(proposal.data.roles),
        survey_(proposal.data.survey),
        files_(files) {}

  std::string write() && {
    for (const auto part : {&Writer::heading, &Writer::domain, &Writer::parameters, &Writer::prior,
                            &Writer::learning, &Writer::condition, &Writer::output}) {
      (this->*part)();
    }
    return out_.text();
  }

 private:
  std::string length_parameter(const Length& length) const {
    if (model_.lengths.size() == 1) return model_.parameter("length");
    return model_.parameter("length_" + (length.axes.size() > 1
                                             ? "space"
                                             : roles_.axes[length.axes[0]].name.substr(0, 40)));
  }
  /// To a hundredth of the field's standard deviation.
  std::string mean() const {
    const double ratio = std::abs(model_.mean) / std::sqrt(model_.variance);
    return rounded(model_.mean, 2 + static_cast<int>(std::ceil(std::log10(std::max(ratio, 1.0)))));
  }

  void heading() {
    std::string what = "the rate of the events";
    if (roles_.value) {
      const Column& column = roles_.value->column;
      what = quote(column.path) + (column.long_name.empty() ? "" : " (" + column.long_name + ")");
    }
    out_.comment(fmt::format(
        "A first map of {}, written by `featureflow init` from {} rows. In this folder, run:", what,
        survey_.kept));
    for (const std::string& command : next_commands(files_.problem, files_.result)) {
      out_.verbatim("  " + command);
    }
    out_.comment("The manual's choosing.md says how to improve it, and problem.md has every key.");
    for (const auto* notes : {&roles_.guesses, &model_.cautions}) {
      for (const std::string& note : *notes) {
        out_.comment("");
        out_.comment(note);
      }
    }
  }

  std::string axis_line(std::size_t a) const {
    const AxisLimits& limits = model_.grid[a];
    const auto limit = [&](double value) {
      // A date is written to the second, and has a year of four digits.
      constexpr Span years_1_to_9999{-719162, 2932896};
      const bool date = roles_.axes[a].name == "time" &&
                        roles_.axes[a].column.kind == Column::Kind::date &&
                        value >= years_1_to_9999.low && value <= years_1_to_9999.high &&
                        std::abs(std::remainder(value * 86400, 1)) < 1e-3;
      return date ? toml_date(value) : fmt::format("{}", value);
    };
    return fmt::format("  {{ name = {}, from = {}, to = {}, points = {} }},\n",
                       toml_string(roles_.axes[a].name), limit(limits.from), limit(limits.to),
                       limits.points);
  }

  void domain() {
    out_.gap();
    out_.comment(
        roles_.value
            ? "The grid of the map, which covers all the rows. Rows outside it would be dropped."
            : "The grid of the map. It must be the region that was searched for events, as a part "
              "with none counts as evidence of a low rate. A `polygon` gives it another shape.");
    out_.table("[domain]");
    // Time first and east last, as maps are stored.
    std::string lines;
    const std::optional<std::size_t> time = roles_.find_axis("time");
    if (time) lines += axis_line(*time);
    for (std::size_t a = roles_.axes.size(); a-- > 0;) {
      if (a != time) lines += axis_line(a);
    }
    out_.key("axes", "[\n" + lines + "]");
    if (!roles_.geographic()) return;
    out_.option("halo", rounded(2 * model_.lengths[0].value, 1),
                "km: if you narrow the limits, rows this far outside still count");
    out_.comment(
        "To leave land blank, add a `file` with a mask, and an `inside` such as \"topo < 0\".");
  }

  void parameters() {
    const bool dispersed = model_.family == Family::negative_binomial;
    if (!model_.priors && !dispersed) return;
    out_.gap();
    out_.comment(model_.priors
                     ? "The rows are too few to fix these numbers, so each has a prior, and the "
                       "error bars include their uncertainty. The priors are centred on rough "
                       "estimates from the same rows: replace them with what you know."
                     : "Unknown numbers, each with its prior.");
    out_.table("[parameters]");
    if (model_.priors) {
      for (const Length& length : model_.lengths) {
        out_.key(length_parameter(length),
                 lognormal(length.value, roles_.axes.size() > 1 ? affordable_prior : narrow_prior),
                 length.units);
      }
      const double sd = std::sqrt(model_.variance);
      out_.key(model_.parameter("amplitude"), lognormal(sd, narrow_prior),
               "the standard deviation of f");
      out_.key(model_.parameter("level"),
               fmt::format("\"normal({}, {})\"", mean(), rounded(2 * sd)));
    }
    if (model_.has_noise_prior())
      out_.key(model_.parameter("scatter"), lognormal(model_.noise, narrow_prior));
    if (dispersed) out_.key(model_.parameter("clumping"), lognormal(model_.dispersion, wide_prior));
  }

  void kernel() {
    const double order = model_.smoothness;
    const bool whole = std::isfinite(order) && order == std::floor(order);
    const std::string name = std::isinf(order) ? "rbf"
                             : whole           ? "matern"
                                               : fmt::format("matern{}2", 2 * order);
    out_.key("kernel", toml_string(name),
             "from rough to smooth: matern12, matern32, matern52, rbf");
    if (whole)
      out_.key("smoothness", rounded(order), "1 is rough and 2 smoother; whole ones suit a mesh");
    if (roles_.find_axis("time") && roles_.axes.size() > 1 && std::isfinite(order)) {
      out_.key("time_kernel", toml_string(fmt::format("matern{}2", 2 * smoothness_in_time)));
    }
  }

  void lengthscale() {
    std::vector<std::string> items, all_units;
    std::string value;
    for (const Length& length : model_.lengths) {
      value = model_.priors ? toml_string(length_parameter(length)) : rounded(length.value);
      if (!length.units.empty()) all_units.push_back(length.units);
      if (length.axes.size() > 1 && roles_.find_axis("time")) {
        items.push_back("space = " + value);
        continue;
      }
      for (const std::size_t a : length.axes) items.push_back(roles_.axes[a].name + " = " + value);
    }
    if (model_.lengths.size() > 1) value = fmt::format("{{ {} }}", fmt::join(items, ", "));
    out_.key("lengthscale", value,
             fmt::format("{}{}the correlation is about a half at this distance",
                         fmt::join(all_units, " and "), all_units.empty() ? "" : "; "));
  }

  void prior() {
    const char* meaning = model_.measured()                    ? "the value without its noise"
                          : model_.family == Family::bernoulli ? "the log odds of a 1"
                          : roles_.value ? "the logarithm of the expected count"
                                         : "the logarithm of the events' rate";
    out_.gap();
    out_.comment(
        fmt::format("What the field f is like before the rows are seen. Here f is {}. The numbers "
                    "are estimates "
                    "from the rows.",
                    meaning));
    out_.table("[prior]");
    kernel();
    lengthscale();
    out_.key("variance",
             model_.priors ? toml_string(model_.parameter("amplitude") + "^2")
                           : rounded(model_.variance),
             "the square of how far f strays from its mean");
    out_.key("mean", model_.priors ? toml_string(model_.parameter("level")) : mean(),
             "where the map goes far from any row");
    out_.comment(
        model_.many_rows
            ? "With no [basis], the run takes the cheapest that resolves this prior. For so "
              "many rows that is usually a sparse mesh, which needs a Matérn kernel."
            : "With no [basis], the run takes the cheapest that resolves this prior.");
  }

  void learning() {
    if (model_.priors) return;
    if (model_.family == Family::student_t || model_.smooth_grid) {
      out_.gap();
      out_.comment(model_.smooth_grid
                       ? "The rows fill a grid and show almost no noise, as an analysis does. "
                         "Learning would treat them as exact, so the numbers in this file are used "
                         "as they are. To learn them, add:"
                       : "Learning is slow with heavy tails, so the numbers in this file, which "
                         "leave out the outliers, are used as they are. To learn them, add:");
      out_.verbatim("[learning]");
      out_.option("parameters", toml_strings({"lengthscale", "variance", "mean", "noise"}));
      return;
    }
    std::vector<std::string> names;
    if (model_.learns_lengths) names.emplace_back("lengthscale");
    if (model_.learns_variance) names.emplace_back("variance");
    names.emplace_back("mean");
    if (model_.learns_noise) names.emplace_back("noise");
    out_.gap();
    out_.comment(
        "The run starts these at the numbers in this file, and moves them to where they "
        "best explain the rows. Take out any that you know.");
    out_.table("[learning]");
    out_.key("parameters", toml_strings(names));
    if (!model_.learns_lengths) {
      out_.comment(model_.learns_variance
                       ? "The rows do not seem to fix the length scale, so it is left as stated."
                       : "The rows do not seem to fix the length scale and the variance, so those "
                         "are left as stated, and the error bars are only as right as they are.");
    }
    if (model_.family == Family::gaussian && !model_.learns_noise && !roles_.error) {
      out_.comment(
          "The rows do not seem to fix the noise, so it is left as stated. Put in your "
          "instrument's if you know it.");
    }
  }

  void condition() { write_condition(model_, files_.data, out_); }

  void output() {
    double nodes = 1;
    for (const AxisLimits& axis : model_.grid) nodes *= static_cast<double>(axis.points);
    if (nodes <= most_nodes_with_draws) return;
    out_.gap();
    out_.table("[output]");
    out_.key("draws", "3",
             "of the draws, only these go on so large a grid; `predict` has them all");
  }

  const Proposal& model_;
  const Roles& roles_;
  const Survey& survey_;
  const FileNames& files_;
  TomlText out_;
};

}  // namespace

std::vector<std::string> next_commands(const std::string& problem, const std::string& result) {
  return {"featureflow check " + shell_word(problem),
          fmt::format("featureflow run {} -o {}", shell_word(problem), shell_word(result)),
          "featureflow plot " + shell_word(result)};
}

std::string write_problem(const Proposal& proposal, const FileNames& files) {
  return Writer(proposal, files).write();
}

}  // namespace featureflow::starter
