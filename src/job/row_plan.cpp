#include "job/row_plan.hpp"

#include <algorithm>

#include "expression/names.hpp"
#include "featureflow/error.hpp"
#include "job/problem.hpp"

namespace featureflow {
namespace {

/// What `columns` calls a name in the file, if it has it in any letter case.
std::optional<std::string> renaming(const RowSpec& spec, const std::string& name) {
  if (const auto exact = spec.columns.find(name); exact != spec.columns.end()) return exact->second;
  std::optional<std::string> found;
  for (const auto& [key, source] : spec.columns) {
    if (lower_case(key) != lower_case(name)) continue;
    if (found) throw InputError("`columns` has several keys that match " + quote(name));
    found = source;
  }
  return found;
}

[[noreturn]] void refuse_without_data(const std::string& name, const Domain& domain,
                                      const Grids& grids) {
  std::vector<std::string> known = grids.names();
  for (const Axis& axis : domain.axes()) known.push_back(axis.name);
  throw InputError(quote(name) + " is not an axis or a grid, and there is no `data` to hold it; " +
                   suggest(name, known));
}

}  // namespace

RowPlan::Name& RowPlan::add(const std::string& name) {
  const auto found = std::ranges::find(names, name, &Name::name);
  return found != names.end() ? *found : names.emplace_back(Name{name});
}

void RowPlan::collect(const RowSpec& spec, const RowRequest& request) {
  const auto want = [&](const std::string& name, bool required, bool label) -> Name& {
    Name& entry = add(name);
    entry.required = entry.required || required;
    entry.label = entry.label && label;
    entry.optional = false;
    return entry;
  };
  for (const std::string& name : request.columns) want(name, true, false).stored = true;
  for (const std::string& name : request.nullable) want(name, false, false).stored = true;
  for (const std::string& name : request.labels) want(name, true, true).stored = true;
  for (const std::string& name : request.optional) {
    add(name).stored = true;
    add(name).label = false;
  }
  taken = request.reserved;
  if (!spec.filter) return;
  for (const std::string& name : spec.filter->names()) {
    want(name, !spec.filter->tests_validity_of(name), false).filters = true;
  }
}

RowPlan::RowPlan(const RowSpec& spec, const RowRequest& request, const Domain& domain,
                 const Grids& grids) {
  using Role = WantedColumn::Role;
  collect(spec, request);
  options = {{}, {}, spec.names, spec.time_units, spec.decimal, spec.date_order};
  for (const auto& [key, source] : spec.columns) renamed_.push_back(source);
  if (!request.matrix.empty()) {
    if (spec.data.empty()) refuse_without_data(request.matrix, domain, grids);
    options.matrix = renaming(spec, request.matrix).value_or(request.matrix);
  }
  for (std::size_t a = 0; request.points && a < domain.dimensions(); ++a) {
    const std::string& name = domain.axes()[a].name;
    options.columns.push_back({name, renaming(spec, name).value_or(name), Role::coordinate});
  }
  if (spec.data.empty()) {
    std::erase_if(names, [&](const Name& entry) {
      return entry.optional && !domain.find_axis(entry.name) && !grids.has(entry.name);
    });
  }
  for (Name& entry : names) {
    const std::optional<std::string> source = renaming(spec, entry.name);
    if (const auto axis = domain.find_axis(entry.name); axis && request.points) {
      entry.source = Source::axis;
      entry.index = *axis;
    } else if (grids.has(entry.name) && !source) {
      if (!request.points)
        throw InputError("boxes have no point at which to read " + quote(entry.name));
      entry.source = Source::grid;
      taken.push_back(entry.name);
    } else {
      if (spec.data.empty()) refuse_without_data(entry.name, domain, grids);
      const bool numbers_files = entry.name == "file" && !source;
      entry.source = numbers_files ? Source::data_or_file_number : Source::data;
      entry.index = options.columns.size();
      options.columns.push_back(
          {entry.name, source.value_or(entry.name), entry.stored ? Role::value : Role::filter,
           (entry.optional && (!source || request.preset)) || numbers_files, entry.label});
    }
  }
}

void RowPlan::check(const std::string& path, const RowReader& reader) const {
  const std::vector<const Heading*> headings = reader.headings();
  std::vector<const Heading*> doubtful;
  for (const Heading* heading : headings) {
    if (std::ranges::count(taken, heading->name) > 0) doubtful.push_back(heading);
  }
  for (const WantedColumn& wanted : options.columns) {  // `F` finding a column `f`
    const std::string lower = lower_case(wanted.source);
    if (lower != "f" && lower != "pi") continue;
    for (const std::size_t i : best_matches(headings, wanted.source)) {
      if (headings[i]->name == lower) doubtful.push_back(headings[i]);
    }
  }
  for (const Heading* heading : doubtful) {
    const auto renames = [&](const std::string& source) {
      return match(*heading, source) != Match::none;
    };
    if (std::ranges::any_of(renamed_, renames)) continue;
    const std::string& name = heading->name;
    throw InputError(path + " has a column " + quote(name) + ", which is also the name of " +
                     (name == "f"    ? "the field"
                      : name == "pi" ? "a constant"
                                     : "a grid") +
                     "; rename it in `columns`, as in measured = \"" + heading->path + '"');
  }
}

}  // namespace featureflow
