# The launcher links neither MPI nor the library. All but its main() is also for submit and the tests.
file(GLOB launcher_sources CONFIGURE_DEPENDS launcher/*.cpp)
list(FILTER launcher_sources EXCLUDE REGEX "/main.cpp$")
add_library(launcher STATIC ${launcher_sources})
target_include_directories(launcher PUBLIC .)
target_compile_features(launcher PUBLIC cxx_std_20)
target_compile_options(launcher PRIVATE $<$<CONFIG:Release>:-O0>) # it only waits, so build it soon
target_link_libraries(launcher PUBLIC fmt::fmt PRIVATE nlohmann_json::nlohmann_json)
mr_unite(launcher)
add_executable(mrapp-launch launcher/main.cpp)
target_compile_options(mrapp-launch PRIVATE $<$<CONFIG:Release>:-O0>)
target_link_libraries(mrapp-launch PRIVATE launcher)

file(GLOB_RECURSE jobs CONFIGURE_DEPENDS mrapp/*.cpp)
add_library(mrapp_objects OBJECT ${jobs}) # the tests link them again, with faults
target_link_libraries(mrapp_objects PUBLIC mr::mr launcher PkgConfig::re2 PkgConfig::xxhash fmt::fmt ZLIB::ZLIB
                      PkgConfig::highway Boost::headers)
target_include_directories(mrapp_objects PRIVATE mrapp)
target_compile_definitions(mrapp_objects PRIVATE XXH_INLINE_ALL) # most keys are short
mr_unite(mrapp_objects)
if(MR_UNITY) # each job keeps its options at file scope, under names that the others use locally
  target_compile_options(mrapp_objects PRIVATE -Wno-shadow)
endif()
add_executable(mrapp)
target_link_libraries(mrapp PRIVATE mrapp_objects)
add_dependencies(mrapp mrapp-launch)

install(TARGETS mrapp mrapp-launch)
install(DIRECTORY ../slurm/ examples/streaming/ DESTINATION ${CMAKE_INSTALL_DATADIR}/mrapp/slurm
        FILES_MATCHING PATTERN *.sbatch PATTERN *.py)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/mrapp PATTERN __pycache__ EXCLUDE)
set(manual ${PROJECT_BINARY_DIR}/man1)
install(CODE "execute_process(COMMAND [[${PROJECT_SOURCE_DIR}/packaging/make_manual.sh]] [[$<TARGET_FILE:mrapp>]]
              [[${PROJECT_SOURCE_DIR}/packaging/introduction.roff]] [[${manual}]] COMMAND_ERROR_IS_FATAL ANY)")
install(DIRECTORY ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR})
install(FILES ../packaging/completion.bash RENAME mrapp
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example-${name} ${source})
  target_link_libraries(example-${name} PRIVATE mr::mr)
endforeach()
