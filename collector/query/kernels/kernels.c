/* Answers Query.Kernels, which is `tlens query`.
 * It picks the smallest table of profiles that has what the rows are grouped by, and reads it for
 * each selected run. match.h says which kernels are wanted, and rows.h merges their rollups. */
#include "base/hash.h"
#include "collector/query/coverage.h"
#include "collector/query/kernels/operator_rows.h"
#include "collector/query/kernels/rows.h"
#include "collector/query/shapes.h"
#include "model/codes.h"
#include "model/profile.h"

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
    uint64_t step_ns; /* 0 unless rows are grouped by time. */
    tl_kernels_response *response;

    const char *run;
    struct tl_catalog *catalog; /* That of the run being read, if rows need it. */
    struct tl_map labels_by_id; /* A cache, by the ids of the table's codes or sites. */
    struct tl_rollup rollup;
};

/* Sites that differ only in their tag become the same site, and so share a row. */
static tl_site *without_tag(struct tl_arena *arena, const tl_site *site)
{
    tl_site *untagged = tl_arena_copy(arena, site, sizeof *site);
    untagged->id = untagged->tag = 0;
    untagged->scope_kept = false;
    if (untagged->detail == TL_PB(SITE__DETAIL__NO_TAG))
        untagged->detail = TL_PB(SITE__DETAIL__FULL);
    untagged->id = tl_message_hash(untagged);
    return untagged;
}

/* Given the labels' code and site, fills in the others that rows are grouped by. */
static void describe(struct search *s, struct tl_row_labels *labels, const tl_tag *tag)
{
    struct tl_arena *arena = s->query->arena;
    unsigned by = s->rows.by;
    labels->kernel = tl_match_kernel(&s->match, s->run, labels->code);
    labels->run = s->run;
    labels->skipped = (tag != NULL && tag->trial) != (s->rows.request->trials != 0);
    if (!labels->kernel->wanted || labels->site == NULL)
        return;
    if (s->catalog != NULL)
        labels->linked = tl_catalog_link(s->catalog, labels->code, labels->site);
    if (by & TL_BY_BUILD) {
        labels->build_key = labels->linked.count == 1 ? 0 : labels->code->id;
        for (size_t i = 0; i < labels->linked.count; i++)
            labels->build_key += labels->linked.builds[i]->id;
    }
    if (by & TL_BY_SHAPE) {
        labels->shape = tl_shape_of(s->catalog, labels->code, labels->site, tag, labels->linked,
                                    &labels->arguments);
        labels->shape_key = tl_hash_text(0, labels->shape);
    }
    if (by & TL_BY_SCOPE) {
        bool kept = labels->site->detail == TL_PB(SITE__DETAIL__FULL) || labels->site->scope_kept;
        labels->scope = kept ? tl_tag_scope(arena, tag) : "(not kept)";
        labels->scope_key = tl_hash_text(0, labels->scope);
    }
    if (by & TL_BY_SITE) {
        labels->site = without_tag(arena, labels->site);
        labels->site_key = labels->site->id;
        uint64_t id = labels->site->previous_code;
        const tl_code *previous = id != 0 ? tl_reader_code(s->query->reader, s->run, id) : NULL;
        labels->previous = previous != NULL ? previous->name : "";
    }
}

static struct tl_row_labels *look_up(struct search *s, uint64_t id)
{
    struct tl_reader *reader = s->query->reader;
    struct tl_row_labels *labels = tl_arena_alloc(s->query->arena, sizeof *labels);
    if (s->table != TL_TABLE_RUN_CODES &&
        (labels->site = tl_reader_site(reader, s->run, id)) == NULL)
        return NULL;
    labels->code = tl_reader_code(reader, s->run, labels->site != NULL ? labels->site->code : id);
    if (labels->code == NULL)
        return NULL;
    describe(s, labels,
             labels->site != NULL ? tl_reader_tag(reader, s->run, labels->site->tag) : NULL);
    tl_map_put(&s->labels_by_id, id, labels);
    return labels;
}

