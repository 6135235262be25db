add_library(simt_scheduler OBJECT executor.cpp traffic.cpp)
target_include_directories(simt_scheduler PRIVATE include ../../kernels/include)
target_link_libraries(simt_scheduler PUBLIC Boost::context)
target_compile_options(simt_scheduler PRIVATE -fno-sanitize=all -O2)

# The library, with the host in the place of a GPU. The .cu files are the ones that nvcc compiles.
set_source_files_properties(${EMBCACHE_CUDA_SOURCES} PROPERTIES LANGUAGE CXX)
if(NOT EMBCACHE_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # A call before each load and store, which traffic.cpp answers.
  set(hooks -fsanitize=kernel-address -fno-sanitize-address-use-after-scope --param=asan-stack=0
      --param=asan-globals=0 --param=asan-instrumentation-with-call-threshold=0 -O1)
  set_source_files_properties(${EMBCACHE_CUDA_SOURCES} PROPERTIES COMPILE_OPTIONS "${hooks}")
  set_source_files_properties(traffic.cpp PROPERTIES COMPILE_DEFINITIONS EMBCACHE_SIMT_HOOKS)
endif()
add_library(embcache_simt STATIC
  ${EMBCACHE_CUDA_SOURCES}
  device.cpp
  memory.cpp
  primitives.cpp
  streams.cpp)
target_include_directories(embcache_simt PUBLIC include)
target_link_libraries(embcache_simt PUBLIC embcache_kernels simt_scheduler)
target_compile_options(embcache_simt PUBLIC -fno-strict-aliasing -Wno-unknown-pragmas)

add_library(simt_targets OBJECT targets.cpp)
target_link_libraries(simt_targets PUBLIC test_main)

embcache_test(simt_kernel_tests
  SOURCES executor_test.cpp launch_test.cpp runtime_test.cpp traffic_test.cpp
          ../kernels/capture_test.cpp
  LIBRARIES kernel_suite simt_targets embcache_simt)

# For scripts/kernel-costs.
add_executable(simt_costs costs.cpp)
target_link_libraries(simt_costs PRIVATE embcache_simt nlohmann_json::nlohmann_json)
target_compile_options(simt_costs PRIVATE -O0)

embcache_test(simt_bench_tests
  SOURCES failures_test.cpp regressions_test.cpp tracer.cpp ../../bench/measure/gpu.cpp
          ../../bench/doctor/cuda_survey.cpp
  LIBRARIES bench_suite simt_targets embcache_bench embcache_simt)
if(EMBCACHE_NVTX_INCLUDE_DIR)
  # After the executor's stand-ins for the toolkit's headers.
  set_source_files_properties(../profiling/nvtx_test.cpp PROPERTIES
    COMPILE_OPTIONS "-idirafter${EMBCACHE_NVTX_INCLUDE_DIR}")
  target_sources(simt_bench_tests PRIVATE ../profiling/nvtx_test.cpp)
endif()

if(EMBCACHE_PYTHON)
  embcache_test(simt_python_tests
    SOURCES ../python/executor_test.cpp LIBRARIES embcache_frontend embcache_simt)
endif()
