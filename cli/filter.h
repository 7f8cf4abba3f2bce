/* cli/filter.h: the options that select runs, sources and a time range, shared by the query
 * commands.
 * Threading: main thread only. */
#ifndef TL_CLI_FILTER_H
#define TL_CLI_FILTER_H
#include "base/options.h"
#include "proto/messages.h"

/* Returns the option table, which stores into `given`. */
struct tl_filter_options {
    const char *job, *run, *gpu, *host, *rank, *since, *until;
    struct tl_strings labels;
    struct tl_strings operands; /* Of a command that also takes its run without --run. */
    struct tl_option options[9];
};

const struct tl_option *tl_filter_options(struct tl_filter_options *given);
/* Validates the options and builds the request's filter in `arena`. */
enum tl_status tl_filter_make(const struct tl_filter_options *given, struct tl_arena *arena,
                              tl_filter **out, struct tl_err *err);
#endif
