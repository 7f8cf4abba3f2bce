add_library(tlens_collector STATIC
  ingest_service.c query_service.c
  query/coverage.c query/kernels.c query/match.c query/rows.c query/runs.c query/selection.c
  query/suggest.c)
target_link_libraries(tlens_collector PUBLIC tlens_storage tlens_trace)

add_executable(tlens-collector main.c)
target_link_libraries(tlens-collector PRIVATE tlens_collector)
install(TARGETS tlens-collector)
