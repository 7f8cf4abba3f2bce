add_library(tlens_collector STATIC
  ingest_service.c query_service.c
  query/catalog.c query/compiles.c query/coverage.c query/hardware.c query/kernels.c query/match.c
  query/rows.c query/runs.c query/selection.c query/shapes.c query/show.c query/stage.c
  query/suggest.c query/tree.c query/variations.c)
target_link_libraries(tlens_collector PUBLIC tlens_storage tlens_trace)

add_executable(tlens-collector main.c)
target_link_libraries(tlens-collector PRIVATE tlens_collector)
install(TARGETS tlens-collector)
