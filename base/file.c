/* Reads, writes and syncs files and folders with plain system calls. */
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum tl_status tl_file_read(const char *path, size_t size_bytes_max, struct tl_buf *out,
                            struct tl_err *err)
{
    enum { STEP_BYTES = 64 << 10 };
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return tl_err_errno(err, "read %s", path);
    enum tl_status rc = TL_OK;
    for (size_t start = out->size; rc == TL_OK;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, tl_buf_reserve(out, STEP_BYTES), STEP_BYTES));
        if (got <= 0) {
            rc = got == 0 ? TL_OK : tl_err_errno(err, "read %s", path);
            break;
        }
        out->size += (size_t)got;
        if (out->size - start > size_bytes_max)
            rc = tl_err_set(err, TL_INVALID, "%s is longer than %zu bytes", path, size_bytes_max);
    }
    close(fd);
    return rc;
}

bool tl_file_write_all(int fd, const void *data, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size_bytes - done));
        if (put < 0)
            return false;
        done += (size_t)put;
    }
    return true;
}

const char *tl_temporary_dir(void)
{
    const char *dir = getenv("TMPDIR");
    return dir != NULL && *dir != '\0' ? dir : "/tmp";
}

enum tl_status tl_file_temporary(int *fd, struct tl_err *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tlens-XXXXXX", tl_temporary_dir());
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return tl_err_errno(err, "make a temporary file in %s (set TMPDIR to move it)",
                            tl_temporary_dir());
    unlink(path);
    return TL_OK;
}

char *tl_file_path_of(struct tl_arena *arena, int fd)
{
    return tl_arena_printf(arena, "/proc/%d/fd/%d", getpid(), fd);
}

/* Gives a new file the owner and mode of the file that it will replace, or else the folder's owner.
 * A refusal to change the owner is no failure: only root may give a file away, and some file
 * systems have no owners. */
static bool inherit_access(int fd, int dir_fd, const char *name)
{
    struct stat old;
    bool replaces = fstatat(dir_fd, name, &old, 0) == 0;
    if (!replaces && fstat(dir_fd, &old) != 0)
        return true;
    if (fchown(fd, geteuid() == 0 ? old.st_uid : (uid_t)-1, old.st_gid) != 0)
        return errno == EPERM || errno == EINVAL || errno == EOPNOTSUPP || errno == ENOSYS;
    return !replaces || fchmod(fd, old.st_mode & 0666) == 0;
}

/* Writes a temporary file, syncs it, renames it and syncs the folder, so that a crash at any point
 * leaves the old file or the whole new one. */
static enum tl_status publish(const char *dir, const char *name, const char *temporary,
                              struct tl_cursor data, bool inherits, struct tl_err *err)
{
    char own[NAME_MAX + 1];
    snprintf(own, sizeof own, "%s.%d" TL_FILE_UNFINISHED, name, getpid());
    temporary = temporary != NULL ? temporary : own;
    int dir_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0)
        return tl_err_errno(err, "write %s/%s", dir, name);

    enum tl_status rc = TL_OK;
    int fd = openat(dir_fd, temporary, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || (inherits && !inherit_access(fd, dir_fd, name)) ||
        !tl_file_write_all(fd, data.at, data.left) || ftruncate(fd, (off_t)data.left) != 0 ||
        fdatasync(fd) != 0 || renameat(dir_fd, temporary, dir_fd, name) != 0 ||
        fsync(dir_fd) != 0) {
        rc = tl_err_errno(err, "write %s/%s", dir, name);
        unlinkat(dir_fd, temporary, 0);
    }
    if (fd >= 0)
        close(fd);
    close(dir_fd);
    return rc;
}

enum tl_status tl_file_publish(const char *dir, const char *name, const void *data,
                               size_t size_bytes, struct tl_err *err)
{
    return publish(dir, name, NULL, tl_cursor_of(data, size_bytes), false, err);
}

enum tl_status tl_file_publish_reusing(const char *dir, const char *name, const char *spare,
                                       struct tl_cursor data, struct tl_err *err)
{
    return publish(dir, name, spare, data, false, err);
}

enum tl_status tl_file_publish_for_owner(const char *dir, const char *name, const void *data,
                                         size_t size_bytes, struct tl_err *err)
{
    return publish(dir, name, NULL, tl_cursor_of(data, size_bytes), true, err);
}

