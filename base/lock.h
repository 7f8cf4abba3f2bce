/* base/lock.h: lock files, which the system releases when their holder ends, however it ends.
 * They are POSIX record locks: a process must not open a lock file that it holds a second time. */
#ifndef TL_BASE_LOCK_H
#define TL_BASE_LOCK_H
#include <sys/types.h>

#include "base/err.h"

/* Takes the lock, and writes this host's name and process id into the file.
 *
 * TL_BUSY, naming the holder, if another process has it. Not every network file system shares
 * locks between hosts, so a file that names another host and was refreshed in the last half
 * minute counts as held too. */
enum tl_status tl_lock_take(const char *path, int *fd, struct tl_err *err);
void tl_lock_refresh(int fd); /* Call every few seconds where the folder may be shared. */
void tl_lock_release(int fd); /* Accepts -1. */

/* Waits for its turn. Only for short stretches among one host's processes; close *fd to end. */
enum tl_status tl_lock_wait(const char *path, int *fd, struct tl_err *err);

/* The holder's process id: 0 if there is none, -1 if it is in another pid namespace. */
pid_t tl_lock_holder(const char *path);

#endif
