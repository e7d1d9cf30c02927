#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "commands/commands.hpp"
#include "commands/init/problem_text.hpp"
#include "commands/init/toml_text.hpp"
#include "commands/shared_options.hpp"
#include "expression/names.hpp"
#include "featureflow/error.hpp"
#include "io/input_files.hpp"
#include "io/store/netcdf_writer.hpp"
#include "io/store/staged_file.hpp"
#include "problem/problem.hpp"
#include "result/summary.hpp"

namespace featureflow {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

/// Beside the first file, under what the names of all of them begin with.
std::string default_output(const Texts& paths) {
  std::string stem = fs::path(paths[0]).stem();
  for (const std::string& path : paths) {
    const std::string other = fs::path(path).stem();
    stem.erase(std::ranges::mismatch(stem, other).in1, stem.end());
  }
  if (paths.size() > 1) {
    // The names may part within a letter of several bytes.
    while (!stem.empty() && (static_cast<unsigned char>(stem.back()) >= 0x80 ||
                             std::string_view("-_. ").find(stem.back()) != stem.npos)) {
      stem.pop_back();
    }
  }
  return fs::path(paths[0]).replace_filename((stem.empty() ? "problem" : stem) + ".toml");
}

/// A path as seen from `folder`. One that was absolute stays so, unless it lies within that folder.
std::string seen_from(const fs::path& folder, const fs::path& path) {
  const fs::path parent = fs::weakly_canonical(fs::absolute(path).parent_path());
  const fs::path relative = (parent / path.filename()).lexically_relative(folder);
  return path.is_absolute() && *relative.begin() == ".." ? path : relative;
}

starter::FileNames name_files(const Texts& patterns, const std::string& output) {
  const fs::path folder = fs::weakly_canonical(fs::absolute(output).parent_path());
  // By default a run would write to the problem's name with .nc, which may be the data's.
  starter::FileNames names{
      {}, fs::path(output).filename(), fs::path(output).stem().string() + "-map.nc"};
  for (const std::string& pattern : patterns) {
    const std::string glob = seen_from(folder, pattern);
    if (fnmatch(glob.c_str(), names.result.c_str(), FNM_PATHNAME) != 0) {
      names.data.push_back(glob);
      continue;
    }
    // The glob would take in the result of the first run.
    for (const std::string& path : expand_paths({pattern})) {
      names.data.push_back(seen_from(folder, path));
    }
  }
  return names;
}

starter::Reading read(InitOptions options, const Texts& paths) {
  const RowSpec rows = row_spec(options.data);
  const starter::Catalogue file = starter::list_columns(paths[0], rows);
  starter::Reading data = read_data(paths, assign_roles(file, options, rows));
  // With fewer rows, the variogram cannot show that a curve is absent.
  constexpr std::size_t least_events = 50;
  if (data.roles.curve_or_events) {
    if (data.survey.sampled() < least_events || shows_structure(data)) {
      data.roles.guesses.emplace_back(
          "y is taken as a value along x. If the rows are places of events, give --axes x,y.");
      return data;
    }
    options.axes = {data.roles.axes[0].column.path, data.roles.value->column.path};
    data = read_data(paths, assign_roles(file, options, rows));
  }
  if (!data.roles.value) {
    data.roles.guesses.emplace_back(
        "The rows are taken as the places of events, whose rate is mapped. If a column is a "
        "measurement, name it with --value.");
  }
  return data;
}

/// The readers' messages name the keys of a problem, which does not exist yet.
std::string with_option(const std::string& message) {
  for (const auto& [key, option] : {std::pair{"`names`", "--names A,B"},
                                    {"`missing`", "--missing WORD"},
                                    {"`columns`", "--column NAME=VARIABLE"},
                                    {"set decimal", "--decimal MARK"},
                                    {"set date_order", "--date-order ORDER"},
                                    {"time_units", "--time-units UNITS"}}) {
    if (message.find(key) != message.npos) return fmt::format("{} (here, {})", message, option);
  }
  return message;
}

Texts summarise(const starter::Proposal& model, const std::string& output,
                const std::string& result) {
  const auto& [roles, survey] = model.data;
  Texts axes, lengths;
  for (std::size_t a = 0; a < roles.axes.size(); ++a) {
    axes.push_back(
        fmt::format("{} ({})", roles.axes[a].name, counted(model.grid[a].points, "point")));
  }
  for (const starter::Length& length : model.lengths) {
    lengths.push_back(starter::rounded(length.value) + (length.units.empty() ? "" : " ") +
                      length.units);
  }
  Texts lines{
      "Wrote " + output + ".",
      summary_line("rows",
                   fmt::format("{} of {} are usable", survey.kept, survey.read) +
                       (roles.flag ? fmt::format("; {} are not flagged as good by {}",
                                                 survey.flagged, quote(roles.flag->column.path))
                                   : "")),
      summary_line("axes", fmt::format("{}", fmt::join(axes, ", "))),
      summary_line(
          "model",
          name_of(model.family) + (roles.value ? ", of " + quote(roles.value->column.path) : "") +
              (roles.error ? ", with the errors in " + quote(roles.error->column.path) : "")),
      summary_line("scales", fmt::format("length {}, sd {}{}", fmt::join(lengths, " and "),
                                         starter::rounded(std::sqrt(model.variance)),
                                         model.noise > 0 && !roles.error
                                             ? ", noise " + starter::rounded(model.noise)
                                             : ""))};
  const char* label = "next";
  for (const std::string& command :
       starter::next_commands(output, fs::path(output).replace_filename(result))) {
    lines.push_back(summary_line(std::exchange(label, ""), command));
  }
  return lines;
}

/// Every rank's reporter is to hear the same. Collective.
Texts from_root(const Texts& lines, const Communicator& comm) {
  std::string joined;
  for (const std::string& line : lines) (joined += line) += '\0';
  comm.broadcast(joined);
  std::istringstream stream(joined);
  Texts all;
  for (std::string line; std::getline(stream, line, '\0');) all.push_back(line);
  return all;
}

}  // namespace

// One rank does the work, which is a pass or two over the rows.
void init(const InitOptions& options, const Communicator& comm, Reporter& reporter) {
  Texts warnings, summary;
  comm.agree([&] {
    if (!comm.root()) return;
    if (options.data.paths.empty()) throw InputError("init needs the data's files");
    const Texts paths = expand_paths(options.data.paths);
    const std::string output = options.output.empty() ? default_output(paths) : options.output;
    require_writable(Communicator::self(), output, paths);
    if (file_exists(output) && !options.force) {
      throw InputError(quote(output) +
                       " exists; choose another name with -o, or replace it with --force");
    }
    starter::Proposal model;
    try {
      model = propose(read(options, paths));
    } catch (const InputError& error) {
      throw InputError(with_option(error.what()));
    }
    const starter::FileNames names = name_files(options.data.paths, output);
    const std::string text = write_problem(model, names);
    parse_problem(text, output);  // the user's own options may break a rule of problem files
    write_text_file(output, text);
    warnings = model.data.roles.guesses;
    warnings.insert(warnings.end(), model.cautions.begin(), model.cautions.end());
    summary = summarise(model, output, names.result);
  });
  for (const std::string& line : from_root(warnings, comm)) reporter.warn(line);
  for (const std::string& line : from_root(summary, comm)) reporter.info(line);
}

}  // namespace featureflow
