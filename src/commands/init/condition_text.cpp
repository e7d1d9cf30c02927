#include "commands/init/condition_text.hpp"

#include <fmt/ranges.h>

#include <cctype>

#include "io/cells.hpp"

namespace featureflow::starter {
namespace {

constexpr std::size_t most_suggestions = 3;

/// Only these are suggested, so that a suggestion needs no more than its `#` removed.
bool is_easily_named(const Column& column) {
  return has_only(column.name, "_ -.") && has_only(column.path, "_ -./()[]") &&
         has_only(column.commonest, "_ -+.");
}

std::string source_of(const Column& column) {
  return column.renamed ? column.name : column.path;
}

class ConditionWriter {
 public:
  ConditionWriter(const Proposal& proposal, const std::vector<std::string>& paths, TomlText& out)
      : model_(proposal),
        roles_(proposal.data.roles),
        survey_(proposal.data.survey),
        paths_(paths),
        out_(out) {}

  void write() {
    out_.gap();
    out_.comment(
        "How the rows depend on f. Each further data set gets a [[condition]] of its own.");
    out_.table("[[condition]]");
    out_.key("name", "\"data\"");
    out_.key("kind", toml_string(name_of(model_.family)));
    table_keys();
    likelihood();
    filters();
    alternatives();
    offsets();
  }

 private:
  void table_keys() {
    const RowSpec& rows = roles_.rows;
    const auto inline_table = [&](const char* key, const auto& entries, const auto& text_of) {
      std::vector<std::string> items;
      items.reserve(entries.size());
      for (const auto& [name, entry] : entries) {
        items.push_back(toml_key(name) + " = " + toml_string(text_of(entry)));
      }
      if (!items.empty()) out_.key(key, fmt::format("{{ {} }}", fmt::join(items, ", ")));
    };
    out_.key("data", paths_.size() == 1 ? toml_string(paths_[0]) : toml_strings(paths_));
    if (!rows.names.empty()) out_.key("names", toml_strings(rows.names));
    inline_table("columns", rows.columns, std::identity());
    inline_table("at", rows.at, [](const Expression& expression) { return expression.text(); });
    for (const auto& [key, text] : {std::pair{"time_units", rows.time_units},
                                    {"decimal", rows.decimal},
                                    {"date_order", rows.date_order}}) {
      if (!text.empty()) out_.key(key, toml_string(text));
    }
    if (!rows.missing.empty())
      out_.key("missing", toml_strings(rows.missing), "these mean no value");
  }

  void noise() {
    const std::string& units = roles_.value->column.units;
    const std::string remark = fmt::format("{}{}the standard deviation of a row's error", units,
                                           units.empty() ? "" : "; ");
    if (roles_.error) {
      out_.key("noise", toml_string(roles_.error->name),
               remark + (model_.learns_noise && !model_.priors ? ", times what is learned" : ""));
    } else {
      out_.key("noise",
               model_.has_noise_prior() ? toml_string(model_.parameter("scatter"))
                                        : rounded(model_.noise),
               remark);
    }
  }

  void likelihood() {
    if (roles_.value)
      out_.key("value", toml_string(roles_.value->name), "a column, or a formula of columns");
    if (model_.measured()) noise();
    if (roles_.exposure) {
      out_.key("exposure", toml_string(roles_.exposure->name), "multiplies the expected count");
    }
    if (model_.family == Family::negative_binomial) {
      out_.key("dispersion", toml_string(model_.parameter("clumping")),
               "the counts scatter more than Poisson's; the less this is, the more so");
    }
  }

  void alternatives() {
    if (model_.family == Family::student_t) {
      out_.comment(
          fmt::format("About {}% of the rows lie far from their neighbours, so the errors "
                      "have heavy tails. Without those rows, \"gaussian\" is faster.",
                      rounded(100 * model_.outliers)));
    } else if (model_.family == Family::gaussian) {
      out_.comment("To discount outliers, change the kind to \"student-t\", which is slower.");
      if (survey_.value.whole && survey_.value.span.low >= 0) {
        out_.comment(
            "If the values are counts, use \"poisson\" with no noise. Then f is their "
            "logarithm, so start its mean and variance on that scale.");
      } else if (survey_.value.span.low > 0 &&
                 quantile(survey_.value.sample, 0.9) > 10 * quantile(survey_.value.sample, 0.1)) {
        out_.comment(
            "The values are positive and span a factor of ten, so their logarithm may be "
            "the better thing to map: put log() round the value, and restate the scales.");
      }
    } else if (model_.family == Family::poisson) {
      out_.comment(
          "If the counts scatter more than Poisson's, use \"negative-binomial\" with a "
          "`dispersion`. If they are rounded measurements, use \"gaussian\" with a `noise`.");
    }
  }

  void filters() {
    std::vector<std::string> tests;
    if (roles_.flag) {
      tests.push_back(fmt::format("{} == {}", roles_.flag->name, roles_.flag->column.good.value()));
    }
    if (roles_.error && survey_.error.span.low <= 0) tests.push_back(roles_.error->name + " > 0");
    if (roles_.exposure && survey_.exposure.span.low <= 0) {
      tests.push_back(roles_.exposure->name + " > 0");
    }
    const auto joined = [](const auto& all) {
      return toml_string(fmt::format("{}", fmt::join(all, " and ")));
    };
    if (!tests.empty()) out_.key("where", joined(tests), "only these rows are used");
    std::size_t suggested = 0;
    for (const Column& flag : roles_.flags) {
      if (!is_easily_named(flag) || suggested == most_suggestions) continue;
      if (suggested++ == 0) {
        out_.comment(
            "These look like quality flags. Check which value means good, and keep one `where`:");
      }
      std::string good = flag.commonest.empty() ? "0" : flag.commonest;
      if (flag.good) good = fmt::format("{}", *flag.good);
      if (!parse_number(good) || !has_only(good, "-.") || flag.kind == Column::Kind::word ||
          std::isalpha(static_cast<unsigned char>(good[0])) != 0) {
        good = fmt::format("'{}'", good);
      }
      const std::string name = source_of(flag);
      std::vector<std::string> more = tests;
      more.push_back(fmt::format("{0}{1}{0} == {2}", has_only(name, "_") ? "" : "`", name, good));
      out_.option("where", joined(more), flag.long_name);
    }
  }

  void offsets() {
    std::vector<std::string> by;
    for (const Column& group : roles_.groups) {
      if (is_easily_named(group) && by.size() < most_suggestions) by.push_back(source_of(group));
    }
    if (by.empty()) return;
    out_.comment(
        "If the rows of a group share an error, such as a bias, give each group an offset:");
    const double sd = model_.measured() ? model_.noise : std::sqrt(model_.variance) / 4;
    out_.option("offset", fmt::format("{{ by = {}, sd = {} }}", toml_strings(by), rounded(sd, 1)));
  }

  const Proposal& model_;
  const Roles& roles_;
  const Survey& survey_;
  const std::vector<std::string>& paths_;
  TomlText& out_;
};

}  // namespace

void write_condition(const Proposal& proposal, const std::vector<std::string>& paths,
                     TomlText& out) {
  ConditionWriter(proposal, paths, out).write();
}

}  // namespace featureflow::starter
