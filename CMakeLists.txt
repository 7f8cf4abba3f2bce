cmake_minimum_required(VERSION 3.22)
project(tlens VERSION 0.1.0 LANGUAGES C)

option(TLENS_WERROR "Treat warnings as errors" OFF)
option(TLENS_TESTS "Build the tests and benchmarks" OFF)
option(TLENS_LTO "Optimize across files, which makes each link slow" ON)
option(TLENS_FUZZ "Build for libFuzzer, with clang, and nothing but its targets" OFF)
set(TLENS_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
# Assertions stay on: a daemon that stops loses nothing, and one that runs on might.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the layout of an installation, so the programs find each other the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE TL_RELEASE="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
  -Wformat=2 -Wno-format-nonliteral -Wvla
  -fstack-protector-strong -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
  $<$<BOOL:${TLENS_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed LINKER:-z,relro,-z,now)
if(TLENS_SANITIZE)
  set(CMAKE_C_FLAGS_RELWITHDEBINFO "-Og -g1") # Instrumented code is slow to optimize.
endif()
if(TLENS_FUZZ)
  set(TLENS_SANITIZE address,undefined)
  set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O1")
  set(CMAKE_C_FLAGS_DEBUG "-O0")
  add_compile_options(-gline-tables-only -fsanitize=fuzzer-no-link)
endif()
if(TLENS_SANITIZE)
  add_compile_options(-fsanitize=${TLENS_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TLENS_SANITIZE})
elseif(TLENS_LTO)
  # A launch passes through a dozen small functions in several files.
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()
if(TLENS_FUZZ)
  # Unlike gcc's, clang's check takes NULL + 0 for a fault, and so every loop over an empty array.
  add_compile_options(-fno-sanitize=pointer-overflow)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(package cjose expat jansson libcrypto libcurl libprotobuf-c libssl libuv libxxhash libzip
        libzstd rdkafka rocksdb sqlite3 zlib)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()
include(cmake/carquet.cmake)
include(cmake/folder.cmake)
include(cmake/grpc.cmake)
include(cmake/llhttp.cmake)
include(cmake/protobuf.cmake)

# scripts/check_layout.py says which folder may use which.
foreach(folder base proto model net trace import analysis storage)
  add_subdirectory(${folder})
endforeach()
if(TLENS_FUZZ)
  add_subdirectory(agent EXCLUDE_FROM_ALL)
  add_subdirectory(collector EXCLUDE_FROM_ALL)
  add_subdirectory(tests/fuzz)
  return()
endif()
foreach(folder capture agent collector cli deploy)
  add_subdirectory(${folder})
endforeach()

if(TLENS_TESTS)
  enable_testing()
  # An optimized build makes unit tests and benchmarks only when they are asked for.
  if(NOT TLENS_SANITIZE)
    set(on_request EXCLUDE_FROM_ALL)
  endif()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

install(DIRECTORY proto/grpc proto/tlens DESTINATION share/tlens/proto)
install(PROGRAMS scripts/gate.sh DESTINATION share/tlens)
install(FILES README.md LICENSE DESTINATION share/doc/tlens)
install(DIRECTORY docs DESTINATION share/doc/tlens)
