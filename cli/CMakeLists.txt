add_library(tlens_cli STATIC
  backup_file.c child.c destination.c embedded.c filter.c importing.c injection.c inspect.c live.c
  naming.c offline.c python.c remote.c sass.c upload.c watcher.c
  commands/accesses.c commands/alerts.c commands/backup.c commands/certs.c commands/collectors.c
  commands/compiles.c commands/diff.c commands/doctor.c commands/env.c commands/export.c
  commands/findings.c commands/hosts.c commands/import.c commands/ir.c commands/keep.c
  commands/pause.c commands/query.c commands/regressions.c commands/repro.c commands/restore.c
  commands/run.c commands/runs.c commands/sanitize.c commands/show.c commands/status.c
  commands/stop.c commands/token.c commands/top.c commands/tree.c commands/ui.c commands/verify.c
  view/changes.c view/csv.c view/finding.c view/grounds.c view/kernel.c view/markdown.c
  view/notes.c view/output.c view/progress.c view/prose.c view/rows.c view/sarif.c view/status.c
  view/table.c view/terminal.c view/timeline.c view/units.c view/verdicts.c)
tlens_add_protos(tlens_cli ${PROJECT_SOURCE_DIR} cli/results)
target_link_libraries(tlens_cli PUBLIC tlens_agent PRIVATE PkgConfig::libcrypto PkgConfig::zlib)

add_executable(tlens main.c)
target_link_libraries(tlens PRIVATE tlens_cli)
set_target_properties(tlens PROPERTIES STARTS_OFTEN ON)
install(TARGETS tlens)

configure_file(reproducer.py ${PROJECT_BINARY_DIR}/lib/tlens/reproducer.py COPYONLY)
install(FILES reproducer.py DESTINATION lib/tlens)
