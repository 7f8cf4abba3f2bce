/* base/file.h: reads and writes files and folders, durably where that is asked for. Results go into
 * a buffer or arena that the caller owns.
 * Threading: any thread. Every call blocks, so keep them off an event loop. */
#ifndef TL_BASE_FILE_H
#define TL_BASE_FILE_H
#include "base/arena.h"
#include "base/buf.h"
#include "base/err.h"

/* The suffix of the temporary file that tl_file_publish writes before it renames it. */
#define TL_FILE_UNFINISHED ".tmp"

/* Appends the file to `out`. TL_INVALID if it is longer than `size_bytes_max`. */
enum tl_status tl_file_read(const char *path, size_t size_bytes_max, struct tl_buf *out,
                            struct tl_err *err);
/* False, with errno set, if not every byte was written. */
bool tl_file_write_all(int fd, const void *data, size_t size_bytes);
/* Opens a file in tl_temporary_dir() that has no name, and so vanishes when the caller closes
 * it. */
enum tl_status tl_file_temporary(int *fd, struct tl_err *err);
const char *tl_temporary_dir(void); /* $TMPDIR, else /tmp. */
/* Returns a path by which this process and its children can open the file behind `fd` again. */
char *tl_file_path_of(struct tl_arena *arena, int fd);
/* Writes a whole file atomically. After TL_OK it will survive power loss. After a failure, it is
 * either complete or as it was before. */
enum tl_status tl_file_publish(const char *dir, const char *name, const void *data,
                               size_t size_bytes, struct tl_err *err);
/* The same, but it overwrites and renames the folder's file `spare`, unless that is NULL. That is
 * cheaper than making a file. After a failure the spare is removed, as far as it can be. */
enum tl_status tl_file_publish_reusing(const char *dir, const char *name, const char *spare,
                                       struct tl_cursor data, struct tl_err *err);
/* As tl_file_publish, but the file gets the owner and mode of the one that it replaces, or else its
 * folder's owner. A file that root writes for a service thus stays readable by that service. */
enum tl_status tl_file_publish_for_owner(const char *dir, const char *name, const void *data,
                                         size_t size_bytes, struct tl_err *err);

/* Makes the folder and any missing parent, with mode 0700. */
enum tl_status tl_dir_make(const char *path, struct tl_err *err);
/* The names in a folder, sorted, without "." and "..". */
enum tl_status tl_dir_list(const char *path, struct tl_arena *arena, struct tl_strings *names,
                           struct tl_err *err);
/* Removes the folder's files and then the folder, as far as it can. */
void tl_dir_remove(const char *path);
/* The same, with all the folders in it. Links are not followed. */
void tl_dir_remove_tree(const char *path);
/* Syncs a file or a folder. Returns false, with errno set, on failure. */
bool tl_path_sync(const char *path);

/* Makes `dir` if needed, and marks it with a file FORMAT that reads "tlens KIND VERSION". A folder
 * that is marked otherwise gives TL_VERSION, and is left untouched. */
enum tl_status tl_dir_claim(const char *dir, const char *kind, unsigned version,
                            struct tl_err *err);

#endif
