/* A row's key is a hash of everything that the request groups by. What it does not group by is left
 * zero or empty, and so merges. */
#include "collector/query/kernels/rows.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"
#include "base/hash.h"
#include "model/names.h"
#include "trace/builds.h"

/* In the order of the bits of tl_by. */
static const char *const BY_NAMES[] = {"kernel", "class", "build", "site",  "rank",
                                       "host",   "run",   "time",  "shape", "scope"};
enum sort { TOTAL, LAUNCHES, MEAN, P50, P99, MAX, NAME, BY_GROUP };
static const char *const SORT_NAMES[] = {"total", "launches", "mean", "p50", "p99", "max", "name"};

enum { WIDE_BUCKETS = 128 }; /* From here on, searching a row's sketch costs more than the rest. */

/* Those parts of a position that rows are grouped by. */
struct tl_rows_group {
    uint64_t key, start_ns, run_start_ns;
    char *run, *host;
    uint64_t rank; /* UINT64_MAX for none. */
};

struct point {
    struct tl_rows_position position;
    uint64_t timed, total_ns;
};

struct tl_rows_entry {
    struct tl_row_labels labels;
    const struct tl_rows_group *group;
    struct tl_rollup rollup;
    TL_VEC(struct point) points;

    /* For sorting. */
    uint64_t key, sort_value;
    enum sort sort;
    const char *shown_name; /* The bare name, with which a table's short form of it begins. */
    tl_row *row;
};

static enum tl_status find_name(const char *name, const char *const *names, size_t count,
                                const char *verb, size_t *index, struct tl_query *query)
{
    const char *choices = "";
    for (*index = 0; *index < count; ++*index) {
        if (strcasecmp(name, names[*index]) == 0)
            return TL_OK;
        const char *joint = *index == 0 ? "" : *index + 1 < count ? ", " : " or ";
        choices = tl_arena_printf(query->arena, "%s%s%s", choices, joint, names[*index]);
    }
    return tl_err_set(query->err, TL_INVALID, "cannot %s by '%s'; use %s", verb, name, choices);
}

enum tl_status tl_rows_init(struct tl_rows *rows, struct tl_query *query,
                            const tl_kernels_request *request)
{
    *rows = (struct tl_rows){.arena = query->arena,
                             .reader = query->reader,
                             .request = request,
                             .by = request->n_by ? 0 : TL_BY_KERNEL,
                             .sort = BY_GROUP};
    rows->wide_durations = tl_arena_alloc(query->arena, sizeof *rows->wide_durations);
    for (size_t i = 0, bit; i < request->n_by; i++) {
        if (find_name(request->by[i], BY_NAMES, TL_COUNT(BY_NAMES), "group", &bit, query) != TL_OK)
            return tl_err_set(query->err, TL_INVALID, "%s; or operator, module, line or phase",
                              tl_arena_strdup(query->arena, query->err->msg));
        rows->by |= 1U << bit;
    }
    if (rows->by & TL_BY_SITE) /* A site implies its build, and a build its kernel. */
        rows->by |= TL_BY_BUILD;
    if (rows->by & (TL_BY_BUILD | TL_BY_SHAPE))
        rows->by |= TL_BY_KERNEL;
    if (*request->sort == '\0')
        return TL_OK;
    return find_name(request->sort, SORT_NAMES, TL_COUNT(SORT_NAMES), "sort", &rows->sort, query);
}

static void settle_wide_row(struct tl_rows *rows)
{
    if (rows->wide_row == NULL)
        return;
    struct tl_sketch gained = {0};
    tl_histogram_move(rows->wide_durations, &gained);
    tl_sketch_merge(&rows->wide_row->rollup.sketch, &gained);
    tl_sketch_free(&gained);
    rows->wide_row = NULL;
}

/* A rank's row takes in thousands of sites, each of which adds a few buckets to a wide sketch. A
 * histogram needs no search for them, but is too large for every row to have one. */
static void merge(struct tl_rows *rows, struct tl_rows_entry *entry, struct tl_rollup rollup)
{
    if (rows->wide_row == NULL && entry->rollup.sketch.count >= WIDE_BUCKETS &&
        !entry->labels.kernel->is_copy)
        rows->wide_row = entry;
    if (entry == rows->wide_row) {
        for (size_t i = 0; i < rollup.sketch.count; i++)
            tl_histogram_add(rows->wide_durations, rollup.sketch.items[i]);
        rollup.sketch.count = 0;
    }
    tl_rollup_merge(&entry->rollup, &rollup);
}

