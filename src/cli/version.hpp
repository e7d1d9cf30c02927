#pragma once

#include <string>

namespace featureflow {

/// The program's version, and those of the libraries that this process has loaded.
std::string version_report();

}  // namespace featureflow
