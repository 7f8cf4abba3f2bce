/* storage/repair/view.h: opens a damaged database for reading, through a scratch folder (a "view")
 * that RocksDB accepts. The folder has links to the tables, copies of the logs without their
 * unreadable parts, and a MANIFEST of its own, which may leave some tables out.
 * Threading: as in repair.h. */
#ifndef TL_STORAGE_REPAIR_VIEW_H
#define TL_STORAGE_REPAIR_VIEW_H
#include "storage/repair/state.h"

struct tl_view_table {
    const char *name; /* As in 000012.sst. */
    enum tl_family family;
    int level;
    struct tl_cursor least_key, greatest_key;
};

/* Zero it to start, and close it also after a failure. */
struct tl_view {
    struct tl_db db;
    struct tl_view_table *tables;
    size_t table_count;
    const char *path;
    struct tl_buf manifest;
    struct tl_arena arena;
};

/* Opens a view of all the tables, and reports the damage to the logs and the MANIFEST. */
enum tl_status tl_view_open(struct tl_view *view, struct tl_repair *repair);
/* Opens a view like `parent`, but for one table. A parent has one such view open at a time. */
enum tl_status tl_view_open_without(struct tl_view *view, const struct tl_view *parent,
                                    const struct tl_view_table *table, struct tl_err *err);
void tl_view_close(struct tl_view *view); /* Leaves it zeroed. */

#endif
