/* Answers Export.Tables, which gives `tlens export --parquet` a run's data page by page. Each page
 * is a page of the run's archive without its events and IR, plus what only a query can work out:
 * each code's class, and the builds that it ran. */
#include "base/hash.h"
#include "collector/query/catalog.h"
#include "collector/query/kernels/match.h"
#include "model/columns.h"
#include "model/profile.h"

struct page {
    struct tl_query *query;
    tl_tables_response *answer;
    const struct tl_selected_run *selected;
    const char *run;
    struct tl_span span;
    struct tl_catalog *catalog;
    struct tl_match match;
    struct tl_map codes, tags, links; /* Those that the page has so far. */
    tl_batch *batch;                  /* The one whose launches are being read. */
};

static void add_class(struct page *p, tl_code *code)
{
    if (tl_map_get(&p->codes, code->id) != NULL)
        return;
    tl_map_put(&p->codes, code->id, code);
    tl_code_class *class = TL_NEW(p->query->arena, tables_response__class);
    class->code = code->id;
    class->name = (char *)tl_class_name(tl_match_kernel(&p->match, p->run, code)->class);
    TL_APPEND(p->query->arena, p->answer, classes, class);
}

static void add_link(struct page *p, const tl_site *site)
{
    const tl_code *code = tl_map_get(&p->codes, site->code);
    size_t grid_bytes = site->n_grid * sizeof *site->grid,
           block_bytes = site->n_block * sizeof *site->block;
    uint64_t key = tl_hash(tl_hash(site->code, site->grid, grid_bytes), site->block, block_bytes);
    if (code == NULL || p->catalog->count == 0 || tl_map_get(&p->links, key) != NULL)
        return;
    tl_map_put(&p->links, key, p);
    struct tl_linked linked = tl_catalog_link(p->catalog, code, site);
    if (linked.count == 0)
        return;
    struct tl_arena *arena = p->query->arena;
    tl_build_link *link = TL_NEW(arena, tables_response__link);
    link->code = site->code;
    for (size_t i = 0; i < site->n_grid; i++)
        TL_APPEND(arena, link, grid, site->grid[i]);
    for (size_t i = 0; i < site->n_block; i++)
        TL_APPEND(arena, link, block, site->block[i]);
    link->link = linked.link;
    link->build = linked.count == 1 ? linked.builds[0]->id : 0;
    TL_APPEND(arena, p->answer, links, link);
}

/* A launch's code and tag may have been on an earlier page only, or have arrived since. */
static void describe_launch(void *user, const struct tl_launch *launch)
{
    struct page *p = user;
    struct tl_reader *reader = p->query->reader;
    tl_code *code;
    tl_tag *tag;
    if (tl_map_get(&p->codes, launch->code) == NULL &&
        (code = tl_reader_code(reader, p->run, launch->code)) != NULL) {
        TL_APPEND(p->query->arena, p->batch, codes, code);
        add_class(p, code);
    }
    if (tl_map_get(&p->tags, launch->tag) == NULL &&
        (tag = tl_reader_tag(reader, p->run, launch->tag)) != NULL) {
        TL_APPEND(p->query->arena, p->batch, tags, tag);
        tl_map_put(&p->tags, tag->id, tag);
    }
    struct tl_launch form = *launch;
    add_link(p, &(tl_site){.code = form.code,
                           .grid = form.grid,
                           .n_grid = form.grid[0] > 0 ? TL_COUNT(form.grid) : 0,
                           .block = form.block,
                           .n_block = form.block[0] > 0 ? TL_COUNT(form.block) : 0});
}

static void keep_to_span(struct tl_span span, tl_batch *batch)
{
    size_t kept = 0;
    for (size_t i = 0; i < batch->n_windows; i++)
        if (batch->windows[i]->start_ns >= span.since_ns &&
            batch->windows[i]->start_ns < span.until_ns)
            batch->windows[kept++] = batch->windows[i];
    batch->n_windows = kept;
    const tl_launch_chunk *raw = batch->raw;
    if (raw != NULL && raw->end_ns > 0 &&
        (raw->end_ns < span.since_ns || raw->start_ns >= span.until_ns))
        batch->raw = NULL;
}

