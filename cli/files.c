#include "cli/files.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

static void add(struct tl_arena *arena, struct tl_found_files *found, struct tl_found_file file)
{
    TL_ARENA_PUSH(arena, found->items, found->count, file);
}

static enum tl_status add_folder(struct tl_arena *arena, const char *folder,
                                 struct tl_found_files *found, struct tl_err *err)
{
    struct tl_strings names;
    enum tl_status rc = tl_dir_list(folder, arena, &names, err);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (size_t i = 0; rc == TL_OK && i < names.count; i++) {
        const char *path = tl_arena_printf(arena, "%s%s%s", folder, slash, names.items[i]);
        struct stat info;
        if (lstat(path, &info) == 0 && S_ISDIR(info.st_mode))
            rc = names.items[i][0] == '.' ? TL_OK : add_folder(arena, path, found, err);
        else if (stat(path, &info) != 0) /* Reading it will say what is wrong. */
            add(arena, found, (struct tl_found_file){path});
        else if (S_ISREG(info.st_mode))
            add(arena, found, (struct tl_found_file){path, (uint64_t)info.st_size});
    }
    return rc;
}

enum tl_status tl_files_find(struct tl_arena *arena, const struct tl_strings *paths,
                             struct tl_found_files *found, struct tl_err *err)
{
    enum tl_status rc = TL_OK;
    *found = (struct tl_found_files){0};
    for (size_t i = 0; rc == TL_OK && i < paths->count; i++) {
        const char *path = strcmp(paths->items[i], "-") == 0 ? "/dev/stdin" : paths->items[i];
        struct stat info;
        if (stat(path, &info) != 0)
            rc = tl_err_errno(err, "%s", path);
        else if (S_ISDIR(info.st_mode))
            rc = add_folder(arena, path, found, err);
        else
            add(arena, found, (struct tl_found_file){path, (uint64_t)info.st_size, true});
    }
    return rc;
}
