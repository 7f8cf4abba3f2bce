/* The faulty disk of disk.h. It wraps libc's file calls, and logs what has not been synced so that
 * a simulated power cut can undo it. */
#include "tests/unit/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/unit/unit.h"

/* A change to a folder, which is undone by renaming `to` to `from`. What was made comes from the
 * attic, and what was removed goes there. */
struct change {
    const char *folder, *from, *to;
};

struct unsynced {
    int fd;
    ino_t inode;
    off_t synced_bytes;
};

static struct disk {
    unsigned calls, nth;
    bool lasting;
    TL_VEC(struct change) changes;
    TL_VEC(struct unsynced) files;
} disk;

/* NOLINTBEGIN(*-reserved-identifier): the linker's names. */
#define WRAP(type, name, ...) \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)
int __real_rename(const char *from, const char *to);

static bool fails(void)
{
    disk.calls++;
    bool now = disk.nth > 0 && (disk.calls == disk.nth || (disk.lasting && disk.calls > disk.nth));
    errno = now ? EIO : errno;
    return now;
}

static const char *path_at(int fd, const char *name)
{
    char path[PATH_MAX] = "";
    if (fd == AT_FDCWD)
        return tl_arena_strdup(&unit_arena, name);
    assert_true(
        readlink(tl_arena_printf(&unit_arena, "/proc/self/fd/%d", fd), path, sizeof path - 1) > 0);
    return tl_arena_printf(&unit_arena, "%s/%s", path, name);
}

static const char *in_attic(void)
{
    static unsigned count;
    return unit_path(tl_arena_printf(&unit_arena, "attic-%u", count++));
}

static void note(const char *place, const char *from, const char *to)
{
    const char *folder =
        tl_arena_copy(&unit_arena, place, (size_t)(tl_text_file_name(place) - place));
    if (disk.nth > 0)
        TL_VEC_PUSH(&disk.changes, ((struct change){.folder = folder, .from = from, .to = to}));
}

static struct unsynced *file_of(int fd)
{
    struct stat info;
    assert_int_equal(fstat(fd, &info), 0);
    for (size_t i = 0; i < disk.files.count; i++)
        if (disk.files.items[i].inode == info.st_ino)
            return &disk.files.items[i];
    /* Opened anew, as a copy of the descriptor would keep its lock. */
    int own = open(tl_arena_printf(&unit_arena, "/proc/self/fd/%d", fd), O_WRONLY | O_CLOEXEC);
    TL_VEC_PUSH(&disk.files,
                ((struct unsynced){.fd = own, .inode = info.st_ino, .synced_bytes = info.st_size}));
    return &disk.files.items[disk.files.count - 1];
}

WRAP(int, openat, int fd, const char *name, int flags, mode_t mode)
{
    const char *path = path_at(fd, name);
    bool is_new = access(path, F_OK) != 0;
    int opened = fails() ? -1 : __real_openat(fd, name, flags, mode);
    if (opened >= 0 && is_new)
        note(path, in_attic(), path);
    return opened;
}

WRAP(int, open, const char *path, int flags, mode_t mode)
{
    return (tl_text_starts(path, "/proc/") ? __real_openat : __wrap_openat)(AT_FDCWD, path, flags,
                                                                            mode);
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
    int rc = fails() ? -1 : __real_mkdir(path, mode);
    if (rc == 0)
        note(path, in_attic(), path_at(AT_FDCWD, path));
    return rc;
}

WRAP(int, renameat, int from_fd, const char *from, int to_fd, const char *to)
{
    int rc = fails() ? -1 : __real_renameat(from_fd, from, to_fd, to);
    if (rc == 0)
        note(path_at(to_fd, to), path_at(from_fd, from), path_at(to_fd, to));
    return rc;
}

WRAP(int, rename, const char *from, const char *to)
{
    return __wrap_renameat(AT_FDCWD, from, AT_FDCWD, to);
}

WRAP(int, unlinkat, int fd, const char *name, int flags)
{
    if (disk.nth == 0)
        return __real_unlinkat(fd, name, flags);
    const char *path = path_at(fd, name), *attic = in_attic();
    int rc = fails() ? -1 : __real_rename(path, attic);
    if (rc == 0)
        note(path, path, attic);
    return rc;
}

WRAP(int, unlink, const char *path)
{
    return __wrap_unlinkat(AT_FDCWD, path, 0);
}

/* Half at a time, so that a fault can come in the middle. */
WRAP(ssize_t, write, int fd, const void *data, size_t size_bytes)
{
    if (disk.nth > 0) { /* What is overwritten is no longer synced. */
        struct unsynced *file = file_of(fd);
        file->synced_bytes = TL_MIN(file->synced_bytes, lseek(fd, 0, SEEK_CUR));
    }
    return fails() ? -1 : __real_write(fd, data, size_bytes > 16 ? size_bytes / 2 : size_bytes);
}

WRAP(int, fsync, int fd)
{
    struct stat info;
    if (fails() || fstat(fd, &info) != 0)
        return -1;
    if (disk.nth > 0 && S_ISREG(info.st_mode))
        file_of(fd)->synced_bytes = info.st_size;
    size_t kept = 0;
    for (size_t i = 0; i < disk.changes.count; i++)
        if (strcmp(disk.changes.items[i].folder, path_at(fd, "")) != 0)
            disk.changes.items[kept++] = disk.changes.items[i];
    disk.changes.count = kept;
    return 0;
}

WRAP(int, fdatasync, int fd)
{
    return __wrap_fsync(fd);
}

WRAP(ssize_t, read, int fd, void *data, size_t size_bytes)
{
    return fails() ? -1 : __real_read(fd, data, size_bytes);
}

WRAP(int, stat, const char *path, struct stat *info)
{
    return fails() ? -1 : __real_stat(path, info);
}

WRAP(DIR *, opendir, const char *path)
{
    return fails() ? NULL : __real_opendir(path);
}

void disk_fail_at(unsigned nth, bool lasting)
{
    disk = (struct disk){.calls = 0, .nth = nth, .lasting = lasting};
}

bool disk_restart(enum disk_loss loss)
{
    for (size_t i = 0; i < disk.files.count; i++) {
        const struct unsynced *f = &disk.files.items[i];
        off_t unsynced_bytes = lseek(f->fd, 0, SEEK_END) - f->synced_bytes;
        if (loss != DISK_LOSES_NOTHING)
            assert_int_equal(
                ftruncate(f->fd,
                          f->synced_bytes + (loss == DISK_TEARS_DATA ? unsynced_bytes / 2 : 0)),
                0);
        close(f->fd);
    }
    for (size_t i = disk.changes.count; loss == DISK_LOSES_ALL && i-- > 0;)
        assert_int_equal(__real_rename(disk.changes.items[i].to, disk.changes.items[i].from), 0);
    bool failed = disk.calls >= disk.nth;
    tl_mem_free(disk.files.items);
    tl_mem_free(disk.changes.items);
    disk = (struct disk){0};
    return failed;
}
/* NOLINTEND(*-reserved-identifier) */
