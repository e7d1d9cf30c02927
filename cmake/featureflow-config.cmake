# find_package(featureflow) gives the targets featureflow::featureflow and featureflow::program.
include(CMakeFindDependencyMacro)
find_dependency(MPI COMPONENTS CXX)
include(${CMAKE_CURRENT_LIST_DIR}/featureflow-targets.cmake)
