add_library(tlens_base STATIC
  arena.c buf.c clock.c config.c daemon.c err.c file.c hash.c lock.c log.c map.c mem.c options.c
  paths.c quantity.c ranges.c settings.c socket.c text.c)
target_link_libraries(tlens_base PUBLIC PkgConfig::libuv Threads::Threads m PRIVATE PkgConfig::libxxhash)
