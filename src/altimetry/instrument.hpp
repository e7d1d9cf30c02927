#pragma once

#include <string>

namespace featureflow {

inline constexpr double light_speed = 0.299792458;  ///< m / ns

/// A pulse-limited radar altimeter. The defaults are Jason's.
struct Instrument {
  double gate_ns = 3.125;         ///< the paper's delta t
  double reference_gate = 31;     ///< where the tracker holds the leading edge, counted from 0
  double ptr_ns = 0.513 * 3.125;  ///< the width sigma_p of the point-target response
  double decay_per_ns = 2.03e-3;  ///< of the trailing edge: the paper's alpha
  double looks = 90;              ///< independent pulses in an echo
};

struct NamedInstrument {
  Instrument constants;
  std::size_t gates = 0;  ///< of its echoes
};

/// Throws an InputError that starts with `where` and lists the valid names.
NamedInstrument find_instrument(const std::string& name, const std::string& where);

}  // namespace featureflow
