#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace featureflow {

enum class FileKind { text, netcdf_classic, hdf5, png };

/// What a file holds, from its first bytes and whatever its name. Throws an InputError if it is not
/// a readable local file of one of these kinds.
FileKind kind_of_file(const std::string& path);

std::uint64_t size_of_file(const std::string& path);

/// The files that paths and globs name: each glob's sorted by name, and none twice.
std::vector<std::string> expand_paths(const std::vector<std::string>& patterns);

}  // namespace featureflow
