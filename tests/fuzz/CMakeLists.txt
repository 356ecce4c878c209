# Each NAME_fuzz.c is one libFuzzer program. As a test, it runs briefly from a fixed seed on the inputs in seeds/NAME.
set(WEIR_FUZZ_RUNS 20000 CACHE STRING "Inputs that each fuzz target tries as a test")
file(GLOB targets CONFIGURE_DEPENDS *_fuzz.c)
foreach(source ${targets})
  get_filename_component(program ${source} NAME_WE)
  string(REGEX REPLACE "_fuzz$" "" name ${program})
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE weir_core)
  target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  target_compile_options(${program} PRIVATE -Wno-missing-prototypes) # libFuzzer has no header for its entry point

  file(GLOB seeds CONFIGURE_DEPENDS seeds/${name}/*)
  list(JOIN seeds "," seeds)
  set(runs ${WEIR_FUZZ_RUNS})
  file(STRINGS ${source} uses_kit REGEX "protocol_kit.h")
  if(uses_kit) # its inputs go through a real database
    math(EXPR runs "${runs} / 10")
  endif()
  set(arguments -seed=1 -runs=${runs} -max_total_time=5 -timeout=20 -verbosity=0 -seed_inputs=${seeds})
  add_test(NAME ${program} COMMAND ${program} ${arguments})
endforeach()
