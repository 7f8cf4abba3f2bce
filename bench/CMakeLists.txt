add_executable(bench_ingest ingest.c model.c rig.c)
target_link_libraries(bench_ingest PRIVATE tlens_cli)
add_dependencies(bench_ingest tlens-agent tlens-collector)
set_target_properties(bench_ingest PROPERTIES
  OUTPUT_NAME ingest RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
