add_library(embcache_profiling STATIC
  device_tracks.cpp
  kineto_writer.cpp
  missing_kernels.cpp
  recorder.cpp
  scope.cpp)
embcache_unite(embcache_profiling ALONE scope.cpp)
target_link_libraries(embcache_profiling PUBLIC embcache_base)
if(EMBCACHE_NVTX_INCLUDE_DIR)
  set_source_files_properties(scope.cpp PROPERTIES
    COMPILE_DEFINITIONS EMBCACHE_HAS_NVTX
    COMPILE_OPTIONS "-isystem${EMBCACHE_NVTX_INCLUDE_DIR}")
  target_link_libraries(embcache_profiling PRIVATE ${CMAKE_DL_LIBS})
endif()

# open_cupti(), over the CUPTI that is given.
function(embcache_add_cupti name include_dir library)
  set(sources cupti_decoder.cpp cupti_graph_nodes.cpp cupti_occupancy.cpp cupti_tracer.cpp)
  list(TRANSFORM sources PREPEND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/")
  add_library(${name} STATIC ${sources})
  embcache_unite(${name})
  target_include_directories(${name} SYSTEM PUBLIC "${include_dir}" ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(${name} PUBLIC embcache_profiling "${library}" PRIVATE CUDA::cudart_static)
endfunction()

# Real or refusing. Apart from the rest, so that a test can link its own tracer.
if(EMBCACHE_HAS_CUPTI)
  embcache_add_cupti(embcache_cupti "${EMBCACHE_CUPTI_INCLUDE_DIR}" "${EMBCACHE_CUPTI_LIBRARY}")
else()
  add_library(embcache_cupti STATIC no_cupti.cpp)
  target_link_libraries(embcache_cupti PUBLIC embcache_profiling)
endif()
