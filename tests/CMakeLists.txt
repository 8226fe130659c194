find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Tests may see every layer.
add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE . ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support INTERFACE mr::mr fmt::fmt PkgConfig::highway PkgConfig::re2 nlohmann_json::nlohmann_json)

add_library(cluster_simulation STATIC simulation/cluster.cpp simulation/shuffle.cpp)
target_link_libraries(cluster_simulation PUBLIC test_support)
add_executable(simulate simulation/main.cpp)
target_link_libraries(simulate PRIVATE cluster_simulation)

add_library(trouble_hooks OBJECT programs/trouble_hooks.cpp)
target_link_libraries(trouble_hooks PUBLIC test_support)
add_executable(trouble programs/trouble.cpp)
add_executable(troubled-mrapp programs/troubled_mrapp.cpp)
target_link_libraries(troubled-mrapp PRIVATE trouble_hooks mrapp_objects)
set_target_properties(trouble_hooks PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(trouble-library MODULE programs/troubled_mrapp.cpp)
set_target_properties(trouble-library PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(trouble-library PRIVATE trouble_hooks)
add_executable(store-client programs/store_client.cpp)
add_executable(table-writers programs/table_writers.cpp)
target_link_libraries(table-writers PRIVATE trouble_hooks)
add_executable(table-jobs programs/table_jobs.cpp)
target_link_libraries(table-jobs PRIVATE trouble_hooks)
add_executable(store-master bench/store_master.cpp)
add_executable(master-load bench/master_load.cpp)
target_link_libraries(master-load PRIVATE test_support)
add_executable(shapes programs/shapes.cpp)
add_executable(dump-datasets programs/dump_datasets.cpp)
add_executable(bare-mpi programs/bare_mpi.cpp)
target_link_libraries(trouble PRIVATE trouble_hooks)
target_link_libraries(store-client PRIVATE trouble_hooks ZLIB::ZLIB)
target_link_libraries(store-master PRIVATE test_support)
target_link_libraries(shapes PRIVATE mr::mr)
target_link_libraries(dump-datasets PRIVATE mr::mr)
target_link_libraries(bare-mpi PRIVATE MPI::MPI_CXX)

add_library(slow-disk MODULE programs/slow_disk.cpp)
set_target_properties(slow-disk PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_features(slow-disk PRIVATE cxx_std_20)
# It is also preloaded into programs that have no sanitizer, such as mpirun.
target_compile_options(slow-disk PRIVATE -fno-sanitize=all)
target_link_options(slow-disk PRIVATE -fno-sanitize=all)
add_dependencies(store-client slow-disk)

add_library(gauges MODULE bench/gauges.cpp)
set_target_properties(gauges PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(gauges PRIVATE mr_api)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE cluster_simulation launcher GTest::gtest_main rapidcheck PkgConfig::xxhash)
mr_unite(unit-tests)
# GCC bug 80635: false on an empty std::optional.
target_compile_options(unit-tests PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
gtest_discover_tests(unit-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_TYPES PROPERTIES LABELS unit TIMEOUT 300)

file(GLOB mpi_sources CONFIGURE_DEPENDS mpi/*.cpp)
add_executable(mpi-tests ${mpi_sources})
target_link_libraries(mpi-tests PRIVATE test_support GTest::gtest)
mr_unite(mpi-tests)

set(launch_environment
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
foreach(ranks 1 2 3 8)
  add_test(NAME mpi-${ranks}-ranks COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
                                           $<TARGET_FILE:mpi-tests>)
  # MPI libraries leak by design.
  set_tests_properties(mpi-${ranks}-ranks PROPERTIES LABELS mpi TIMEOUT 900
                       ENVIRONMENT "${launch_environment};ASAN_OPTIONS=detect_leaks=0")
endforeach()

find_program(PYTEST NAMES pytest-3 pytest REQUIRED)
set(MR_TEST_PYTHON python3 CACHE STRING "A Python with the libraries that ./dev test installs")
set(sanitized OFF)
if(MR_SANITIZE OR MR_SANITIZE_THREADS)
  set(sanitized ON)
endif()
set(this_build MR_BUILD=${PROJECT_BINARY_DIR} MR_MPIRUN=${MPIEXEC_EXECUTABLE}
               MR_MPICXX=${MPI_CXX_COMPILER} MR_SANITIZED=${sanitized} MR_ASAN=${MR_SANITIZE}
               MR_CODECS=${MR_CODECS})
file(GLOB system_tests CONFIGURE_DEPENDS system/*/test_*.py)
foreach(script ${system_tests})
  get_filename_component(name ${script} NAME_WE)
  string(REPLACE test_ "" name ${name})
  set(pytest ${PYTEST})
  if(name MATCHES ^python_)
    if(NOT MR_PYTHON)
      continue()
    endif()
    set(pytest ${MR_TEST_PYTHON} -m pytest)
  endif()
  add_test(NAME system-${name} COMMAND ${pytest} -q -rfEs -p no:cacheprovider ${script})
  set_tests_properties(system-${name} PROPERTIES LABELS system TIMEOUT 1800 ENVIRONMENT "${this_build}")
  # Again, on nodes that cache names as NFS clients do.
  if(name MATCHES "^(restart|pipeline|store_files|store_jobs|store_crashes|table_crashes|table_jobs)$")
    add_test(NAME cached-${name} COMMAND ${PYTEST} -q -rfEs -p no:cacheprovider ${script})
    set_tests_properties(cached-${name} PROPERTIES LABELS system TIMEOUT 1800
                         ENVIRONMENT "${this_build};MR_NFS=1")
  endif()
endforeach()
# The longest starts first.
set_tests_properties(system-file_faults system-slurm PROPERTIES COST 1000)

# Never built: it gives clang-tidy the flags of the fuzzers, which only an MR_FUZZ build has.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(fuzzers_for_lint OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
set_target_properties(fuzzers_for_lint PROPERTIES UNITY_BUILD OFF)
target_link_libraries(fuzzers_for_lint PRIVATE test_support)

# A peer for the benchmarks. Debian builds it against its own MPI.
find_library(MRMPI MapReduceMPI)
if(MRMPI)
  add_executable(mrmpi-wordcount EXCLUDE_FROM_ALL bench/mrmpi_wordcount.cpp)
  target_link_libraries(mrmpi-wordcount PRIVATE MPI::MPI_CXX ${MRMPI})
endif()

pkg_check_modules(libpq IMPORTED_TARGET libpq)
if(libpq_FOUND)
  add_executable(table-bench EXCLUDE_FROM_ALL bench/table_bench.cpp)
  target_link_libraries(table-bench PRIVATE test_support PkgConfig::libpq)
endif()
