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
#endif
