/* collector/query/judge/loader.h: reads a run's stored profiles into the profile views that
 * analysis/ works on.
 * Sites are in the query's arena, and views in `view_arena`. Both stay valid after the loader is
 * closed. Threading: the query's thread. */
#ifndef TL_COLLECTOR_QUERY_JUDGE_LOADER_H
#define TL_COLLECTOR_QUERY_JUDGE_LOADER_H
#include "analysis/collectives/groups.h"
#include "analysis/profile_view.h"
#include "collector/query/catalog.h"

/* In order of time, without overlap. */
struct tl_spans {
    struct tl_span *items;
    size_t count;
};

/* From the start of the first to the end of the last. There must be one. */
struct tl_span tl_spans_bounds(struct tl_spans spans);

struct tl_loader {
    struct tl_query *query;
    struct tl_arena *view_arena; /* The query's, unless a caller puts its own here for a while. */
    struct tl_rollup rollup;     /* Scratch space. */
    const tl_run_record *record;
    struct tl_sources sources; /* Only those that have a timed launch. */
    struct tl_catalog *catalog;
    struct tl_map sites, codes, tags; /* Caches, by id. */
    struct tl_map scopes;             /* Their names, by tag id. */
    struct tl_map types;              /* Kernel types, by code id. */
    struct tl_map summaries;          /* The items of `sources`, by the address of their source. */
    struct tl_groups groups;          /* Use tl_loader_groups. */
    bool only_totals;                 /* The run came from a file with sums, and no launches. */
};

/* Borrows the query and the record until the loader is closed. */
struct tl_loader tl_loader_open(struct tl_query *query, const tl_run_record *record);
void tl_loader_close(struct tl_loader *loader);

/* Whether the run came from a profiler's files. It then has no start-up to leave out, because a
 * profiler is started once the job is under way. */
bool tl_loader_is_imported(const struct tl_loader *loader);

/* For these two, `source` is that of one of the loader's sources, or NULL for all of them together.
 * The first gives a view for the caller to fill, and the second needs at least one span. */
struct tl_profile_view *tl_loader_empty_view(const struct tl_loader *loader,
                                             const tl_source *source, struct tl_span span);
struct tl_profile_view *tl_loader_read(struct tl_loader *loader, const tl_source *source,
                                       struct tl_spans spans);

/* The two halves of tl_loader_read, for a caller that wants only some rollups in its view. The
 * first visits each packed rollup with its site's id, and returns the activity. The second adds one
 * to a view, and sets *site to where it went, or to NULL if no view would include it. Both `each`
 * and the second return false if the data is damaged. */
struct tl_activity tl_loader_scan(const struct tl_loader *loader, const tl_source *source,
                                  struct tl_spans spans,
                                  bool (*each)(void *user, uint64_t id, struct tl_cursor rollup),
                                  void *user);
bool tl_loader_add(struct tl_loader *loader, struct tl_profile_view *view, uint64_t id,
                   struct tl_cursor rollup, struct tl_view_site **site);

/* Cuts the span into at most `parts` parts of a round length, and appends a view of each. */
void tl_loader_all_parts(struct tl_loader *loader, struct tl_span span, uint64_t parts,
                         struct tl_profile_views *views);
/* The same, but without a captured run's first window, which holds its start-up. */
void tl_loader_parts(struct tl_loader *loader, struct tl_span span, uint64_t parts,
                     struct tl_profile_views *views);

struct tl_groups *tl_loader_groups(struct tl_loader *loader); /* Those of a live run. */
/* Both return NULL for id 0, or if the reader has failed. */
const tl_code *tl_loader_code(struct tl_loader *loader, uint64_t id);
const tl_tag *tl_loader_tag(struct tl_loader *loader, uint64_t id);
/* Looks up a site's code, build, scope and shapes. Returns NULL if the reader has failed. The
 * result points to `site`, which must last as long. */
const struct tl_resolved_site *tl_loader_resolve(struct tl_loader *loader, const tl_site *site);
/* The same by the site's id. It also returns NULL for the site of an autotuning trial. */
const struct tl_resolved_site *tl_loader_site(struct tl_loader *loader, uint64_t id);

#endif
