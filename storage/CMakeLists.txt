add_library(tlens_storage STATIC check.c db.c ingest.c keys.c reader.c summaries.c)
tlens_add_protos(tlens_storage ${PROJECT_SOURCE_DIR} storage/records)
target_link_libraries(tlens_storage PUBLIC tlens_proto PRIVATE PkgConfig::rocksdb)
