cmake_minimum_required(VERSION 3.25)
project(featureflow VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Gaussian-process fields conditioned on almost anything")

option(FEATUREFLOW_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(FEATUREFLOW_WERROR "Treat compiler warnings as errors" OFF)
option(FEATUREFLOW_INSTALL "Add the rules to install and package" ${PROJECT_IS_TOP_LEVEL})
set(FEATUREFLOW_PYTHON_PACKAGE ${PROJECT_IS_TOP_LEVEL} CACHE STRING
    "Build the Python package: ON if pybind11 is there, OFF, or REQUIRED")
set(FEATUREFLOW_SANITIZERS "" CACHE STRING "What -fsanitize= is given, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-math-errno
                    $<$<BOOL:${FEATUREFLOW_WERROR}>:-Werror>)
if(FEATUREFLOW_SANITIZERS)
  add_compile_options(-fsanitize=${FEATUREFLOW_SANITIZERS} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FEATUREFLOW_SANITIZERS})
  # These kernels' tiles would otherwise stay in memory, and be checked at every step.
  set_source_files_properties(src/numerics/triangular.cpp src/numerics/indexed_product.cpp
                              PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize-address-use-after-scope")
endif()

include(cmake/dependencies.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/cli/[^/]*$")
add_library(featureflow SHARED ${library_sources})
add_library(featureflow::featureflow ALIAS featureflow)
target_compile_features(featureflow PUBLIC cxx_std_20)
target_compile_options(featureflow PRIVATE -fno-semantic-interposition)
target_include_directories(featureflow PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Parsing these anew for each file would take 40% of the build.
target_precompile_headers(featureflow PRIVATE <algorithm> <array> <bit> <charconv> <chrono> <cmath>
  <functional> <map> <memory> <numbers> <numeric> <optional> <set> <span> <stdexcept> <string>
  <variant> <vector> <fmt/core.h>)
target_link_libraries(featureflow PUBLIC MPI::MPI_CXX PRIVATE featureflow_internal)

include(cmake/plot.cmake)

file(GLOB program_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(featureflow_program ${program_sources})
set_target_properties(featureflow_program PROPERTIES OUTPUT_NAME featureflow)
target_link_libraries(featureflow_program PRIVATE featureflow featureflow_internal CLI11::CLI11)
add_executable(featureflow::program ALIAS featureflow_program)
# Arguments are parsed once, and CLI11 is slow to optimise.
target_compile_options(featureflow_program PRIVATE $<$<CONFIG:Release>:-O1>)

if(FEATUREFLOW_INSTALL)
  include(cmake/install.cmake)
endif()

if(FEATUREFLOW_PYTHON_PACKAGE AND NOT FEATUREFLOW_SANITIZERS)
  add_subdirectory(python)
endif()

if(FEATUREFLOW_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
