cmake_minimum_required(VERSION 3.20)
project(mr VERSION 0.1.0 DESCRIPTION "MapReduce for supercomputers" LANGUAGES C CXX)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(MR_BUILD_APPS "Build mrapp and the examples" ${top_level})
option(MR_BUILD_TESTS "Build the tests" OFF)
option(MR_CODECS "Read bzip2, xz, zstd and LZ4, and write zstd; gzip is always there" ON)
option(MR_SERVE "Build mrapp status --serve, with cpp-httplib" ON)
option(MR_UNITY "Compile each directory as one file: a sooner first build, and slower later ones" ON)
option(MR_WERROR "Treat warnings as errors" OFF)
option(MR_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(MR_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(MR_FUZZ "Build the fuzzers, with Clang" OFF)

include(GNUInstallDirs)
if(top_level)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O3) # a parent project that names no build type still gets a fast engine
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-restrict) # GCC bug 105651: false on "text" + std::string
endif()
if(MR_WERROR)
  add_compile_options(-Werror)
endif()
if(MR_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
if(MR_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

mr_layer(base src/base LIBRARIES fmt::fmt PkgConfig::xxhash Threads::Threads)
# These two each configure xxHash in their own way.
set_source_files_properties(src/base/checksum.cpp src/base/running_checksum.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(src/base/running_checksum.cpp PROPERTIES
                            COMPILE_DEFINITIONS MR_XXHASH_DISPATCH=$<BOOL:${MR_XXHASH_DISPATCH}>)
mr_layer(format src/format USES base
         LIBRARIES ZLIB::ZLIB ${codec_libraries} LibArchive::LibArchive simdjson::simdjson)
target_compile_definitions(mr_format PRIVATE MR_CODECS=$<BOOL:${MR_CODECS}>)
mr_layer(sort src/sort USES base LIBRARIES PkgConfig::highway)
mr_layer(schedule src/schedule)
mr_layer(transport src/transport USES base)
mr_layer(job src/job USES base format)
mr_layer(status src/status OPTIMIZE 1 USES base job LIBRARIES nlohmann_json::nlohmann_json ${server_libraries})
target_compile_definitions(mr_status PRIVATE MR_SERVE=$<BOOL:${MR_SERVE}>)
mr_layer(hdf5_io hdf5_io USES base format job LIBRARIES HDF5::HDF5)
mr_layer(store src/store OPTIMIZE 2 USES base transport hdf5_io)
mr_layer(engine src/engine OPTIMIZE 2 USES base format sort schedule transport status hdf5_io store
         LIBRARIES CLI11::CLI11)
# CLI11 is slow to compile, so its users go together.
set_source_files_properties(src/engine/command_line.cpp src/engine/parsing.cpp
                            src/engine/status_command.cpp src/engine/fs/command.cpp
                            PROPERTIES UNITY_GROUP cli)
mr_library(base format sort schedule transport job status hdf5_io store engine)

if(MR_BUILD_APPS)
  add_subdirectory(apps)
endif()
if(MR_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(MR_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
include(cmake/install.cmake)
if(top_level)
  include(cmake/deb.cmake)
endif()
