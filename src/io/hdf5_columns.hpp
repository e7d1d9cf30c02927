#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/netcdf_file.hpp"

// What netCDF does not show of a plain HDF5 file: h5py's booleans, and tables kept as compounds.
namespace featureflow {

/// Adds each enumeration, and each numeric member of a compound as "dataset/member".
void add_hdf5_columns(const std::string& path, std::vector<FileVariable>& variables);

void read_hdf5_column(const std::string& path, const FileVariable& variable,
                      std::span<const std::size_t> start, std::span<const std::size_t> count,
                      std::span<double> out);

}  // namespace featureflow
