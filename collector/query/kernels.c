/* Query.Kernels: chooses the stored profiles to read, and feeds their rollups to the rows. */
#include "collector/query/coverage.h"
#include "collector/query/rows.h"
#include "proto/profile.h"

enum {
    TIME_ROWS_WANTED = 48,
    TIME_ROWS_MAX = 10000,
    /* With fewer runs, reading them costs less than going through every known name. */
    RUNS_WORTH_THE_INDEX = 64,
};

struct search {
    struct tl_query *query;
    struct tl_selection selection;
    struct tl_match match;
    struct tl_rows rows;
    enum tl_table table;
    uint64_t step_ns; /* Of rows by time. */
    tl_kernels_response *response;

    const char *run;
    struct tl_map whats; /* By the ids in the table. */
    struct tl_rollup rollup;
};

static struct tl_what *look_up(struct search *s, uint64_t id)
{
    struct tl_reader *reader = s->query->reader;
    struct tl_what what = {.previous = ""};
    if (s->table != TL_TABLE_RUN_CODES && (what.site = tl_reader_site(reader, s->run, id)) == NULL)
        return NULL;
    what.code = tl_reader_code(reader, s->run, what.site != NULL ? what.site->code : id);
    if (what.code == NULL)
        return NULL;
    what.kernel = tl_match_kernel(&s->match, what.code);
    if ((s->rows.by & TL_BY_SITE) && what.site != NULL && what.site->previous_code != 0) {
        const tl_code *previous = tl_reader_code(reader, s->run, what.site->previous_code);
        what.previous = previous != NULL ? previous->name : "";
    }
    struct tl_what *kept = tl_arena_copy(s->query->arena, &what, sizeof what);
    tl_map_put(&s->whats, id, kept);
    return kept;
}

static bool add_profile(void *user, struct tl_cursor packed)
{
    struct search *s = user;
    struct tl_cursor bytes;
    tl_profile_read_activity(&packed);
    for (uint64_t id; tl_profile_read_entry(&packed, &id, &bytes);) {
        struct tl_what *what = tl_map_get(&s->whats, id);
        if (what == NULL && (what = look_up(s, id)) == NULL)
            return false;
        if (what->kernel->wanted ? !tl_rollup_decode(&s->rollup, bytes)
                                 : !tl_rollup_decode_totals(&s->rollup, &bytes))
            return false;
        what->kernel->total_ns += s->rollup.total_ns;
        *(what->kernel->is_copy ? &s->rows.searched_copy_ns : &s->rows.searched_ns) +=
            s->rollup.total_ns;
        if (what->kernel->wanted)
            tl_rows_add(&s->rows, what, &s->rollup);
    }
    return !packed.failed;
}

static struct tl_span span_of(const struct search *s, const struct tl_selected_run *run)
{
    return (struct tl_span){TL_MAX(s->selection.span.since_ns, run->record->windows_from_ns),
                            TL_MIN(s->selection.span.until_ns, run->record->windows_until_ns)};
}

/* The shortest round step that cuts the span into at most `parts`. From three minutes up, each is
 * a multiple of a stored window. */
static uint64_t step_for(struct tl_span span, uint64_t parts)
{
    static const uint64_t STEPS_NS[] = {
        10 * TL_SECOND, 20 * TL_SECOND, 30 * TL_SECOND, TL_MINUTE,   3 * TL_MINUTE, 6 * TL_MINUTE,
        15 * TL_MINUTE, 30 * TL_MINUTE, TL_HOUR,        2 * TL_HOUR, 3 * TL_HOUR,   6 * TL_HOUR,
        12 * TL_HOUR,   TL_DAY,         2 * TL_DAY,     7 * TL_DAY,  30 * TL_DAY,   365 * TL_DAY,
    };
    size_t i = 0;
    while (i + 1 < TL_COUNT(STEPS_NS) && span.until_ns > span.since_ns &&
           (span.until_ns - 1) / STEPS_NS[i] - span.since_ns / STEPS_NS[i] >= parts)
        i++;
    return STEPS_NS[i];
}

static void read_part(struct search *s, struct tl_where where, struct tl_sources sources,
                      struct tl_span span)
{
    struct tl_profile_scan scan = {where.run->record, s->table, NULL, span, add_profile, s};
    size_t scans = s->table == TL_TABLE_SOURCE_SITES ? sources.count : 1;
    for (size_t i = 0; i < scans; i++) {
        if (s->table == TL_TABLE_SOURCE_SITES) {
            where.source = sources.items[i]->source;
            scan.source = where.source->id.data;
        }
        tl_rows_move_to(&s->rows, where);
        tl_reader_profiles(s->query->reader, scan);
    }
}

