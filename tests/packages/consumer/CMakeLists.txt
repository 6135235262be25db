# A project that uses the library: fetched, if it is given EMBCACHE_URL, and otherwise installed.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(EMBCACHE_URL)
  include(FetchContent)
  FetchContent_Declare(embcache GIT_REPOSITORY "${EMBCACHE_URL}" GIT_TAG main ${FETCH_OPTIONS})
  FetchContent_MakeAvailable(embcache)
else()
  find_package(embcache 0.1 REQUIRED)
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE embcache::embcache)
