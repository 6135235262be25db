# Sets EMBCACHE_HAS_CUDA, EMBCACHE_HAS_CUPTI and EMBCACHE_NVTX_INCLUDE_DIR.
set(EMBCACHE_HAS_CUDA OFF)
set(EMBCACHE_HAS_CUPTI OFF)

if(EMBCACHE_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
endif()
if(EMBCACHE_CUDA AND CMAKE_CUDA_COMPILER)
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --version OUTPUT_VARIABLE nvcc_banner)
  string(REGEX MATCH "release ([0-9.]+)" _ "${nvcc_banner}")
  set(nvcc_version "${CMAKE_MATCH_1}")
  if(nvcc_version VERSION_GREATER_EQUAL 12.0)
    set(EMBCACHE_HAS_CUDA ON)
  else()
    message(WARNING "${CMAKE_CUDA_COMPILER} is older than CUDA 12, which C++20 needs")
  endif()
endif()
if(NOT EMBCACHE_HAS_CUDA)
  if(EMBCACHE_REQUIRE_CUDA)
    message(FATAL_ERROR "This needs nvcc 12 or later: put it on PATH, or set CUDA_HOME")
  endif()
  message(STATUS "embcache: building the CPU back end alone")
  return()
endif()

# This machine's GPUs. With none, a build that is not for the tests is for another machine, so it
# covers them all.
function(embcache_default_architectures nvcc_version result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE answer RESULT_VARIABLE failed ERROR_QUIET)
  string(REGEX MATCHALL "([89]|[1-9][0-9])\\.[0-9]" capabilities "${answer}")
  if(failed OR NOT capabilities)
    set(capabilities 9.0)
    if(NOT EMBCACHE_TESTS)
      list(APPEND capabilities 8.0 10.0)
    endif()
  endif()
  # An older nvcc reaches Blackwell through Hopper's PTX.
  if(nvcc_version VERSION_LESS 12.8)
    list(TRANSFORM capabilities REPLACE "^[0-9][0-9]\\.[0-9]$" 9.0)
  endif()
  list(REMOVE_DUPLICATES capabilities)
  list(SORT capabilities COMPARE NATURAL)
  list(JOIN capabilities "-real;" architectures)
  string(REPLACE "." "" architectures "${architectures}")
  set(${result} "${architectures}" PARENT_SCOPE)
endfunction()

if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}")
endif()
# A parent project may have older ones, as nvcc's own default is.
list(FILTER CMAKE_CUDA_ARCHITECTURES EXCLUDE REGEX "^[1-7][0-9](-|$)")
if(NOT CMAKE_CUDA_ARCHITECTURES)
  embcache_default_architectures("${nvcc_version}" CMAKE_CUDA_ARCHITECTURES)
endif()
enable_language(CUDA)
# CMake 3.25.1 does not know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
find_package(CUDAToolkit REQUIRED)

# Spills and arrays in local memory are otherwise silent. For our kernels only: CUB's sort spills a
# word on sm_100.
set(EMBCACHE_KERNEL_OPTIONS -Xptxas=-warn-spills,-warn-lmem-usage)
# No contraction, as on the host: every back end must give the same bits.
list(APPEND EMBCACHE_KERNEL_OPTIONS -fmad=false)
# Packed rows are widened through subnormals, which a parent project's fast math would flush.
list(APPEND EMBCACHE_KERNEL_OPTIONS -ftz=false)
if(EMBCACHE_WERROR)
  list(APPEND EMBCACHE_KERNEL_OPTIONS -Xptxas=-Werror)
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()

find_path(EMBCACHE_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS})

if(EMBCACHE_CUPTI AND PROJECT_IS_TOP_LEVEL)
  set(cupti_roots "${CUDAToolkit_TARGET_DIR}" "${CUDAToolkit_BIN_DIR}/.."
      "${CUDAToolkit_BIN_DIR}/../extras/CUPTI")
  find_path(EMBCACHE_CUPTI_INCLUDE_DIR cupti.h HINTS ${cupti_roots} PATH_SUFFIXES include)
  find_library(EMBCACHE_CUPTI_LIBRARY cupti HINTS ${cupti_roots} PATH_SUFFIXES lib64 lib)
  if(EMBCACHE_CUPTI_INCLUDE_DIR AND EMBCACHE_CUPTI_LIBRARY)
    set(EMBCACHE_HAS_CUPTI ON)
  endif()
endif()
message(STATUS "embcache: CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}, "
               "CUPTI ${EMBCACHE_HAS_CUPTI}")
