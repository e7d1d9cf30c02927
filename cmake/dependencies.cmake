# Finds every library, and gathers them in featureflow_internal: what code that sees src/ links to.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS C CXX)
find_package(PkgConfig REQUIRED)

set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 REQUIRED COMPONENTS C HL)
# These lack H5Pset_file_locking.
if(HDF5_VERSION AND (HDF5_VERSION VERSION_LESS 1.10.7 OR HDF5_VERSION VERSION_EQUAL 1.12.0))
  message(FATAL_ERROR "HDF5 is version '${HDF5_VERSION}', and 1.10.7 or later is needed, but not "
                      "1.12.0; set HDF5_ROOT to a newer one")
endif()
if(NOT HDF5_IS_PARALLEL)
  message(FATAL_ERROR "HDF5 is not a parallel build; set HDF5_ROOT to one that is")
endif()

# A site's own builds, named as PETSc names them, in the environment or with -D. They are searched
# by pkg-config, which looks under each prefix.
foreach(name PETSC_ARCH PETSC_DIR SLEPC_DIR)
  set(${name} "$ENV{${name}}" CACHE STRING "Locates a site's own PETSc and SLEPc")
endforeach()
block()
  foreach(name PETSC_DIR SLEPC_DIR)
    if(NOT ${name})
      continue()
    elseif(PETSC_ARCH AND IS_DIRECTORY "${${name}}/${PETSC_ARCH}/lib/pkgconfig")
      list(PREPEND CMAKE_PREFIX_PATH "${${name}}/${PETSC_ARCH}")
    elseif(IS_DIRECTORY "${${name}}/lib/pkgconfig")
      list(PREPEND CMAKE_PREFIX_PATH "${${name}}")
    else()
      message(FATAL_ERROR "${name} is ${${name}}, which has no lib/pkgconfig; is PETSC_ARCH right?")
    endif()
  endforeach()
  pkg_check_modules(SLEPC REQUIRED IMPORTED_TARGET slepc>=3.18 PETSc>=3.18)
endblock()

pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET libhwy)
# Only Boost's headers are used, and conda-forge's package of those has no CMake files.
find_path(BOOST_INCLUDE_DIR boost/version.hpp HINTS ENV BOOST_ROOT PATH_SUFFIXES include REQUIRED)
find_package(fmt REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_library(LAPACKE_LIBRARY NAMES lapacke openblas NAMES_PER_DIR REQUIRED)
find_path(UDUNITS_INCLUDE_DIR udunits2.h PATH_SUFFIXES udunits2 REQUIRED)
find_library(UDUNITS_LIBRARY udunits2 REQUIRED)

# PETSc's own interface to these two takes no ordering from the geometry, and gives no selected inverse.
find_path(MUMPS_INCLUDE_DIR dmumps_c.h HINTS ${SLEPC_INCLUDE_DIRS} REQUIRED)
find_library(MUMPS_LIBRARY dmumps HINTS ${SLEPC_LIBRARY_DIRS} REQUIRED)
find_path(CHOLMOD_INCLUDE_DIR cholmod.h HINTS ${SLEPC_INCLUDE_DIRS} PATH_SUFFIXES suitesparse REQUIRED)
find_library(CHOLMOD_LIBRARY cholmod HINTS ${SLEPC_LIBRARY_DIRS} REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)

# Debian keeps the netCDF that shares our HDF5 apart from the serial one.
find_library(NETCDF_LIBRARY NAMES netcdf_mpi netcdf NAMES_PER_DIR REQUIRED)
cmake_path(GET NETCDF_LIBRARY PARENT_PATH netcdf_directory)
find_path(NETCDF_INCLUDE_DIR netcdf.h REQUIRED
          HINTS ${netcdf_directory}/netcdf/mpi/include ${netcdf_directory}/../include)

add_library(featureflow_internal INTERFACE)
target_include_directories(featureflow_internal INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(featureflow_internal SYSTEM INTERFACE
                           ${UDUNITS_INCLUDE_DIR} ${NETCDF_INCLUDE_DIR} ${MUMPS_INCLUDE_DIR} ${CHOLMOD_INCLUDE_DIR}
                           ${BOOST_INCLUDE_DIR})
target_compile_definitions(featureflow_internal INTERFACE FEATUREFLOW_VERSION="${PROJECT_VERSION}")
target_link_libraries(featureflow_internal INTERFACE
  PkgConfig::OPENBLAS ${LAPACKE_LIBRARY} PkgConfig::SLEPC PkgConfig::HIGHWAY hdf5::hdf5 hdf5::hdf5_hl
  ${NETCDF_LIBRARY} ${UDUNITS_LIBRARY} PNG::PNG ZLIB::ZLIB fmt::fmt tomlplusplus::tomlplusplus
  ${MUMPS_LIBRARY} ${CHOLMOD_LIBRARY} OpenMP::OpenMP_C)
if(fmt_VERSION VERSION_GREATER_EQUAL 11)  # whose fmt/core.h has fmt::format only on request
  target_compile_definitions(featureflow_internal INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()
