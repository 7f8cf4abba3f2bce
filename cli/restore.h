/* cli/restore.h: imports an archive that `tlens export` wrote. */
#ifndef TL_CLI_RESTORE_H
#define TL_CLI_RESTORE_H
#include "cli/naming.h"
#include "cli/remote.h"

/* Starts zeroed, apart from the first two. */
struct tl_archived {
    struct tl_arena *arena;
    const char *path;
    char *run, *job;
    uint64_t hash;
    tl_source_summary **sources; /* With their ids and counts of launches seen. */
    size_t count;
};

/* Reads it through, so that nothing of a damaged one is stored. Messages read "it is ...". */
enum tl_status tl_archived_check(struct tl_archived *archived, struct tl_err *err);
/* Into `run`, as the collector has it now, with its name and job set. Sources that it holds are not
 * stored again. */
enum tl_status tl_archived_restore(const struct tl_archived *archived, const tl_run *run,
                                   const struct tl_labels *labels, struct tl_remote *remote,
                                   bool *changed, struct tl_err *err);
#endif
