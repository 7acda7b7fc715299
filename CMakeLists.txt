cmake_minimum_required(VERSION 3.22)
project(trainsitter LANGUAGES CXX)

option(TRAINSITTER_TESTS "Build the tests" OFF)
option(TRAINSITTER_FUZZ "Build the fuzz targets (needs Clang)" OFF)
option(TRAINSITTER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# GCC 12 raises these inside the standard library, on correct code.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-stringop-overflow;-Wno-stringop-overread;-Wno-array-bounds;-Wno-free-nonheap-object;-Wno-maybe-uninitialized>")
add_link_options(-Wl,--as-needed)
if(TRAINSITTER_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
if(TRAINSITTER_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# Some packages set this themselves, so that with an old glibc the second build would have new flags and start afresh.
set(THREADS_PREFER_PTHREAD_FLAG ON)
include(cmake/CompilerCache.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)
include(cmake/Embed.cmake)

add_subdirectory(src)
add_executable(diverging-model examples/diverging_model.cpp)
if(TRAINSITTER_TESTS OR TRAINSITTER_FUZZ)
  add_subdirectory(tests)
endif()

include(cmake/Install.cmake)
