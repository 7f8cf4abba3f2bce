add_subdirectory(web)

tlens_add_folder(collector alerts cluster http kubernetes query query/*)
tlens_add_protos(tlens_collector ${PROJECT_SOURCE_DIR} collector/cluster/cluster
                 collector/query/fleet/run_usage)
target_link_libraries(tlens_collector PUBLIC tlens_analysis tlens_net tlens_storage PkgConfig::rdkafka
                      PRIVATE tlens_page PkgConfig::cjose PkgConfig::jansson PkgConfig::libcurl
                              PkgConfig::libzstd)

add_executable(tlens-collector main.c)
target_link_libraries(tlens-collector PRIVATE tlens_collector)
add_executable(tlens-webhook kubernetes/main.c)
target_link_libraries(tlens-webhook PRIVATE tlens_collector PkgConfig::libcurl)
install(TARGETS tlens-collector tlens-webhook)

add_executable(save-pythonpath kubernetes/save_pythonpath/main.c)
target_compile_options(save-pythonpath PRIVATE -fno-sanitize=all)
target_link_options(save-pythonpath PRIVATE -static -fno-sanitize=all)
set_target_properties(save-pythonpath PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tlens)
install(TARGETS save-pythonpath DESTINATION lib/tlens)
