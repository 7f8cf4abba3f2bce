add_library(tlens_proto STATIC
  blob.c causes.c columns.c credentials.c findings.c json.c messages.c profile.c restore.c rollup.c
  sketch.c tokens.c withhold.c
  http/monitor.c http/request.c http/secure.c http/server.c
  rpc/address.c rpc/call.c rpc/channel.c rpc/client.c rpc/line.c rpc/probe.c rpc/rpc.c
  rpc/server.c rpc/tls.c rpc/uplink.c)
tlens_add_protos(tlens_proto ${CMAKE_CURRENT_SOURCE_DIR}
  tlens/v1/basics tlens/v1/build tlens/v1/trace tlens/v1/ingest tlens/v1/query tlens/v1/inspect
  tlens/v1/findings tlens/v1/judge tlens/v1/alerts tlens/v1/page tlens/v1/admin
  tlens/v1/cluster grpc/health/v1/health)
target_link_libraries(tlens_proto PUBLIC tlens_base PkgConfig::libprotobuf-c tlens_grpc
                      PRIVATE http_parser PkgConfig::zlib PkgConfig::libzstd PkgConfig::libcrypto PkgConfig::libssl)
