/* collector/query/kernels/rows.h: the GROUP BY of a kernel query. It merges rollups into rows, and
 * then sorts and limits them.
 * The caller moves to a position (a run, a source and a time), adds the rollups that it reads
 * there, and repeats. Rows are in the query's arena. Threading: the query's thread. */
#ifndef TL_COLLECTOR_QUERY_KERNELS_ROWS_H
#define TL_COLLECTOR_QUERY_KERNELS_ROWS_H
#include "collector/query/catalog.h"
#include "collector/query/kernels/match.h"
#include "model/rollup.h"

enum { TL_TREND_POINTS = 12 };

/* What rows can be grouped by. */
enum tl_by {
    TL_BY_KERNEL = 1 << 0,
    TL_BY_CLASS = 1 << 1,
    TL_BY_BUILD = 1 << 2,
    TL_BY_SITE = 1 << 3,
    TL_BY_RANK = 1 << 4,
    TL_BY_HOST = 1 << 5,
    TL_BY_RUN = 1 << 6,
    TL_BY_TIME = 1 << 7,
    TL_BY_SHAPE = 1 << 8,
    TL_BY_SCOPE = 1 << 9,
};

/* What a rollup's launches ran. */
struct tl_row_labels {
    struct tl_kernel *kernel;
    const char *run; /* The run in which they were looked up. */
    tl_code *code;
    tl_site *site;  /* NULL if the rollup came from the table by code. */
    char *previous; /* The site's previous kernel, if rows are by site. */
    /* Each of these is set only if rows are grouped by it. The keys are their hashes, or 0. */
    struct tl_linked linked;
    char *shape, *scope;
    tl_arguments *arguments;
    uint64_t build_key, site_key, shape_key, scope_key;
    /* The request wants either autotuning's trials or all else, and this is the other sort. */
    bool skipped;
};

/* Where and when a rollup's launches ran. Each pair of run and start is one point of a row's trend,
 * so positions must come in order of time. */
struct tl_rows_position {
    const struct tl_selected_run *run;
    const tl_source *source; /* NULL unless the table by source is read. */
    uint64_t start_ns;
};

struct tl_rows {
    struct tl_arena *arena;
    struct tl_reader *reader;
    const tl_kernels_request *request;
    unsigned by; /* Bits of enum tl_by. */
    size_t sort;
    struct tl_map rows_by_key, groups_by_key;
    TL_VEC(struct tl_rows_entry *) entries;
    struct tl_rows_position position;
    struct tl_rows_group *group;
    /* The durations that one row has gained at this position. Its sketch has yet to get them. */
    struct tl_rows_entry *wide_row;
    struct tl_histogram *wide_durations;
    /* The time of all kernels, and all copies, that were searched. The caller adds to them, and a
     * row's share is a part of one. */
    uint64_t searched_ns, searched_copy_ns;
};

/* TL_INVALID for an unknown name to group or sort by. Free the rows also on failure. */
enum tl_status tl_rows_init(struct tl_rows *rows, struct tl_query *query,
                            const tl_kernels_request *request);
void tl_rows_move_to(struct tl_rows *rows, struct tl_rows_position position);
void tl_rows_add(struct tl_rows *rows, const struct tl_row_labels *labels,
                 const struct tl_rollup *rollup);
/* Sorts and limits the rows, and puts them in the response. It stops if the reader's limit is
 * passed. */
void tl_rows_finish(struct tl_rows *rows, tl_kernels_response *response);
void tl_rows_free(struct tl_rows *rows);

#endif
