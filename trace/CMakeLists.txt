add_library(tlens_trace STATIC
  class.c codes.c
  import/input.c import/kineto.c import/recording.c import/scanner.c import/spill.c
  import/trace_walk.c
  reduce/builder.c reduce/order.c reduce/reducer.c reduce/sites.c)
target_link_libraries(tlens_trace PUBLIC tlens_proto
                      PRIVATE PkgConfig::libzstd PkgConfig::zlib stdc++)
