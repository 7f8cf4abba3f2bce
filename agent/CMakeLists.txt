add_subdirectory(capture)
add_subdirectory(python)

# `tlens run` speaks to the agent as the capture library does, with these two files of it.
add_library(tlens_agent STATIC
  capture/hello.c capture/wire.c
  dictionary.c framing.c identity.c labels.c listener.c outbox.c session.c spool.c)
target_link_libraries(tlens_agent PUBLIC tlens_trace)

add_executable(tlens-agent main.c)
target_link_libraries(tlens-agent PRIVATE tlens_agent)
install(TARGETS tlens-agent)
