tlens_add_folder(proto json)
tlens_add_protos(tlens_proto ${CMAKE_CURRENT_SOURCE_DIR}
  tlens/v1/basics tlens/v1/build tlens/v1/trace tlens/v1/ingest tlens/v1/query tlens/v1/inspect
  tlens/v1/collectives tlens/v1/hangs tlens/v1/findings tlens/v1/judge tlens/v1/alerts
  tlens/v1/page tlens/v1/admin tlens/v1/cluster tlens/v1/operators tlens/v1/teams
  tlens/v1/export tlens/v1/gpu_problems tlens/v1/fleet tlens/v1/host grpc/health/v1/health)
target_link_libraries(tlens_proto PUBLIC tlens_base PkgConfig::libprotobuf-c)