void tl_rows_move_to(struct tl_rows *rows, struct tl_rows_position position)
{
    settle_wide_row(rows);
    struct tl_rows_group group = {.run = "", .host = "", .rank = UINT64_MAX};
    if (rows->by & TL_BY_TIME)
        group.start_ns = position.start_ns;
    if (rows->by & TL_BY_RUN) {
        group.run = position.run->record->run->name;
        group.run_start_ns = position.run->start_ns;
    }
    if (rows->by & TL_BY_HOST)
        group.host = position.source->host;
    if ((rows->by & TL_BY_RANK) && tl_source_has_rank(position.source))
        group.rank = position.source->rank;
    uint64_t numbers[] = {group.start_ns, group.rank};
    group.key =
        tl_hash_text(tl_hash_text(tl_hash(0, numbers, sizeof numbers), group.run), group.host);

    rows->position = position;
    rows->group = tl_map_get(&rows->groups_by_key, group.key);
    if (rows->group == NULL) {
        rows->group = tl_arena_copy(rows->arena, &group, sizeof group);
        tl_map_put(&rows->groups_by_key, group.key, rows->group);
    }
}

static void add_to_trend(struct tl_rows_entry *entry, struct tl_rows_position position,
                         const struct tl_rollup *rollup)
{
    size_t count = entry->points.count;
    if (count == 0 || entry->points.items[count - 1].position.run != position.run ||
        entry->points.items[count - 1].position.start_ns != position.start_ns)
        TL_VEC_PUSH(&entry->points, (struct point){.position = position});
    struct point *last = &entry->points.items[entry->points.count - 1];
    last->timed += rollup->timed;
    last->total_ns += rollup->total_ns;
}

void tl_rows_add(struct tl_rows *rows, const struct tl_row_labels *labels,
                 const struct tl_rollup *rollup)
{
    assert(rows->group != NULL); /* tl_rows_move_to comes first. */
    uint64_t parts[] = {
        rows->group->key,
        labels->kernel->is_copy,
        rows->by & TL_BY_CLASS ? labels->kernel->class : 0,
        rows->by & TL_BY_KERNEL ? labels->kernel->id : 0,
        labels->build_key,
        labels->site_key,
        labels->shape_key,
        labels->scope_key,
    };
    uint64_t key = tl_hash(0, parts, sizeof parts);
    struct tl_rows_entry *entry = tl_map_get(&rows->rows_by_key, key);
    if (entry == NULL) {
        entry = tl_arena_alloc(rows->arena, sizeof *entry);
        *entry = (struct tl_rows_entry){
            .labels = *labels, .group = rows->group, .key = key, .sort = (enum sort)rows->sort};
        tl_map_put(&rows->rows_by_key, key, entry);
        TL_VEC_PUSH(&rows->entries, entry);
    }
    if (entry->labels.kernel->class == TL_CLASS_OTHER) /* A later run may have the kernel's IR. */
        entry->labels.kernel = labels->kernel;
    merge(rows, entry, *rollup);
    if (rollup->timed > 0 && !(rows->by & TL_BY_TIME))
        add_to_trend(entry, rows->position, rollup);
}

/* A row that is not one kernel's is named by the values that it is grouped by. */
static char *name_of(const struct tl_rows *rows, const tl_row *row,
                     const struct tl_row_labels *labels)
{
    if (rows->by & TL_BY_KERNEL)
        return labels->kernel->name;
    struct tl_buf name = {0};
    char start[32];
    struct tm utc;
    gmtime_r(&(time_t){(time_t)(row->start_ns / TL_SECOND)}, &utc);
    strftime(start, sizeof start, "%FT%TZ", &utc);
    if (rows->by & TL_BY_CLASS)
        tl_buf_printf(&name, " %s", row->class_);
    if (rows->by & TL_BY_SCOPE)
        tl_buf_printf(&name, " %s", *row->scope != '\0' ? row->scope : "none");
    if (rows->by & TL_BY_TIME)
        tl_buf_printf(&name, " %s", start);
    if (rows->by & TL_BY_RUN)
        tl_buf_printf(&name, " %s", row->run);
    if (rows->by & TL_BY_HOST)
        tl_buf_printf(&name, " %s", *row->host != '\0' ? row->host : "unknown");
    if (row->ranked_case == TL_PB(ROW__RANKED_RANK))
        tl_buf_printf(&name, " %" PRIu32, row->rank);
    else if (rows->by & TL_BY_RANK)
        tl_buf_text(&name, " none");
    char *copy = tl_arena_strdup(rows->arena, tl_buf_str(&name) + 1);
    tl_buf_free(&name);
    return copy;
}

