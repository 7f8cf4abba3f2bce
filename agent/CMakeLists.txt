add_subdirectory(capture)
add_subdirectory(python)

# `tlens run` speaks to the agent as the capture library does, with these files of it.
add_library(tlens_agent STATIC
  capture/budget.c capture/hello.c capture/wire.c
  dictionary.c follower.c framing.c health.c heartbeat.c identity.c labels.c listener.c metrics.c nvml.c
  outbox.c session.c spool.c tally.c watch.c)
tlens_add_protos(tlens_agent ${PROJECT_SOURCE_DIR} agent/followed)
target_link_libraries(tlens_agent PUBLIC tlens_trace ${CMAKE_DL_LIBS})

add_executable(tlens-agent main.c)
target_link_libraries(tlens-agent PRIVATE tlens_agent)
install(TARGETS tlens-agent)
