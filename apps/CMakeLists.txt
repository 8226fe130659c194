pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

file(GLOB_RECURSE jobs CONFIGURE_DEPENDS mrapp/*.cpp)
add_library(mrapp_objects OBJECT ${jobs}) # the tests link them again, with faults
target_link_libraries(mrapp_objects PUBLIC mr::mr PkgConfig::re2 PkgConfig::xxhash fmt::fmt ZLIB::ZLIB)
target_include_directories(mrapp_objects PRIVATE mrapp)
mr_unite(mrapp_objects)
if(MR_UNITY) # each job keeps its options at file scope, under names that the others use locally
  target_compile_options(mrapp_objects PRIVATE -Wno-shadow)
endif()
add_executable(mrapp)
target_link_libraries(mrapp PRIVATE mrapp_objects)
set(launcher ${PROJECT_SOURCE_DIR}/slurm/mrapp-launch)
get_target_property(programs mrapp RUNTIME_OUTPUT_DIRECTORY)
if(NOT programs)
  set(programs ${CMAKE_CURRENT_BINARY_DIR})
endif()
configure_file(${launcher} ${programs}/mrapp-launch COPYONLY)

install(TARGETS mrapp)
install(PROGRAMS ${launcher} TYPE BIN)
install(DIRECTORY ../slurm/ examples/streaming/ DESTINATION ${CMAKE_INSTALL_DATADIR}/mrapp/slurm
        FILES_MATCHING PATTERN *.sbatch PATTERN *.py)
install(FILES ../packaging/mrapp.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ../packaging/completion.bash RENAME mrapp
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example-${name} ${source})
  target_link_libraries(example-${name} PRIVATE mr::mr)
endforeach()
