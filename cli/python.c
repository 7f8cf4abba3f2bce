#include "cli/python.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/paths.h"

enum tl_status tl_python_export_hooks(struct tl_arena *arena, struct tl_err *err)
{
    const char *path, *others = getenv("PYTHONPATH");
    enum tl_status rc = tl_paths_installed(arena, "../lib/tlens/python", &path, err);
    if (rc != TL_OK)
        return rc;
    if (others != NULL && *others != '\0')
        path = tl_arena_printf(arena, "%s:%s", path, others);
    setenv("PYTHONPATH", path, true);
    return TL_OK;
}
