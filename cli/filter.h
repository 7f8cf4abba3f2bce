/* cli/filter.h: the options that choose runs, sources and time. */
#ifndef TL_CLI_FILTER_H
#define TL_CLI_FILTER_H
#include "base/options.h"
#include "proto/messages.h"

/* Starts zeroed. */
struct tl_filter_options {
    const char *job, *run, *host, *rank, *since, *until;
    struct tl_strings labels;
    struct tl_option options[8];
};

const struct tl_option *tl_filter_options(struct tl_filter_options *given);
enum tl_status tl_filter_make(const struct tl_filter_options *given, struct tl_arena *arena,
                              tl_filter **out, struct tl_err *err);
/* Appends words such as "job llama, rank 3, since 2026-03-14 09:30:00". */
void tl_filter_describe(const tl_filter *filter, struct tl_arena *arena, struct tl_buf *out);

#endif
