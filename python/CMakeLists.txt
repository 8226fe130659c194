find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 REQUIRED CONFIG)

file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
pybind11_add_module(python_core MODULE NO_EXTRAS ${sources})
mr_unite(python_core)
target_link_libraries(python_core PRIVATE mr::mr fmt::fmt)
target_compile_definitions(python_core PRIVATE MR_VERSION="${PROJECT_VERSION}")
target_compile_options(python_core PRIVATE $<$<CONFIG:Release>:-O2> -fno-plt)

# A RUNPATH would hide the interpreter's own RPATH. conda's Python would then get the system's older libstdc++
# and libcurl through this module, and could no longer import its pyarrow.
target_link_options(python_core PRIVATE LINKER:--disable-new-dtags)
target_link_options(mr PRIVATE LINKER:--disable-new-dtags)

# The build tree has the package as it is installed, with links for its files.
set(package ${PROJECT_BINARY_DIR}/python/mrapp)
set_target_properties(python_core PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                                             INSTALL_RPATH "$ORIGIN/lib")
add_dependencies(python_core mrapp)
file(GLOB files CONFIGURE_DEPENDS mrapp/*.py mrapp/*.pyi mrapp/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(file ${files} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

# All that a wheel holds. It can have no links, so the library has only the name that is looked for.
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS python_core DESTINATION mrapp ${in_wheel})
install(FILES ${files} DESTINATION mrapp ${in_wheel})
install(TARGETS mrapp mrapp-launch DESTINATION mrapp/bin ${in_wheel})
install(TARGETS mr LIBRARY DESTINATION mrapp/lib ${in_wheel} NAMELINK_SKIP)