/* A trend has a point for each run or, where a row has only one run, for each part of its time. */
static void read_run(struct search *s, const struct tl_selected_run *run)
{
    struct tl_sources sources = {0};
    struct tl_span span = span_of(s, run);
    s->run = run->record->run->name;
    if (s->table == TL_TABLE_SOURCE_SITES)
        sources = tl_selected_sources(s->query, &s->selection, run);
    if (s->step_ns == 0 && s->selection.count > 1 && !(s->rows.by & TL_BY_RUN)) {
        read_part(s, (struct tl_where){run, .start_ns = run->start_ns}, sources, span);
        return;
    }
    uint64_t step_ns = s->step_ns != 0 ? s->step_ns : step_for(span, TL_TREND_POINTS);
    for (uint64_t at_ns = span.since_ns / step_ns * step_ns; at_ns < span.until_ns;
         at_ns += step_ns)
        read_part(
            s, (struct tl_where){run, .start_ns = at_ns}, sources,
            (struct tl_span){TL_MAX(at_ns, span.since_ns), TL_MIN(at_ns + step_ns, span.until_ns)});
}

/* A run with no kernel of interest adds only to the whole that shares are of, and if all of it is
 * searched, its record has that sum. */
static void read_runs(struct search *s)
{
    bool narrowed = *s->match.word != '\0' || s->match.class != TL_CLASSES;
    bool use_index =
        narrowed && s->selection.count >= RUNS_WORTH_THE_INDEX && !s->selection.by_source;
    struct tl_strings of_interest = {0};
    if (use_index)
        of_interest = tl_match_runs(&s->match, s->selection.span);
    for (size_t i = 0; i < s->selection.count; i++) {
        const struct tl_selected_run *run = &s->selection.runs[i];
        const tl_run_record *record = run->record;
        if (!use_index || tl_strings_has(&of_interest, record->run->name) ||
            record->windows_from_ns < s->selection.span.since_ns ||
            record->windows_until_ns > s->selection.span.until_ns) {
            read_run(s, run);
        } else {
            s->rows.searched_ns += record->run->total_ns;
            s->rows.searched_copy_ns += record->run->copies_ns;
        }
    }
}

static enum tl_status choose_step(struct search *s, uint64_t asked_ns)
{
    if (!(s->rows.by & TL_BY_TIME))
        return asked_ns == 0 ? TL_OK
                             : tl_err_set(s->query->err, TL_INVALID, "a step is for rows by time");
    if (asked_ns % TL_WINDOW_NS != 0 || asked_ns > TL_SPAN_END)
        return tl_err_set(s->query->err, TL_INVALID, "a step must be a multiple of 10s");
    struct tl_span all = {TL_SPAN_END, 0};
    uint64_t longest_ns = 0;
    for (size_t i = 0; i < s->selection.count; i++) {
        struct tl_span span = span_of(s, &s->selection.runs[i]);
        if (span.until_ns > span.since_ns) {
            all = (struct tl_span){TL_MIN(all.since_ns, span.since_ns),
                                   TL_MAX(all.until_ns, span.until_ns)};
            longest_ns = TL_MAX(longest_ns, span.until_ns - span.since_ns);
        }
    }
    s->step_ns = asked_ns != 0 ? asked_ns : step_for(all, TIME_ROWS_WANTED);
    if (longest_ns / s->step_ns > TIME_ROWS_MAX)
        return tl_err_set(s->query->err, TL_INVALID,
                          "that step makes over %d rows; lengthen it or shorten the time range",
                          TIME_ROWS_MAX);
    return TL_OK;
}

static void answer(struct search *s)
{
    tl_kernels_response *response = s->response;
    s->table = s->selection.by_source || (s->rows.by & (TL_BY_RANK | TL_BY_HOST))
                   ? TL_TABLE_SOURCE_SITES
               : s->rows.by & TL_BY_SITE ? TL_TABLE_RUN_SITES
                                         : TL_TABLE_RUN_CODES;
    read_runs(s);
    tl_rows_finish(&s->rows, response);
    tl_match_explain(&s->match, &s->selection, response);
    response->coverage = tl_coverage_of(s->query, &s->selection);
    response->filter = s->selection.filter;
    response->step_ns = s->step_ns;
    response->suggestions = s->selection.suggestions.items;
    response->n_suggestions = s->selection.suggestions.count;
}

enum tl_status tl_query_kernels(struct tl_query *query, const void *request, void *response)
{
    const tl_kernels_request *asked = request;
    struct search s = {.query = query, .response = response};
    enum tl_status rc = tl_match_init(&s.match, query, asked);
    if (rc == TL_OK)
        rc = tl_rows_init(&s.rows, query, asked);
    if (rc == TL_OK)
        rc = tl_select(query, asked->filter, &s.selection);
    if (rc == TL_OK)
        rc = choose_step(&s, asked->step_ns);
    if (rc == TL_OK)
        answer(&s);
    tl_rollup_free(&s.rollup);
    tl_map_free(&s.whats);
    tl_rows_free(&s.rows);
    tl_match_free(&s.match);
    return rc;
}