/* Returns false if its launch chunk is damaged. */
static bool add_batch(struct page *p, tl_batch *batch)
{
    if (batch->n_windows == 0 && batch->raw == NULL)
        return true;
    TL_APPEND(p->query->arena, p->answer, batches, batch);
    for (size_t i = 0; i < batch->n_codes; i++)
        add_class(p, batch->codes[i]);
    for (size_t i = 0; i < batch->n_tags; i++)
        tl_map_put(&p->tags, batch->tags[i]->id, batch->tags[i]);
    for (size_t i = 0; i < batch->n_sites; i++)
        add_link(p, batch->sites[i]);
    p->batch = batch;
    return batch->raw == NULL ||
           tl_columns_decode(tl_cursor_of(batch->raw->columns.data, batch->raw->columns.len),
                             describe_launch, p);
}

/* The launches that a TritonParse log lists have no times and no rollups. Query.Kernels counts
 * them in a run that has no others, so they get a window here. */
static void add_logged(struct page *p, tl_source *source)
{
    struct tl_arena *arena = p->query->arena;
    struct tl_events logged = tl_tritonparse_launches(p->query, p->run, source);
    struct tl_profile profile = {0};
    tl_batch *batch = TL_NEW(arena, batch);
    batch->source = source;
    for (size_t i = 0; i < logged.count; i++) {
        const tl_arguments *sample = logged.items[i]->arguments;
        tl_code *code = TL_NEW(arena, code);
        tl_site *site = TL_NEW(arena, site);
        code->name = sample->kernel;
        code->triton_hash = sample->triton_hash;
        site->code = code->id = tl_message_hash(code);
        site->grid = sample->grid;
        site->n_grid = sample->n_grid;
        site->id = tl_message_hash(site);
        TL_APPEND(arena, batch, codes, code);
        TL_APPEND(arena, batch, sites, site);
        tl_profile_at(&profile, site->id)->untimed += sample->launches;
    }
    struct tl_buf packed = {0};
    tl_profile_encode(&profile, &packed);
    tl_window *window = TL_NEW(arena, window);
    window->start_ns = tl_window_of(p->selected->start_ns);
    window->rollups = tl_bytes_copy(arena, packed.data, packed.size);
    TL_APPEND(arena, batch, windows, window);
    add_batch(p, batch);
    tl_buf_free(&packed);
    tl_profile_free(&profile);
}

/* The catalog has a build once for each of Triton's hashes, which change with every edit. */
static void add_builds(struct page *p)
{
    struct tl_map ids = {0};
    for (size_t i = 0; i < p->catalog->count; i++) {
        tl_build *build = p->catalog->builds[i];
        if (build->id != 0 && tl_map_get(&ids, build->id) == NULL)
            TL_APPEND(p->query->arena, p->answer, builds, build);
        tl_map_put(&ids, build->id, build);
    }
    tl_map_free(&ids);
}

static enum tl_status fill(struct page *p, struct tl_sources sources, ProtobufCBinaryData after)
{
    tl_archive_request request = TL_PB(ARCHIVE_REQUEST__INIT);
    tl_archive_response archive = TL_PB(ARCHIVE_RESPONSE__INIT);
    request.run = (char *)p->run;
    request.after = after;
    tl_reader_archive_launches(p->query->reader, &request, sources, p->query->arena, &archive);
    for (size_t i = 0; i < archive.n_batches; i++) {
        keep_to_span(p->span, archive.batches[i]);
        if (!add_batch(p, archive.batches[i]))
            return tl_err_set(p->query->err, TL_CORRUPT,
                              "a chunk of raw launches is damaged; see `tlens verify`");
    }
    p->answer->next = archive.next;
    if (archive.next.len > 0)
        return TL_OK;
    const tl_run_record *record = p->selected->record;
    for (size_t i = 0; record->logged && record->run->launches == 0 && i < sources.count; i++)
        add_logged(p, sources.items[i]->source);
    add_builds(p);
    return TL_OK;
}

enum tl_status tl_query_tables(struct tl_query *query, const void *request, void *response)
{
    const tl_tables_request *asked = request;
    struct tl_selection one;
    enum tl_status rc = tl_select_one(query, asked->filter, &one);
    if (rc != TL_OK)
        return rc;
    struct page p = {.query = query,
                     .answer = response,
                     .selected = one.runs,
                     .run = one.runs->record->run->name,
                     .span = one.span};
    p.answer->filter = one.filter;
    p.catalog = tl_catalog_read(query, p.run);
    rc = tl_match_init(&p.match, query, TL_NEW(query->arena, kernels_request));
    p.match.gives_classes = true;
    if (rc == TL_OK)
        rc = fill(&p, tl_selected_sources(query, &one, one.runs), asked->after);
    tl_match_free(&p.match);
    tl_catalog_free(p.catalog);
    tl_map_free(&p.codes);
    tl_map_free(&p.tags);
    tl_map_free(&p.links);
    return rc;
}