/* Counts the launches that a TritonParse log lists, which have no times. */
static void add_logged(struct search *s, const tl_arguments *sample)
{
    struct tl_arena *arena = s->query->arena;
    struct tl_row_labels labels = {.code = TL_NEW(arena, code), .site = TL_NEW(arena, site)};
    labels.code->name = sample->kernel;
    labels.code->triton_hash = sample->triton_hash;
    labels.site->code = labels.code->id = tl_message_hash(labels.code);
    labels.site->grid = sample->grid;
    labels.site->n_grid = sample->n_grid;
    describe(s, &labels, NULL);
    if (s->rows.by & TL_BY_SHAPE) {
        labels.arguments = (tl_arguments *)sample;
        labels.shape = tl_shape_text(arena, sample);
        labels.shape_key = tl_hash_text(0, labels.shape);
    }
    if (labels.kernel->wanted && !labels.skipped)
        tl_rows_add(&s->rows, &labels, &(struct tl_rollup){.untimed = sample->launches});
}

/* Only for a run without other launches. A trace would hold the same launches again. */
static void read_logged(struct search *s, const struct tl_selected_run *run)
{
    struct tl_sources sources = tl_selected_sources(s->query, &s->selection, run);
    for (size_t i = 0; i < sources.count; i++) {
        const tl_source *source = sources.items[i]->source;
        struct tl_events logged = tl_tritonparse_launches(s->query, s->run, source);
        tl_rows_move_to(&s->rows, (struct tl_rows_position){
                                      .run = run, .source = source, .start_ns = run->start_ns});
        for (size_t j = 0; j < logged.count; j++)
            add_logged(s, logged.items[j]->arguments);
    }
}

static bool add_profile(void *user, struct tl_cursor packed)
{
    struct search *s = user;
    struct tl_cursor bytes;
    tl_profile_read_activity(&packed);
    for (uint64_t id; tl_profile_read_entry(&packed, &id, &bytes);) {
        struct tl_row_labels *labels = tl_map_get(&s->labels_by_id, id);
        if (labels == NULL || (labels->kernel->classed_by_run && labels->run != s->run))
            labels = look_up(s, id);
        if (labels == NULL)
            return false;
        if (labels->skipped)
            continue;
        /* Of an unwanted kernel only the total is needed, which is quicker to decode. */
        if (labels->kernel->wanted ? !tl_rollup_decode(&s->rollup, bytes)
                                   : !tl_rollup_decode_totals(&s->rollup, &bytes))
            return false;
        labels->kernel->total_ns += tl_rollup_all_ns(&s->rollup);
        *(labels->kernel->is_copy ? &s->rows.searched_copy_ns : &s->rows.searched_ns) +=
            tl_rollup_all_ns(&s->rollup);
        if (labels->kernel->wanted)
            tl_rows_add(&s->rows, labels, &s->rollup);
    }
    return !packed.failed;
}

static struct tl_span span_of(const struct search *s, const struct tl_selected_run *run)
{
    return (struct tl_span){
        .since_ns = TL_MAX(s->selection.span.since_ns, run->record->windows_from_ns),
        .until_ns = TL_MIN(s->selection.span.until_ns, run->record->windows_until_ns)};
}

static void read_part(struct search *s, struct tl_rows_position position, struct tl_sources sources,
                      struct tl_span span)
{
    struct tl_profile_scan scan = {.run = position.run->record,
                                   .table = s->table,
                                   .source = NULL,
                                   .span = span,
                                   .each = add_profile,
                                   .user = s};
    size_t scans = s->table == TL_TABLE_SOURCE_SITES ? sources.count : 1;
    for (size_t i = 0; i < scans; i++) {
        if (s->table == TL_TABLE_SOURCE_SITES) {
            position.source = sources.items[i]->source;
            scan.source = position.source->id.data;
        }
        tl_rows_move_to(&s->rows, position);
        tl_reader_profiles(s->query->reader, scan);
    }
}

/* A row's trend has a point for each run. If a row holds only one run, the run is read in parts,
 * and the trend has a point for each part. */
