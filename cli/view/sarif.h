/* cli/view/sarif.h: findings as SARIF 2.1.0, for code scanning. */
#ifndef TL_CLI_VIEW_SARIF_H
#define TL_CLI_VIEW_SARIF_H
#include "proto/messages.h"

/* Paths under `folder` are given relative to it. */
void tl_print_sarif(struct tl_arena *arena, const tl_findings_response *response,
                    const char *folder);

#endif