static void fill_keys(const struct tl_rows *rows, const struct tl_rows_entry *entry, tl_row *row)
{
    const struct tl_row_labels *labels = &entry->labels;
    if (rows->by & (TL_BY_CLASS | TL_BY_KERNEL))
        row->class_ = (char *)tl_class_name(labels->kernel->class);
    if (rows->by & TL_BY_BUILD) {
        row->code = labels->code;
        row->link = labels->linked.link;
        for (size_t i = 0; i < labels->linked.count; i++)
            TL_APPEND(rows->arena, row, builds, labels->linked.builds[i]->id);
        if (labels->linked.count == 1)
            row->config = tl_build_config(rows->arena, labels->linked.builds[0]);
    }
    if (rows->by & TL_BY_SHAPE) {
        row->site = labels->site;
        row->shape = labels->shape;
        row->arguments = labels->arguments;
    }
    if (rows->by & TL_BY_SCOPE)
        row->scope = labels->scope;
    if (rows->by & TL_BY_SITE) {
        row->site = labels->site;
        row->previous_kernel = labels->previous;
    }
    if (entry->group->rank != UINT64_MAX) {
        row->ranked_case = TL_PB(ROW__RANKED_RANK);
        row->rank = (uint32_t)entry->group->rank;
    }
    row->host = entry->group->host;
    row->run = entry->group->run;
    row->start_ns = entry->group->start_ns;
    row->name = name_of(rows, row, labels);
}

static void fill_statistics(const struct tl_rows *rows, const struct tl_rows_entry *entry,
                            tl_row *row)
{
    const struct tl_rollup *rollup = &entry->rollup;
    row->launches = tl_rollup_all_launches(rollup);
    row->estimated = rollup->extrapolated.launches;
    row->untimed = rollup->untimed;
    row->total_ns = tl_rollup_all_ns(rollup);
    row->p50_ns = tl_rollup_quantile_ns(rollup, 0.5);
    row->p99_ns = tl_rollup_quantile_ns(rollup, 0.99);
    row->mean_ns = tl_rollup_mean_ns(rollup);
    row->min_ns = rollup->min_ns;
    row->max_ns = rollup->max_ns;
    row->bytes = rollup->bytes + rollup->extrapolated.bytes;
    uint64_t all_ns = entry->labels.kernel->is_copy ? rows->searched_copy_ns : rows->searched_ns;
    row->share = all_ns > 0 ? (double)row->total_ns / (double)all_ns : 0;
}

static const tl_run *run_of(const struct point *point)
{
    return point->position.run->record->run;
}

/* A run begins and ends partway through its first and last parts. One with few launches has another
 * mix of them than the rest, and would bend the trend. */
static bool is_partial(const struct point *end, const struct point *neighbour)
{
    return end->position.run == neighbour->position.run && end->timed < neighbour->timed / 2;
}

/* Takes the latest points, filling the array from its end. Other jobs give the same kernel other
 * work, so a trend keeps to the job that ran the kernel last. */
static void fill_trend(struct tl_arena *arena, const struct tl_rows_entry *entry, tl_row *row)
{
    const struct point *points = entry->points.items;
    size_t first = 0, count = entry->points.count;
    if (count > 1 && is_partial(&points[0], &points[1]))
        first++;
    if (count > 1 && is_partial(&points[count - 1], &points[count - 2]))
        count--;
    tl_point **end =
        (tl_point **)tl_arena_alloc(arena, TL_TREND_POINTS * sizeof *end) + TL_TREND_POINTS;
    for (size_t i = count; i > first && row->n_trend < TL_TREND_POINTS; i--) {
        const struct point *kept = &points[i - 1];
        if (strcmp(run_of(kept)->job, run_of(&points[count - 1])->job) != 0)
            continue;
        row->trend = end - ++row->n_trend;
        tl_point *point = row->trend[0] = TL_NEW(arena, row__point);
        point->run = run_of(kept)->name;
        point->start_ns = kept->position.start_ns;
        point->mean_ns = tl_rollup_mean_ns(
            &(struct tl_rollup){.timed = kept->timed, .total_ns = kept->total_ns});
    }
}

