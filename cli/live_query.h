/* cli/live_query.h: selects live runs and fetches their status. Shared by `tlens status`, `top`,
 * `pause`, `resume` and `profile`.
 *
 * The filter and responses live in the given arenas.
 * Threading: main thread only. */
#ifndef TL_CLI_LIVE_QUERY_H
#define TL_CLI_LIVE_QUERY_H
#include "cli/remote.h"

/* Zero-initialize before use. */
struct tl_live_query {
    struct tl_target target;
    const char *job, *run;
    struct tl_strings operands; /* An operand is another way to give --run. */
    struct tl_option options[3];
    bool all; /* Ask for every live run, however many are well. */

    tl_filter *filter;
    struct tl_remote remote;
};

/* Returns the table for --job and --run, which stores into `live`. */
const struct tl_option *tl_live_query_options(struct tl_live_query *live);
/* Builds the filter and opens `remote`. On success, the caller closes `remote`. */
enum tl_status tl_live_query_open(struct tl_live_query *live, struct tl_arena *arena,
                                  struct tl_err *err);
enum tl_status tl_live_query_status(struct tl_live_query *live, struct tl_arena *arena,
                                    tl_status_response **response, struct tl_err *err);
/* Narrows the filter to the one live run that matches it. */
enum tl_status tl_live_query_choose_run(struct tl_live_query *live, struct tl_arena *arena,
                                        struct tl_err *err);
/* Says on stderr that no run matched, and what to try. */
void tl_live_query_note_nothing(const struct tl_live_query *live, struct tl_arena *arena,
                                const tl_status_response *response);

#endif
