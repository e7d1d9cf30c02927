#include "condition/probes.hpp"

#include <algorithm>

#include "expression/names.hpp"
#include "featureflow/error.hpp"
#include "prior/spectrum.hpp"

namespace featureflow {
namespace {

/// What `d(f, ...)` calls each axis.
std::vector<std::string> directions(const Domain& domain) {
  std::vector<std::string> names;
  for (const Axis& axis : domain.axes()) {
    names.push_back(axis.name);
    if (domain.geographic() && axis.name == "lon") names.back() = "east";
    if (domain.geographic() && axis.name == "lat") names.back() = "north";
  }
  return names;
}

Probe probe_of(const FieldTerm& term, const Domain& domain) {
  const std::vector<std::string> names = directions(domain);
  Probe probe{.laplacian = term.laplacian};
  if (term.laplacian && names == std::vector<std::string>{"time"}) {
    throw InputError("lap(f) leaves time out, and there is no other axis; write d(f, time, time)");
  }
  int on_sphere = 0;
  for (const std::string& name : term.along) {
    if (domain.geographic() && (name == "lon" || name == "lat")) {
      throw InputError(term.name() + " is refused on a geographic domain, where derivatives are " +
                       "per km: write d(f, east) or d(f, north)");
    }
    auto found = std::ranges::find(names, name);
    if (found == names.end()) found = std::ranges::find(names, lower_case(name), lower_case);
    if (found == names.end()) {
      throw InputError("there is no direction " + quote(name) + "; " + suggest(name, names));
    }
    ++probe.order.at(static_cast<std::size_t>(found - names.begin()));
    if (domain.geographic() && (*found == "east" || *found == "north") && ++on_sphere > 2) {
      throw InputError("derivatives east and north go up to order 2");
    }
  }
  return probe;
}

}  // namespace

std::vector<Probe> probes_of(const Expression& expression, const Domain& domain, Kernel kernel) {
  std::vector<Probe> probes;
  try {
    for (const FieldTerm& term : expression.field_terms()) {
      probes.push_back(probe_of(term, domain));
      require_differentiable(kernel, probes.back());
    }
  } catch (const InputError& error) {
    expression.fail(error.what());
  }
  return probes;
}

}  // namespace featureflow