static void read_run(struct search *s, const struct tl_selected_run *run)
{
    struct tl_sources sources = {0};
    struct tl_span span = span_of(s, run);
    s->run = run->record->run->name;
    if (s->rows.by & (TL_BY_BUILD | TL_BY_SHAPE)) {
        tl_catalog_free(s->catalog);
        tl_map_free(&s->labels_by_id);
        s->catalog = tl_catalog_read(s->query, s->run);
    }
    if (run->record->logged && run->record->run->launches == 0)
        read_logged(s, run);
    if (s->table == TL_TABLE_SOURCE_SITES)
        sources = tl_selected_sources(s->query, &s->selection, run);
    if (s->step_ns == 0 && s->selection.count > 1 && !(s->rows.by & TL_BY_RUN)) {
        read_part(s, (struct tl_rows_position){.run = run, .start_ns = run->start_ns}, sources,
                  span);
        return;
    }
    uint64_t step_ns =
        s->step_ns != 0 ? s->step_ns : tl_run_step(run->record, span, TL_TREND_POINTS);
    for (uint64_t at_ns = span.since_ns / step_ns * step_ns; at_ns < span.until_ns;
         at_ns += step_ns)
        read_part(s, (struct tl_rows_position){.run = run, .start_ns = at_ns}, sources,
                  (struct tl_span){.since_ns = TL_MAX(at_ns, span.since_ns),
                                   .until_ns = TL_MIN(at_ns + step_ns, span.until_ns)});
}

/* With many runs, the index by kernel tells which hold no kernel of interest. Such a run adds only
 * to the total that shares are of. If all of it is in the span, its record has that sum, so its
 * profiles are not read. */
static void read_runs(struct search *s)
{
    bool narrowed = *s->match.word != '\0' || s->match.class != TL_CLASSES;
    bool use_index = narrowed && s->selection.count >= RUNS_WORTH_THE_INDEX &&
                     !s->selection.by_source && !s->rows.request->trials;
    struct tl_strings of_interest = {0};
    if (use_index)
        of_interest = tl_match_runs(&s->match, s->selection.span);
    for (size_t i = 0; i < s->selection.count; i++) {
        const struct tl_selected_run *run = &s->selection.runs[i];
        const tl_run_record *record = run->record;
        if (!use_index || record->logged || tl_strings_has(&of_interest, record->run->name) ||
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
    struct tl_span all = {.since_ns = TL_SPAN_END, .until_ns = 0};
    uint64_t longest_ns = 0;
    const tl_run_record *thinned = NULL;
    for (size_t i = 0; i < s->selection.count; i++) {
        struct tl_span span = span_of(s, &s->selection.runs[i]);
        if (tl_is_thinned(s->selection.runs[i].record, span))
            thinned = s->selection.runs[i].record;
        if (span.until_ns > span.since_ns) {
            all = (struct tl_span){.since_ns = TL_MIN(all.since_ns, span.since_ns),
                                   .until_ns = TL_MAX(all.until_ns, span.until_ns)};
            longest_ns = TL_MAX(longest_ns, span.until_ns - span.since_ns);
        }
    }
    s->step_ns = asked_ns != 0 ? asked_ns : tl_span_step(all, TIME_ROWS_WANTED);
    if (thinned != NULL && asked_ns % TL_THINNED_WINDOW_NS != 0)
        return tl_err_set(s->query->err, TL_INVALID,
                          "the older ten-second windows of run %s were removed by retention; "
                          "give a step that is a multiple of 3m, or a later time range",
                          thinned->run->name);
    if (thinned != NULL)
        s->step_ns = TL_MAX(s->step_ns, TL_THINNED_WINDOW_NS);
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
               : s->rows.request->trials || (s->rows.by & (TL_BY_BUILD | TL_BY_SHAPE | TL_BY_SCOPE))
                   ? TL_TABLE_RUN_SITES
                   : TL_TABLE_RUN_CODES;
    s->match.gives_classes = s->rows.by & (TL_BY_CLASS | TL_BY_KERNEL);
    read_runs(s);
    tl_rows_finish(&s->rows, response);
    tl_match_explain(&s->match, &s->selection, response);
}

static void describe_selection(const struct search *s)
{
    tl_kernels_response *response = s->response;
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
    bool of_kernels = !tl_is_by_operators(asked);
    if (rc == TL_OK && of_kernels)
        rc = tl_rows_init(&s.rows, query, asked);
    if (rc == TL_OK)
        rc = tl_select(query, asked->filter, &s.selection);
    if (rc == TL_OK && of_kernels)
        rc = choose_step(&s, asked->step_ns);
    if (rc == TL_OK && of_kernels)
        answer(&s);
    if (rc == TL_OK && (!of_kernels || asked->with_operators))
        rc = tl_operator_table_of(query, &s.selection, asked, &s.response->operators);
    if (rc == TL_OK)
        describe_selection(&s);
    tl_catalog_free(s.catalog);
    tl_rollup_free(&s.rollup);
    tl_map_free(&s.labels_by_id);
    tl_rows_free(&s.rows);
    tl_match_free(&s.match);
    return rc;
}
