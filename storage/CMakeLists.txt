add_library(tlens_storage STATIC
  alerts.c archive.c backup.c check.c content.c db.c events.c get.c ingest.c keys.c mutes.c parts.c
  position.c prune.c reader.c scan.c summaries.c windows.c write.c)
tlens_add_protos(tlens_storage ${PROJECT_SOURCE_DIR} storage/parts storage/records)
target_link_libraries(tlens_storage PUBLIC tlens_proto PRIVATE PkgConfig::rocksdb)
