/* base/file.h: files and folders. Every call blocks; keep them off an event loop. */
#ifndef TL_BASE_FILE_H
#define TL_BASE_FILE_H
#include "base/arena.h"
#include "base/buf.h"
#include "base/err.h"

/* A file that tl_file_publish has not finished ends in this. */
#define TL_FILE_UNFINISHED ".tmp"

/* Appends the file to `out`. TL_INVALID if it is longer than `size_bytes_max`. */
enum tl_status tl_file_read(const char *path, size_t size_bytes_max, struct tl_buf *out,
                            struct tl_err *err);
/* False, with errno set, if not every byte was written. */
bool tl_file_write_all(int fd, const void *data, size_t size_bytes);
/* Opens a nameless file in tl_temporary_dir(). */
enum tl_status tl_file_temporary(int *fd, struct tl_err *err);
const char *tl_temporary_dir(void); /* $TMPDIR, else /tmp. */
/* A name under which this process and its children can open that file again. */
char *tl_file_path_of(struct tl_arena *arena, int fd);
/* TL_OK: the file will survive power loss. Otherwise it is whole or as it was before. */
enum tl_status tl_file_publish(const char *dir, const char *name, const void *data,
                               size_t size_bytes, struct tl_err *err);
/* The same, with the owner and mode of the file that it replaces, or else its folder's owner: what
 * root writes for a service stays open to that service. */
enum tl_status tl_file_publish_for_owner(const char *dir, const char *name, const void *data,
                                         size_t size_bytes, struct tl_err *err);

/* Makes the folder and any missing parent, for the owner alone. */
enum tl_status tl_dir_make(const char *path, struct tl_err *err);
/* The names in a folder, sorted, without "." and "..". */
enum tl_status tl_dir_list(const char *path, struct tl_arena *arena, struct tl_strings *names,
                           struct tl_err *err);
/* Removes the folder's files and then the folder, as far as it can. */
void tl_dir_remove(const char *path);
bool tl_path_sync(const char *path); /* A file or a folder. False, with errno set, on failure. */

/* Makes `dir` if needed and holds it to one format, by a file FORMAT that reads
 * "tlens KIND VERSION". A folder with another kind or version is refused and left untouched. */
enum tl_status tl_dir_claim(const char *dir, const char *kind, unsigned version,
                            struct tl_err *err);

#endif
