if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  message(FATAL_ERROR "MR_FUZZ needs Clang, for libFuzzer; give -DCMAKE_CXX_COMPILER=clang++")
endif()
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

add_library(fuzz_harness OBJECT harness.cpp)
target_include_directories(fuzz_harness PUBLIC .. ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src
                                               ${PROJECT_SOURCE_DIR}/apps/mrapp)
target_compile_options(fuzz_harness PUBLIC -O1 -gline-tables-only -UNDEBUG -D_GLIBCXX_ASSERTIONS
                       -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_link_options(fuzz_harness PUBLIC -fsanitize=fuzzer,address,undefined)
target_link_libraries(fuzz_harness PUBLIC mr_api fmt::fmt)

# fuzz-NAME is NAME.cpp and only the SOURCES that it tests, which are named from the project's root.
function(mr_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "" "SOURCES;LIBRARIES")
  list(TRANSFORM fuzzer_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(fuzz-${name} ${name}.cpp ${fuzzer_SOURCES})
  set_target_properties(fuzz-${name} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(fuzz-${name} PRIVATE fuzz_harness ${fuzzer_LIBRARIES})
endfunction()

set(codecs bzip2 compression compressors decompressor gzip inflater xz)
list(TRANSFORM codecs REPLACE .+ src/format/codec/\\0.cpp)
mr_fuzzer(compressed LIBRARIES mr_base ZLIB::ZLIB ${isal_libraries} ${codec_libraries} SOURCES ${codecs})
target_compile_definitions(fuzz-compressed PRIVATE ${codec_definitions})
mr_fuzzer(json LIBRARIES simdjson::simdjson
          SOURCES src/base/text.cpp src/format/read/json.cpp src/format/read/python_json.cpp)
mr_fuzzer(csv LIBRARIES mr::mr SOURCES src/format/csv/file_start.cpp src/format/csv/row_parser.cpp)
mr_fuzzer(sequences SOURCES src/base/scan.cpp src/format/read/sequences.cpp)
mr_fuzzer(record_files LIBRARIES PkgConfig::xxhash
          SOURCES src/base/checksum.cpp src/base/running_checksum.cpp src/format/record_blocks.cpp
                  src/format/record_text.cpp)
mr_fuzzer(sort_keys LIBRARIES PkgConfig::re2
          SOURCES apps/mrapp/sort_order.cpp apps/mrapp/stream/key_fields.cpp)
mr_fuzzer(patterns LIBRARIES PkgConfig::re2
          SOURCES apps/mrapp/line_matcher.cpp apps/mrapp/posix_pattern.cpp src/base/literal.cpp
                  src/base/scan.cpp)
mr_fuzzer(store_log LIBRARIES mr_base
          SOURCES src/store/master/catalog.cpp src/store/server/chunk_file.cpp src/store/server/disk_watchdog.cpp
                  src/store/master/log.cpp src/store/client/record_frame.cpp src/store/paths.cpp)
mr_fuzzer(table_input LIBRARIES mr_base simdjson::simdjson nlohmann_json::nlohmann_json
          SOURCES src/format/read/json.cpp src/format/read/python_json.cpp src/table/files/log.cpp
                  src/format/write/json_object.cpp
                  src/table/model/cell_json.cpp src/table/model/cells.cpp src/table/model/mutation.cpp
                  src/table/model/schema.cpp)
