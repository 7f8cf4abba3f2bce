add_subdirectory(web)

add_library(tlens_collector STATIC
  access.c backup_service.c health.c ingest_service.c policies.c query_service.c retention.c store.c
  alerts/bodies.c alerts/book.c alerts/conditions.c alerts/delivery.c alerts/round.c
  alerts/sentences.c alerts/service.c alerts/survey.c
  analysis/builds.c analysis/causes.c analysis/changes.c analysis/comparison.c analysis/curve.c
  analysis/cuts.c analysis/diff.c analysis/evidence.c analysis/explain.c analysis/hangs.c
  analysis/health.c analysis/history.c analysis/kinds.c analysis/noise.c analysis/pairing.c
  analysis/pricing.c analysis/replacements.c analysis/scatter.c analysis/sizes.c
  analysis/statistics.c analysis/steady.c analysis/steps.c analysis/stragglers.c analysis/subject.c
  analysis/times.c analysis/verdict.c analysis/watch.c analysis/work.c
  cluster/board.c cluster/cluster.c cluster/consumer.c cluster/copy.c cluster/entries.c
  cluster/kafka.c cluster/notices.c cluster/peer_service.c cluster/peers.c cluster/producer.c
  cluster/replica.c cluster/roster.c cluster/topics.c cluster/view.c
  http/errands.c http/gateway.c http/page.c
  query/catalog.c query/checks.c query/compiles.c query/coverage.c query/diff.c query/findings.c
  query/hardware.c query/heat.c query/hosts.c query/kernels.c query/lineage.c query/loader.c
  query/match.c query/placing.c query/regressions.c query/replays.c query/rows.c query/runs.c
  query/search.c query/selection.c query/stepwise.c query/shapes.c query/show.c query/sightings.c
  query/stage.c query/status.c query/suggest.c query/timeline.c query/tree.c query/variations.c
  query/admin.c query/cluster.c query/ending.c query/silence.c)
tlens_add_protos(tlens_collector ${PROJECT_SOURCE_DIR} collector/cluster/cluster)
target_link_libraries(tlens_collector PUBLIC tlens_storage tlens_trace m PkgConfig::rdkafka
                      PRIVATE tlens_page PkgConfig::libcurl)

add_executable(tlens-collector main.c)
target_link_libraries(tlens-collector PRIVATE tlens_collector)
install(TARGETS tlens-collector)
