#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace featureflow {

/// `value` in other units. Absent if UDUNITS-2 cannot read either, or they measure different
/// things.
std::optional<double> convert_units(double value, const std::string& from, const std::string& to);

/// Whether `units` are degrees counted westward or southward, in any usual spelling.
bool counts_backwards(std::string_view units);

}  // namespace featureflow
