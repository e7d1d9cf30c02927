# A project outside featureflow that uses it: see scripts/test-install.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(featureflow GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${REVISION})
  FetchContent_MakeAvailable(featureflow)
else()
  find_package(featureflow 0.1 REQUIRED)
endif()

add_executable(consumer ${SOURCE})
target_link_libraries(consumer PRIVATE featureflow::featureflow)
