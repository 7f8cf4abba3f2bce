# The benchmarks that are written in C. `./dev bench NAME` runs one.
add_library(tlens_bench STATIC EXCLUDE_FROM_ALL
  all_reduces.c direct_store.c host_frames.c hung_job.c live_ranks.c operator_frames.c parallel_job.c
  recorded_job.c sampled_job.c testbed.c workload.c workload_pool.c
  ../capture/collectives/call_log.c
  ../capture/collectives/operations.c ../capture/policy/demand.c ../capture/policy/marks.c
  ../capture/policy/pace.c)
target_link_libraries(tlens_bench PUBLIC tlens_cli tlens_collector)
foreach(name false_alerts fault_detection fleet generate hang_diagnosis load pace_changes rollup_size
             stragglers)
  add_executable(bench_${name} ${on_request} ${name}.c)
  target_link_libraries(bench_${name} PRIVATE tlens_bench)
  add_dependencies(bench_${name} tlens-agent tlens-collector)
  set_target_properties(bench_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endforeach()
