add_library(mr_api INTERFACE)
set_target_properties(mr_api PROPERTIES EXPORT_NAME api)
target_compile_features(mr_api INTERFACE cxx_std_20)
target_include_directories(mr_api INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(mr_api INTERFACE MPI::MPI_CXX Boost::serialization)

# In a unity build each directory of the target's sources is compiled as one, which parses the
# standard headers and instantiates their templates once. So a file's private names must be unique in
# its directory.
function(mr_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MR_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(GET directory FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# One folder of the library. It sees the headers of only the layers that it USES, each through a
# directory that holds one link, so an include that points the wrong way fails to build. A layer that
# does no work for each record may name a lower level to OPTIMIZE at, which builds sooner.
function(mr_layer name folder)
  cmake_parse_arguments(PARSE_ARGV 2 layer "" OPTIMIZE "USES;LIBRARIES")
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${view}/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  list(TRANSFORM layer_USES PREPEND mr_)

  add_library(mr_${name} OBJECT ${sources})
  set_target_properties(mr_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(mr_${name} PRIVATE -fno-semantic-interposition)
  target_compile_definitions(mr_${name} PRIVATE MR_VERSION="${PROJECT_VERSION}")
  target_include_directories(mr_${name} PUBLIC ${view})
  target_link_libraries(mr_${name} PUBLIC mr_api ${layer_USES} ${layer_LIBRARIES})
  if(layer_OPTIMIZE)
    target_compile_options(mr_${name} PRIVATE $<$<CONFIG:Release>:-O${layer_OPTIMIZE}>)
  endif()
  # One file for the layer, so a file's private names must be unique in it.
  set_target_properties(mr_${name} PROPERTIES UNITY_BUILD ${MR_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  set_property(GLOBAL APPEND PROPERTY mr_layers mr_${name})
endfunction()

# Shared, so that a user's program needs none of the engine's own dependencies to build.
function(mr_library)
  get_property(layers GLOBAL PROPERTY mr_layers)
  add_library(mr SHARED)
  add_library(mr::mr ALIAS mr)
  set_target_properties(mr PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  if(NOT SKBUILD) # a wheel would hold a copy in place of the link
    set_target_properties(mr PROPERTIES VERSION ${PROJECT_VERSION})
  endif()
  target_link_libraries(mr PUBLIC mr_api PRIVATE ${layers})
  target_link_options(mr PRIVATE LINKER:-Bsymbolic-functions LINKER:--as-needed)
endfunction()
