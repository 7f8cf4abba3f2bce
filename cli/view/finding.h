/* cli/view/finding.h: findings on stdout, and beside them what was not checked. */
#ifndef TL_CLI_VIEW_FINDING_H
#define TL_CLI_VIEW_FINDING_H
#include "proto/messages.h"

void tl_print_findings(struct tl_arena *arena, const tl_findings_response *response);
void tl_print_finding(struct tl_arena *arena, const tl_finding_row *row);
/* One line, with its state. */
const char *tl_show_finding(struct tl_arena *arena, const tl_finding_row *row);
void tl_note_checks(struct tl_arena *arena, const tl_findings_response *response);
/* For --check: 1 with a finding that counts, 0 if all was checked, and else 3. */
int tl_findings_exit_code(const tl_findings_response *response);

#endif
