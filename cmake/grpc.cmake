# Defines tlens_grpc, the target that links gRPC. A program with the property STARTS_OFTEN links it
# statically if possible, with C++'s library, as loading their fifty shared libraries takes longer
# than most commands do.
option(TLENS_STATIC_GRPC "Link gRPC into the command, which then starts sooner" ON)

# pkg_check_modules would ask about gRPC twenty times, and each answer takes half a second.
function(ask_about_grpc variable)
  if(NOT DEFINED CACHE{${variable}})
    execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} ${ARGN} grpc OUTPUT_VARIABLE flags
                    COMMAND_ERROR_IS_FATAL ANY)
    separate_arguments(flags UNIX_COMMAND "${flags}")
    set(${variable} "${flags}" CACHE INTERNAL "")
  endif()
endfunction()
ask_about_grpc(GRPC_COMPILE_FLAGS --cflags)
ask_about_grpc(GRPC_LINK_FLAGS --libs)

add_library(tlens_grpc INTERFACE)
list(TRANSFORM GRPC_COMPILE_FLAGS REPLACE "^-I" "-isystem" OUTPUT_VARIABLE compile_flags)
target_compile_options(tlens_grpc INTERFACE ${compile_flags})
add_library(tlens_grpc_shared INTERFACE)
target_link_libraries(tlens_grpc_shared INTERFACE ${GRPC_LINK_FLAGS})

ask_about_grpc(GRPC_STATIC_LINK_FLAGS --static --libs)
set(archives)
set(folders)
foreach(flag IN LISTS GRPC_STATIC_LINK_FLAGS ITEMS -lupb -laddress_sorting -lre2)
  if(flag MATCHES "^-L(.*)")
    list(APPEND folders ${CMAKE_MATCH_1})
  elseif(flag MATCHES "^-l(absl_.*|grpc|gpr|upb|address_sorting|re2)$")
    set(name ${CMAKE_MATCH_1})
    find_library(${name}_ARCHIVE lib${name}.a HINTS ${folders})
    list(APPEND archives ${${name}_ARCHIVE})
  endif()
endforeach()
list(REMOVE_DUPLICATES archives)

if(TLENS_STATIC_GRPC AND NOT archives MATCHES NOTFOUND)
  add_library(tlens_grpc_archives INTERFACE)
  list(JOIN archives "," archives)
  target_link_libraries(tlens_grpc_archives INTERFACE "-Wl,--start-group,${archives},--end-group"
                        cares PkgConfig::libssl PkgConfig::libcrypto PkgConfig::zlib
                        -l:libstdc++.a m)
  target_link_libraries(tlens_grpc INTERFACE
    $<IF:$<BOOL:$<TARGET_PROPERTY:STARTS_OFTEN>>,tlens_grpc_archives,tlens_grpc_shared>)
else()
  target_link_libraries(tlens_grpc INTERFACE tlens_grpc_shared)
endif()
