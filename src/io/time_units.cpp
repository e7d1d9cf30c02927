#include "io/time_units.hpp"

#include <udunits2.h>

#include <chrono>
#include <cmath>
#include <memory>
#include <optional>

#include "expression/names.hpp"
#include "featureflow/error.hpp"

namespace featureflow {
namespace {

constexpr std::string_view since = " since ";
constexpr double seconds_per_day = 86400;
constexpr double gregorian_reform = -141427;  // 1582-10-15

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

std::optional<double> convert(double value, const std::string& from, const std::string& to) {
  const Unit source(ut_parse(unit_system(), from.c_str(), UT_ASCII), ut_free);
  const Unit target(ut_parse(unit_system(), to.c_str(), UT_ASCII), ut_free);
  if (!source || !target) return std::nullopt;
  const std::unique_ptr<cv_converter, decltype(&cv_free)> converter(
      ut_get_converter(source.get(), target.get()), cv_free);
  if (!converter) return std::nullopt;
  return cv_convert_double(converter.get(), value);
}

/// UDUNITS reads dates before the reform as Julian; this reads the same date as Gregorian.
double as_proleptic(double days) {
  int year = 0, month = 0, day = 0, hour = 0, minute = 0;
  double second = 0, resolution = 0;
  const double whole = std::floor(days);
  ut_decode_time(ut_encode_date(1970, 1, 1) + (whole + 0.5) * seconds_per_day, &year, &month, &day,
                 &hour, &minute, &second, &resolution);
  const std::chrono::sys_days date = std::chrono::year(year) / month / day;
  return static_cast<double>(date.time_since_epoch().count()) + (days - whole);
}

}  // namespace

bool is_time_units(std::string_view units) {
  return lower_case(units).find(since) != std::string::npos;
}

TimeScale parse_time_units(const std::string& units, const std::string& calendar,
                           const std::string& where) {
  const std::string kind = lower_case(calendar);
  if (!kind.empty() && kind != "standard" && kind != "gregorian" && kind != "proleptic_gregorian" &&
      kind != "utc" && kind != "tai") {
    throw InputError(where + ": the dates of calendar " + quote(calendar) +
                     " are not real dates; expected standard, gregorian or proleptic_gregorian");
  }
  const std::size_t split = lower_case(units).find(since);
  std::optional<double> seconds, epoch;
  if (split != std::string::npos) {
    std::string date = units.substr(split + since.size());
    date.erase(date.find_last_not_of(' ') + 1);
    seconds = convert(1, lower_case(units.substr(0, split)), "s");
    epoch = convert(0, "s since " + date, "s since 1970-01-01");
  }
  if (!seconds || !epoch || !(*seconds > 0)) {
    throw InputError(where + ": cannot read the time units " + quote(units) +
                     "; expected the form 'seconds since 2000-01-01 00:00:00'");
  }
  if (*seconds > 27 * seconds_per_day) {
    throw InputError(where + ": the time units " + quote(units) +
                     " are ambiguous, as months and years vary in length; use days");
  }
  TimeScale scale{seconds_per_day / *seconds, *epoch / seconds_per_day};
  if (kind == "proleptic_gregorian" && scale.epoch < gregorian_reform) {
    scale.epoch = as_proleptic(scale.epoch);
  }
  return scale;
}

}  // namespace featureflow
