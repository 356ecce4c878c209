# Each NAME_test.c is one cmocka program.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
file(GLOB tests CONFIGURE_DEPENDS *_test.c)
foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE weir_core PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# Libraries of user functions. user_function_test loads the first; the second is built so that it is linted.
add_library(test_functions MODULE ../libraries/functions.c)
add_library(example_functions MODULE ${PROJECT_SOURCE_DIR}/examples/user-functions/cards.c)
target_include_directories(test_functions PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(example_functions PRIVATE ${PROJECT_SOURCE_DIR}/include)
add_dependencies(user_function_test test_functions)
target_compile_definitions(user_function_test PRIVATE TEST_LIBRARY="$<TARGET_FILE:test_functions>")

# The Python tests build these themselves. They are here so that they are linted.
add_library(faults MODULE EXCLUDE_FROM_ALL ../libraries/faults.c)
add_library(gate MODULE EXCLUDE_FROM_ALL ../libraries/gate.c)
target_include_directories(gate PRIVATE ${PROJECT_SOURCE_DIR}/include)

# It holds weir's zones against ICU's own calendars, which weir itself loads only when it needs them.
pkg_check_modules(CALENDARS REQUIRED IMPORTED_TARGET icu-i18n)
target_link_libraries(time_test PRIVATE PkgConfig::CALENDARS)