enum tl_status tl_dir_make(const char *path, struct tl_err *err)
{
    enum tl_status rc = TL_OK;
    char *part = tl_mem_strdup(path);
    for (size_t end = strspn(path, "/"); rc == TL_OK && path[end] != '\0';) {
        end += strcspn(path + end, "/");
        part[end] = '\0';
        struct stat info;
        if (stat(part, &info) != 0 && mkdir(part, 0700) != 0 && errno != EEXIST)
            rc = tl_err_errno(err, "make the folder %s", part);
        else if (stat(part, &info) != 0 || !S_ISDIR(info.st_mode))
            rc = tl_err_set(err, TL_INVALID, "%s is not a folder", part);
        part[end] = path[end];
        end += strspn(path + end, "/");
    }
    tl_mem_free(part);
    return rc;
}

enum tl_status tl_dir_list(const char *path, struct tl_arena *arena, struct tl_strings *names,
                           struct tl_err *err)
{
    *names = (struct tl_strings){0};
    DIR *dir = opendir(path);
    if (dir == NULL)
        return tl_err_errno(err, "list %s", path);
    for (const struct dirent *entry; errno = 0, (entry = readdir(dir)) != NULL;)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            tl_strings_push(arena, names, entry->d_name);
    enum tl_status rc = errno == 0 ? TL_OK : tl_err_errno(err, "list %s", path);
    closedir(dir);
    tl_strings_sort(names);
    return rc;
}

void tl_dir_remove(const char *path)
{
    struct tl_arena arena = {0};
    struct tl_strings names;
    struct tl_err ignored;
    tl_dir_list(path, &arena, &names, &ignored);
    for (size_t i = 0; i < names.count; i++)
        unlink(tl_arena_printf(&arena, "%s/%s", path, names.items[i]));
    rmdir(path);
    tl_arena_free(&arena);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    remove(path);
    return 0;
}

void tl_dir_remove_tree(const char *path)
{
    enum { OPEN_FOLDERS_MAX = 16 };
    nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);
}

bool tl_path_sync(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool synced = fd >= 0 && fsync(fd) == 0;
    if (fd >= 0)
        close(fd);
    return synced;
}

/* Syncs every folder above `dir`. Otherwise a power cut could undo the making of a new folder, and
 * lose the files that were synced inside it. A parent that cannot be read or synced is skipped, as
 * we cannot have made it. */
static enum tl_status sync_parents(struct tl_arena *arena, const char *dir, struct tl_err *err)
{
    for (char *path = tl_arena_strdup(arena, dir);
         strcmp(path, "/") != 0 && strcmp(path, ".") != 0;) {
        path = dirname(path);
        if (!tl_path_sync(path) && errno != EACCES && errno != EINVAL && errno != EROFS)
            return tl_err_errno(err, "sync the folder %s", path);
    }
    return TL_OK;
}

enum tl_status tl_dir_claim(const char *dir, const char *kind, unsigned version, struct tl_err *err)
{
    struct tl_arena arena = {0};
    struct tl_buf found = {0};
    const char *line = tl_arena_printf(&arena, "tlens %s %u\n", kind, version);
    enum tl_status rc = tl_dir_make(dir, err);
    if (rc == TL_OK)
        rc = tl_file_read(tl_arena_printf(&arena, "%s/FORMAT", dir), 256, &found, err);

    if (rc == TL_NOT_FOUND) {
        rc = sync_parents(&arena, dir, err);
        if (rc == TL_OK)
            rc = tl_file_publish(dir, "FORMAT", line, strlen(line), err);
    } else if (rc == TL_OK && strcmp(tl_buf_str(&found), line) != 0) {
        bool same_kind =
            tl_text_starts(tl_buf_str(&found), tl_arena_printf(&arena, "tlens %s ", kind));
        rc = tl_err_set(err, TL_VERSION,
                        "%s is marked '%s', and this release reads %s format %u. It was left "
                        "untouched: %sname another folder",
                        dir, tl_text_trim((char *)found.data), kind, version,
                        same_kind ? "upgrade tlens, or " : "");
    }
    tl_buf_free(&found);
    tl_arena_free(&arena);
    return rc;
}
