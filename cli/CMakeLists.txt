add_library(tlens_cli STATIC
  child.c embedded.c files.c filter.c naming.c remote.c upload.c watcher.c
  commands/import.c commands/query.c commands/run.c commands/runs.c commands/stop.c
  view/csv.c view/names.c view/notes.c view/output.c view/progress.c view/rows.c view/table.c
  view/terminal.c view/units.c)
tlens_add_protos(tlens_cli ${PROJECT_SOURCE_DIR} cli/results)
target_link_libraries(tlens_cli PUBLIC tlens_agent)

add_executable(tlens main.c)
target_link_libraries(tlens PRIVATE tlens_cli)
install(TARGETS tlens)
