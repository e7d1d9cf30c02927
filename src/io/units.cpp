#include "io/units.hpp"

#include <udunits2.h>

#include <memory>
#include <stdexcept>

#include "expression/names.hpp"

namespace featureflow {
namespace {

using Unit = std::unique_ptr<ut_unit, decltype(&ut_free)>;

ut_system* unit_system() {
  static const std::unique_ptr<ut_system, decltype(&ut_free_system)> system = [] {
    ut_set_error_message_handler(ut_ignore);
    return std::unique_ptr<ut_system, decltype(&ut_free_system)>(ut_read_xml(nullptr),
                                                                 ut_free_system);
  }();
  if (!system) {
    throw std::runtime_error("the UDUNITS-2 database was not found; set UDUNITS2_XML_PATH");
  }
  return system.get();
}

}  // namespace

std::optional<double> convert_units(double value, const std::string& from, const std::string& to) {
  const Unit source(ut_parse(unit_system(), from.c_str(), UT_ASCII), ut_free);
  const Unit target(ut_parse(unit_system(), to.c_str(), UT_ASCII), ut_free);
  if (!source || !target) return std::nullopt;
  const std::unique_ptr<cv_converter, decltype(&cv_free)> converter(
      ut_get_converter(source.get(), target.get()), cv_free);
  if (!converter) return std::nullopt;
  return cv_convert_double(converter.get(), value);
}

bool counts_backwards(std::string_view units) {
  const std::string word = lower_case(units);
  if (units == "degs") return false;
  for (const std::string_view degrees : {"degrees", "degree", "deg", "\xC2\xB0", "\xC2\xBA"}) {
    if (!word.starts_with(degrees)) continue;
    const std::string way =
        word.substr(std::min(word.find_first_not_of(" _.", degrees.size()), word.size()));
    return way == "w" || way == "west" || way == "s" || way == "south";
  }
  return word == "west" || word == "south";
}

}  // namespace featureflow
