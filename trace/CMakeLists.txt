add_library(tlens_trace STATIC
  archive.c builds.c class.c codes.c hooked.c names.c traits.c words.c
  import/archived.c import/cache.c import/cpu_events.c import/files.c import/hatchet.c
  import/hooked.c import/input.c import/log.c import/logged.c import/npy.c import/off_clock.c
  import/reading.c import/recording.c import/reports.c import/sanitizer_xml.c import/shelf.c
  import/spill.c import/steps.c import/trace.c import/trace_walk.c import/tritonparse.c
  import/tvz.c import/tvz_file.c
  ir/accesses.c ir/difference.c ir/lines.c ir/mlir.c ir/normalise.c ir/python.c ir/resources.c
  json/scanner.c json/values.c
  reduce/basis.c reduce/builder.c reduce/order.c reduce/reducer.c reduce/sites.c reduce/variety.c
  reduce/stretched.c)
target_link_libraries(tlens_trace
  PUBLIC tlens_proto
  PRIVATE PkgConfig::expat PkgConfig::libzip PkgConfig::libzstd PkgConfig::zlib m supc++)
