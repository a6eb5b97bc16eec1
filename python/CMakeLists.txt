file(GLOB sources CONFIGURE_DEPENDS binding/*.cc)
pybind11_add_module(_core NO_EXTRAS ${sources})
target_link_libraries(_core PRIVATE infiniops)
# So that building the module builds all that the wheel carries.
add_dependencies(_core infiniop)
target_compile_definitions(_core PRIVATE INFINI_VERSION="${PROJECT_VERSION}")
target_precompile_headers(_core PRIVATE
  <pybind11/pybind11.h> <pybind11/numpy.h>)
# Inlining all of pybind11 doubles the build time, and no hot path is in it.
target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-O2>)
set_target_properties(_core PROPERTIES
  INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")

# The install prefix of a wheel is its `infini` folder.
install(TARGETS _core DESTINATION .)
install(FILES
  ${INFINI_GENERATED}/python/_operators.py
  ${INFINI_GENERATED}/python/_operators.pyi
  DESTINATION .)
