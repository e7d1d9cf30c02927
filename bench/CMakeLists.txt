# cmake --build build --target bench_kernels && build/bench/bench_kernels
add_executable(bench_kernels EXCLUDE_FROM_ALL kernels.cpp)
target_link_libraries(bench_kernels PRIVATE featureflow featureflow_internal)