/* Adds the large parts of a row, which sorting does not need. */
static tl_row *complete(const struct tl_rows *rows, const struct tl_rows_entry *entry)
{
    for (unsigned percent = 0; rows->request->with_percentiles && percent <= 100; percent++)
        TL_APPEND(rows->arena, entry->row, percentiles_ns,
                  tl_rollup_quantile_ns(&entry->rollup, percent / 100.0));
    fill_trend(rows->arena, entry, entry->row);
    return entry->row;
}

static int by_group(const struct tl_rows_group *x, const struct tl_rows_group *y)
{
    int orders[] = {TL_COMPARE(x->start_ns, y->start_ns),
                    TL_COMPARE(x->run_start_ns, y->run_start_ns), strcmp(x->run, y->run),
                    strverscmp(x->host, y->host), TL_COMPARE(x->rank, y->rank)};
    for (size_t i = 0; i < TL_COUNT(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return 0;
}

/* The order is total, so that the same data always gives the same answer. */
static int in_order(const void *a, const void *b)
{
    const struct tl_rows_entry *x = *(struct tl_rows_entry *const *)a;
    const struct tl_rows_entry *y = *(struct tl_rows_entry *const *)b;
    int order = x->sort == BY_GROUP ? by_group(x->group, y->group) : 0;
    if (order == 0)
        order = TL_COMPARE(y->sort_value, x->sort_value);
    if (order == 0 && x->sort == NAME)
        order = strverscmp(x->shown_name, y->shown_name);
    if (order == 0)
        order = strverscmp(x->row->name, y->row->name);
    if (order == 0)
        order = by_group(x->group, y->group);
    return order != 0 ? order : TL_COMPARE(x->key, y->key);
}

void tl_rows_finish(struct tl_rows *rows, tl_kernels_response *response)
{
    size_t count = rows->entries.count;
    settle_wide_row(rows);
    response->searched_ns = rows->searched_ns;
    for (size_t i = 0; i < count; i++) {
        if (!tl_reader_is_within_limit(rows->reader))
            return;
        struct tl_rows_entry *entry = rows->entries.items[i];
        tl_row *row = entry->row = TL_NEW(rows->arena, row);
        fill_keys(rows, entry, row);
        fill_statistics(rows, entry, row);
        uint64_t sort_values[] = {
            [TOTAL] = row->total_ns,
            [LAUNCHES] = row->launches,
            [MEAN] = row->mean_ns,
            [P50] = row->p50_ns,
            [P99] = row->p99_ns,
            [MAX] = row->max_ns,
            [NAME] = 0,
            [BY_GROUP] = row->total_ns,
        };
        entry->sort_value = sort_values[rows->sort];
        if (rows->sort == NAME)
            entry->shown_name = tl_name_bare(rows->arena, row->name);
    }
    tl_sort(rows->entries.items, count, sizeof *rows->entries.items, in_order);

    uint64_t limit = rows->request->limit > 0 ? rows->request->limit : UINT64_MAX;
    for (size_t i = 0; i < count && tl_reader_is_within_limit(rows->reader); i++) {
        const struct tl_rows_entry *entry =
            rows->entries.items[rows->request->reverse ? count - 1 - i : i];
        if (entry->labels.kernel->is_copy && response->copies_matched++ < limit)
            TL_APPEND(rows->arena, response, copies, complete(rows, entry));
        if (!entry->labels.kernel->is_copy && response->kernels_matched++ < limit)
            TL_APPEND(rows->arena, response, kernels, complete(rows, entry));
    }
}

void tl_rows_free(struct tl_rows *rows)
{
    for (size_t i = 0; i < rows->entries.count; i++) {
        tl_rollup_free(&rows->entries.items[i]->rollup);
        tl_mem_free(rows->entries.items[i]->points.items);
    }
    tl_mem_free(rows->entries.items);
    tl_map_free(&rows->rows_by_key);
    tl_map_free(&rows->groups_by_key);
}
