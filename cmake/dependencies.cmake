# Finds every library, and gathers them in featureflow_internal: what code that sees src/ links to.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS C CXX)
find_package(PkgConfig REQUIRED)

set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 REQUIRED COMPONENTS C HL)
if(NOT HDF5_IS_PARALLEL)
  message(FATAL_ERROR "HDF5 is not a parallel build; set HDF5_ROOT to one that is")
endif()

pkg_check_modules(SLEPC REQUIRED IMPORTED_TARGET slepc PETSc)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET libhwy)
find_package(fmt REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PNG REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_library(LAPACKE_LIBRARY NAMES lapacke openblas REQUIRED)
find_path(UDUNITS_INCLUDE_DIR udunits2.h PATH_SUFFIXES udunits2 REQUIRED)
find_library(UDUNITS_LIBRARY udunits2 REQUIRED)

# Debian keeps the netCDF that shares our HDF5 apart from the serial one.
find_path(NETCDF_INCLUDE_DIR netcdf.h REQUIRED
          HINTS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/netcdf/mpi/include)
find_library(NETCDF_LIBRARY NAMES netcdf_mpi netcdf REQUIRED)

add_library(featureflow_internal INTERFACE)
target_include_directories(featureflow_internal INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(featureflow_internal SYSTEM INTERFACE
                           ${RANDOM123_INCLUDE_DIR} ${UDUNITS_INCLUDE_DIR} ${NETCDF_INCLUDE_DIR})
target_compile_definitions(featureflow_internal INTERFACE FEATUREFLOW_VERSION="${PROJECT_VERSION}")
target_link_libraries(featureflow_internal INTERFACE
  PkgConfig::OPENBLAS ${LAPACKE_LIBRARY} PkgConfig::SLEPC PkgConfig::HIGHWAY hdf5::hdf5 hdf5::hdf5_hl
  ${NETCDF_LIBRARY} ${UDUNITS_LIBRARY} PNG::PNG fmt::fmt tomlplusplus::tomlplusplus)
