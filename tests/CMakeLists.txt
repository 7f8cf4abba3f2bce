pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# Each file under unit/ is one program.
file(GLOB units CONFIGURE_DEPENDS unit/test_*.c)
add_library(tlens_unit STATIC EXCLUDE_FROM_ALL unit/clock.c unit/feed.c unit/store.c unit/unit.c)
target_link_libraries(tlens_unit PUBLIC tlens_cli tlens_collector PkgConfig::cmocka)
foreach(file ${units})
  get_filename_component(name ${file} NAME_WE)
  add_executable(${name} ${on_request} ${file})
  target_link_libraries(${name} PRIVATE tlens_unit)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_sources(test_budget PRIVATE ${PROJECT_SOURCE_DIR}/capture/policy/heavy_hitters.c)
target_sources(test_heap_holes PRIVATE ${PROJECT_SOURCE_DIR}/capture/heap_holes.c)
foreach(file call_log launches operations)
  target_sources(test_call_log PRIVATE ${PROJECT_SOURCE_DIR}/capture/collectives/${file}.c)
endforeach()
target_link_libraries(test_hangs PRIVATE tlens_bench)
target_link_libraries(test_collectives PRIVATE tlens_bench)
target_sources(test_spool_faults PRIVATE unit/disk.c)
foreach(call fdatasync fsync mkdir open openat opendir read rename renameat stat unlink unlinkat write)
  target_link_options(test_spool_faults PRIVATE LINKER:--wrap=${call})
endforeach()
foreach(call curl_easy_getinfo curl_easy_perform curl_easy_setopt)
  target_link_options(test_alerts PRIVATE LINKER:--wrap=${call})
endforeach()
foreach(file controller fault log queue settings steps variants policy/bursts policy/heavy_hitters
             policy/demand policy/pace policy/step_finder
             policy/launch_stats policy/liveness policy/marks policy/operator_schedule policy/timing
             operators/python_stack operators/table operators/torch_ranges operators/totals
             operators/tracer python symbols)
  target_sources(test_timing_policy PRIVATE ${PROJECT_SOURCE_DIR}/capture/${file}.c)
endforeach()
foreach(file python symbols operators/python_stack operators/table operators/torch_ranges
             policy/marks policy/operator_schedule)
  target_sources(test_operators PRIVATE ${PROJECT_SOURCE_DIR}/capture/${file}.c)
endforeach()
target_link_options(test_timing_policy PRIVATE LINKER:--wrap=pthread_mutex_timedlock)

add_subdirectory(fuzz)

# In folders of their own, so that a test can have a driver and no CUPTI.
add_library(fake_driver SHARED fakes/driver.c)
target_link_libraries(fake_driver PUBLIC tlens_cupti_headers ${CMAKE_DL_LIBS})
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda VERSION 580.1.2 SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)
add_library(fake_cupti SHARED fakes/cupti.c)
target_link_libraries(fake_cupti PRIVATE fake_driver Threads::Threads)
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/cupti)
add_library(fake_nvtx SHARED fakes/nvtx.c)
target_link_libraries(fake_nvtx PRIVATE tlens_cupti_headers ${CMAKE_DL_LIBS})
set_target_properties(fake_nvtx PROPERTIES OUTPUT_NAME nvtx
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)
add_library(fake_nvml SHARED fakes/nvml.c)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nvml)

add_library(fake_machine SHARED fakes/clock_and_disk.c)
target_link_libraries(fake_machine PRIVATE ${CMAKE_DL_LIBS})

# gpu/check_timing.py builds this where it runs. Here it is only compiled, for the linters' sake.
add_library(cupti_floor OBJECT gpu/workloads/cupti_floor.c)
target_link_libraries(cupti_floor PRIVATE tlens_cupti_headers)
