cmake_minimum_required(VERSION 3.20)
project(weir VERSION 0.1.0 LANGUAGES C)

set(WEIR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
option(WEIR_TESTS "Build the unit tests" OFF)
option(WEIR_LTO "Optimise across files, which makes linking slow" ON)
option(WEIR_FUZZ "Build the fuzz targets; needs clang" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O3 -g") # without NDEBUG: assertions stay on
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
add_compile_definitions(_GNU_SOURCE WEIR_VERSION="${PROJECT_VERSION}")
# Results must be the same bits on every machine, so a multiply and an add are never fused.
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    -Werror=implicit-function-declaration -Wno-missing-field-initializers -ffp-contract=off)
add_link_options(-Wl,--as-needed)
if(WEIR_SANITIZE)
  add_compile_options(-fsanitize=${WEIR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=${WEIR_SANITIZE})
endif()
if(WEIR_FUZZ)
  set(WEIR_FUZZ_LEVEL 0 CACHE STRING "The -O of a fuzzing build: 0 is soon built, and 1 is better for a long run")
  add_compile_options(-fsanitize=fuzzer-no-link -O${WEIR_FUZZ_LEVEL})
  add_link_options(-fsanitize=fuzzer-no-link)
endif()

if(WEIR_LTO AND NOT WEIR_SANITIZE AND NOT WEIR_TESTS)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON) # an operator's work for each row crosses several small files
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET icu-uc libcrypto libisal liblz4 libpcre2-8 libssl libuv
                  libxxhash libzstd snappy zlib)
pkg_check_modules(LIBPQ REQUIRED libpq>=14) # only its header: the library is loaded when it is first used
pkg_check_modules(LIBCURL REQUIRED libcurl>=7.87) # likewise
pkg_check_modules(LIBRDKAFKA REQUIRED rdkafka>=2.0) # likewise

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cli/")
# What runs once for a statement, and not for each row, is optimised for size.
file(GLOB_RECURSE cold_sources src/auth/*.c src/cli/*.c src/engine/catalog/*.c src/engine/trace/*.c src/plan/*.c
     src/protocol/postgres/catalog/*.c src/sql/*.c)
if(NOT WEIR_SANITIZE)
  set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS -Os)
endif()
file(GLOB libpq_users CONFIGURE_DEPENDS src/cli/sql/*.c src/connector/postgres/*.c)
set_source_files_properties(${libpq_users} PROPERTIES INCLUDE_DIRECTORIES "${LIBPQ_INCLUDE_DIRS}")
add_library(weir_core STATIC ${sources})
target_include_directories(weir_core PUBLIC src include)
target_include_directories(weir_core SYSTEM PRIVATE ${LIBCURL_INCLUDE_DIRS})
target_link_libraries(weir_core PUBLIC PkgConfig::LIBRARIES Threads::Threads ${CMAKE_DL_LIBS} http_parser qpid-proton m)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(weir ${cli_sources})
# All of it, so that two functions of one name are an error.
target_link_libraries(weir PRIVATE -Wl,--whole-archive weir_core -Wl,--no-whole-archive)

file(GLOB bench_programs CONFIGURE_DEPENDS bench/*.c)
foreach(source ${bench_programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE weir_core)
endforeach()
target_link_libraries(kafka_load PRIVATE rdkafka)
target_sources(messaging_load PRIVATE bench/messaging_load/amqp.c bench/messaging_load/mqtt.c)

enable_testing()
if(WEIR_TESTS)
  add_subdirectory(tests/unit)
endif()
if(WEIR_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
