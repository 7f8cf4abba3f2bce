/* cli/child.h: runs the user's command as a shell would have, passing on signals and its end. */
#ifndef TL_CLI_CHILD_H
#define TL_CLI_CHILD_H
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/err.h"

struct tl_child {
    pid_t pid;
    int status;
    sigset_t watched, mask_before;
};

/* TL_NOT_FOUND if there is no such program. */
enum tl_status tl_child_start(struct tl_child *child, char *const *argv, struct tl_err *err);
/* True once it has ended; signals then act on this process again. */
bool tl_child_wait(struct tl_child *child, uint64_t timeout_ns);
/* Returns its exit code or, if a signal ended it, ends this process with the same one. */
int tl_child_mirror_end(const struct tl_child *child);

#endif
