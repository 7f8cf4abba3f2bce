/* Turns the pages of Export.Tables and Export.Steps into the rows of rows.proto. */
#include "cli/export/tables.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "cli/export/parquet.h"
#include "cli/export/rows.pb-c.h"
#include "model/codes.h"
#include "model/columns.h"
#include "model/profile.h"
#include "trace/builds.h"

enum table { LAUNCHES, ROLLUPS, WINDOWS, STEPS, BUILDS, TABLES };

struct writer {
    struct tl_remote *remote;
    tl_filter *filter;
    struct tl_parquet *files[TABLES];

    /* All the rest is of the current page. */
    struct tl_arena arena;
    const tl_filter *applied;
    struct tl_map codes, classes, sites, tags, links;
    Tlens__V1__SourceColumns source;
    bool is_malformed;
};

struct tag {
    char *scope;
    bool trial;
};

struct link {
    char *build;
    tl_link link;
};

struct shape {
    uint32_t grid[3], block[3]; /* Zeros if unknown. */
};

static struct shape shape_of(const uint32_t *grid, size_t n_grid, const uint32_t *block,
                             size_t n_block)
{
    struct shape shape = {0};
    for (size_t i = 0; i < TL_COUNT(shape.grid); i++) {
        shape.grid[i] = i < n_grid ? grid[i] : 0;
        shape.block[i] = i < n_block ? block[i] : 0;
    }
    return shape;
}

static char *id_text(struct tl_arena *arena, uint64_t id)
{
    return id != 0 ? tl_arena_printf(arena, "%016" PRIx64, id) : "";
}

static void set_source(struct writer *w, const tl_source *source)
{
    struct tl_buf id = {0};
    for (size_t i = 0; i < source->id.len; i++)
        tl_buf_printf(&id, "%02x", source->id.data[i]);
    w->source = (Tlens__V1__SourceColumns)TL_PB(SOURCE_COLUMNS__INIT);
    w->source.run = w->filter->run;
    w->source.source = tl_buf_finish(&id, &w->arena);
    w->source.host = source->host;
    w->source.rank = source->rank;
    if (tl_source_has_rank(source))
        w->source.ranked_case = TL_PB(SOURCE_COLUMNS__RANKED_RANK);
}

static void index_batch(struct writer *w, const tl_batch *batch)
{
    for (size_t i = 0; i < batch->n_codes; i++)
        tl_map_put(&w->codes, batch->codes[i]->id, batch->codes[i]);
    for (size_t i = 0; i < batch->n_sites; i++)
        tl_map_put(&w->sites, batch->sites[i]->id, batch->sites[i]);
    for (size_t i = 0; i < batch->n_tags; i++) {
        struct tag *tag = tl_map_entry(&w->tags, batch->tags[i]->id, &w->arena, sizeof *tag);
        *tag = (struct tag){.scope = tl_tag_scope(&w->arena, batch->tags[i]),
                            .trial = batch->tags[i]->trial};
    }
}

static void index_page(struct writer *w, const tl_tables_response *page)
{
    for (size_t i = 0; i < page->n_classes; i++)
        tl_map_put(&w->classes, page->classes[i]->code, page->classes[i]->name);
    for (size_t i = 0; i < page->n_links; i++) {
        const tl_build_link *it = page->links[i];
        struct shape shape = shape_of(it->grid, it->n_grid, it->block, it->n_block);
        struct link *link = tl_map_entry(&w->links, tl_hash(it->code, &shape, sizeof shape),
                                         &w->arena, sizeof *link);
        *link = (struct link){.build = id_text(&w->arena, it->build), .link = it->link};
    }
}

static void end_page(struct writer *w)
{
    struct tl_map *maps[] = {&w->codes, &w->classes, &w->sites, &w->tags, &w->links};
    for (size_t i = 0; i < TL_COUNT(maps); i++)
        tl_map_free(maps[i]);
    tl_arena_free(&w->arena);
}

static Tlens__V1__KernelColumns kernel_columns(struct writer *w, uint64_t code_id, uint64_t tag_id,
                                               struct shape shape)
{
    Tlens__V1__KernelColumns columns = TL_PB(KERNEL_COLUMNS__INIT);
    const tl_code *code = tl_map_get(&w->codes, code_id);
    const struct tag *tag = tl_map_get(&w->tags, tag_id);
    const struct link *link = tl_map_get(&w->links, tl_hash(code_id, &shape, sizeof shape));
    char *class = tl_map_get(&w->classes, code_id);
    if (code == NULL || class == NULL || (tag == NULL && tag_id != 0)) {
        w->is_malformed = true;
        return columns;
    }
    columns.name = code->name;
    columns.kind = code->kind;
    columns.class_ = class;
    if (tag != NULL) {
        columns.trial = tag->trial;
        columns.scope = tag->scope;
    }
    if (link != NULL) {
        columns.build = link->build;
        columns.link = link->link;
    }
    return columns;
}

static Tlens__V1__GridColumns grid_columns(struct shape shape)
{
    Tlens__V1__GridColumns columns = TL_PB(GRID_COLUMNS__INIT);
    columns.grid_x = shape.grid[0];
    columns.grid_y = shape.grid[1];
    columns.grid_z = shape.grid[2];
    columns.block_x = shape.block[0];
    columns.block_y = shape.block[1];
    columns.block_z = shape.block[2];
    return columns;
}

static void add_launch(void *user, const struct tl_launch *launch)
{
    struct writer *w = user;
    if (launch->start_ns < w->applied->since_ns ||
        (w->applied->until_ns != 0 && launch->start_ns >= w->applied->until_ns))
        return;
    struct shape shape =
        shape_of(launch->grid, TL_COUNT(launch->grid), launch->block, TL_COUNT(launch->block));
    Tlens__V1__KernelColumns kernel = kernel_columns(w, launch->code, launch->tag, shape);
    Tlens__V1__GridColumns grid = grid_columns(shape);
    Tlens__V1__LaunchRow row = TL_PB(LAUNCH_ROW__INIT);
    row.source = &w->source;
    row.gpu = launch->gpu;
    row.stream = launch->stream;
    row.start_ns = launch->start_ns;
    row.duration_ns = launch->duration_ns;
    if (launch->duration_ns > 0)
        row.timed_case = TL_PB(LAUNCH_ROW__TIMED_DURATION_NS);
    row.kernel = &kernel;
    row.grid = &grid;
    row.bytes = launch->bytes;
    tl_parquet_add(w->files[LAUNCHES], &row);
}

static void set_figures(Tlens__V1__RollupRow *row, const struct tl_rollup *rollup)
{
    row->launches = tl_rollup_all_launches(rollup);
    row->untimed = rollup->untimed;
    row->estimated = rollup->extrapolated.launches;
    row->total_ns = tl_rollup_all_ns(rollup);
    row->estimated_ns = rollup->extrapolated.total_ns;
    row->bytes = rollup->bytes + rollup->extrapolated.bytes;
    if (rollup->timed == 0)
        return;
    row->has_min_case = TL_PB(ROLLUP_ROW__HAS_MIN_MIN_NS);
    row->min_ns = rollup->min_ns;
    row->has_p50_case = TL_PB(ROLLUP_ROW__HAS_P50_P50_NS);
    row->p50_ns = tl_rollup_quantile_ns(rollup, 0.5);
    row->has_p99_case = TL_PB(ROLLUP_ROW__HAS_P99_P99_NS);
    row->p99_ns = tl_rollup_quantile_ns(rollup, 0.99);
    row->has_max_case = TL_PB(ROLLUP_ROW__HAS_MAX_MAX_NS);
    row->max_ns = rollup->max_ns;
}

static void add_rollup(struct writer *w, const tl_window *window, const tl_site *site,
                       const struct tl_rollup *rollup)
{
    struct shape shape = shape_of(site->grid, site->n_grid, site->block, site->n_block);
    Tlens__V1__KernelColumns kernel = kernel_columns(w, site->code, site->tag, shape);
    if (site->detail != TL_PB(SITE__DETAIL__FULL) && !site->scope_kept)
        kernel.scope = "(not kept)";
    Tlens__V1__GridColumns grid = grid_columns(shape);
    Tlens__V1__RollupRow row = TL_PB(ROLLUP_ROW__INIT);
    row.source = &w->source;
    row.gpu = window->gpu;
    row.start_ns = window->start_ns;
    row.site = id_text(&w->arena, site->id);
    row.kernel = &kernel;
    row.grid = &grid;
    set_figures(&row, rollup);
    tl_parquet_add(w->files[ROLLUPS], &row);
}

/* A large window comes in parts, of which only the first has its activity. */
static void add_activity(struct writer *w, const tl_batch *batch, const tl_window *window,
                         struct tl_activity activity)
{
    if (memcmp(&activity, &(struct tl_activity){0}, sizeof activity) == 0)
        return;
    Tlens__V1__WindowRow row = TL_PB(WINDOW_ROW__INIT);
    row.source = &w->source;
    row.gpu = window->gpu;
    row.start_ns = window->start_ns;
    row.length_ns =
        window->start_ns < batch->thinned_until_ns ? TL_THINNED_WINDOW_NS : TL_WINDOW_NS;
    row.observed_ns = activity.observed_ns;
    row.busy_ns = activity.busy_ns;
    row.unseen_ns = activity.extrapolated_ns;
    row.unseen_busy_ns = activity.extrapolated_busy_ns;
    row.steps = activity.steps;
    row.steps_ns = activity.steps_ns;
    row.work = activity.work;
    row.found_steps = activity.found_steps;
    row.found_steps_ns = activity.found_steps_ns;
    row.found_tokens = activity.found_tokens;
    tl_parquet_add(w->files[WINDOWS], &row);
}

static void add_window(struct writer *w, const tl_batch *batch, const tl_window *window)
{
    struct tl_cursor packed = tl_cursor_of(window->rollups.data, window->rollups.len), entry;
    struct tl_rollup rollup = {0};
    add_activity(w, batch, window, tl_profile_read_activity(&packed));
    for (uint64_t id; tl_profile_read_entry(&packed, &id, &entry);) {
        const tl_site *site = tl_map_get(&w->sites, id);
        if (site != NULL && tl_rollup_decode(&rollup, entry))
            add_rollup(w, window, site, &rollup);
        else
            w->is_malformed = true;
    }
    w->is_malformed |= packed.failed;
    tl_rollup_free(&rollup);
}

static void add_batch(struct writer *w, const tl_batch *batch)
{
    set_source(w, batch->source);
    index_batch(w, batch);
    for (size_t i = 0; i < batch->n_windows; i++)
        add_window(w, batch, batch->windows[i]);
    if (batch->raw != NULL &&
        !tl_columns_decode(tl_cursor_of(batch->raw->columns.data, batch->raw->columns.len),
                           add_launch, w))
        w->is_malformed = true;
}

static void add_build(struct writer *w, const tl_build *build)
{
    Tlens__V1__BuildRow row = TL_PB(BUILD_ROW__INIT);
    row.run = w->filter->run;
    row.build = id_text(&w->arena, build->id);
    row.name = build->name;
    row.config = tl_build_config(&w->arena, build);
    row.target = build->target;
    row.triton_version = build->triton_version;
    row.file = build->file;
    row.line = build->line;
    row.generated = build->generated;
    row.threads = build->threads;
    row.shared_bytes = build->shared_bytes;
    if (build->registers > 0) {
        row.has_registers_case = TL_PB(BUILD_ROW__HAS_REGISTERS_REGISTERS);
        row.registers = build->registers;
        row.has_spills_case = TL_PB(BUILD_ROW__HAS_SPILLS_SPILL_BYTES);
        row.spill_bytes = build->spill_bytes;
    }
    tl_parquet_add(w->files[BUILDS], &row);
}

static void add_page(struct writer *w, const tl_tables_response *page)
{
    w->applied = page->filter;
    w->is_malformed |= page->filter == NULL;
    index_page(w, page);
    for (size_t i = 0; i < page->n_batches && !w->is_malformed; i++)
        if (page->batches[i]->source != NULL)
            add_batch(w, page->batches[i]);
        else
            w->is_malformed = true;
    for (size_t i = 0; i < page->n_builds; i++)
        add_build(w, page->builds[i]);
}

static enum tl_status check(const struct writer *w, struct tl_err *err)
{
    enum tl_status rc =
        w->is_malformed
            ? tl_err_set(err, TL_CORRUPT, "the run's data is damaged; `tlens verify` says where")
            : TL_OK;
    for (size_t i = 0; rc == TL_OK && i < TABLES; i++)
        rc = tl_parquet_check(w->files[i], err);
    return rc;
}

static enum tl_status write_pages(struct writer *w, struct tl_arena *arena, struct tl_err *err)
{
    tl_tables_request request = TL_PB(TABLES_REQUEST__INIT);
    request.filter = w->filter;
    enum tl_status rc;
    do {
        tl_tables_response *page;
        rc = tl_remote_call(w->remote, TL_METHOD_TABLES, &request, TL_TYPE(tables_response),
                            &w->arena, &page, err);
        if (rc == TL_OK) {
            add_page(w, page);
            request.after = tl_bytes_copy(arena, page->next.data, page->next.len);
            rc = check(w, err);
        }
        end_page(w);
    } while (rc == TL_OK && request.after.len > 0);
    return rc;
}

static void add_step(struct writer *w, const tl_found_step *step)
{
    Tlens__V1__StepRow row = TL_PB(STEP_ROW__INIT);
    row.source = &w->source;
    row.start_ns = step->start_ns;
    row.duration_ns = step->duration_ns;
    row.kind = step->kind;
    row.launches = step->launches;
    tl_parquet_add(w->files[STEPS], &row);
}

static enum tl_status write_steps(struct writer *w, const tl_source *source, struct tl_arena *arena,
                                  struct tl_err *err)
{
    tl_steps_request request = TL_PB(STEPS_REQUEST__INIT);
    request.filter = w->filter;
    request.source = source->id;
    enum tl_status rc;
    do {
        tl_steps_response *page;
        rc = tl_remote_call(w->remote, TL_METHOD_STEPS, &request, TL_TYPE(steps_response),
                            &w->arena, &page, err);
        if (rc == TL_OK) {
            set_source(w, source);
            for (size_t i = 0; i < page->n_steps; i++)
                add_step(w, page->steps[i]);
            request.after = tl_bytes_copy(arena, page->next.data, page->next.len);
            rc = check(w, err);
        }
        end_page(w);
    } while (rc == TL_OK && request.after.len > 0);
    return rc;
}

static enum tl_status open_files(struct writer *w, struct tl_arena *arena,
                                 Tlens__V1__ExportResult *result, struct tl_err *err)
{
    static const struct {
        const char *name;
        const ProtobufCMessageDescriptor *row;
    } KINDS[TABLES] = {[LAUNCHES] = {.name = "launches", .row = TL_TYPE(launch_row)},
                       [ROLLUPS] = {.name = "rollups", .row = TL_TYPE(rollup_row)},
                       [WINDOWS] = {.name = "windows", .row = TL_TYPE(window_row)},
                       [STEPS] = {.name = "steps", .row = TL_TYPE(step_row)},
                       [BUILDS] = {.name = "builds", .row = TL_TYPE(build_row)}};
    /* The user's umask decides who may read it, which tl_dir_make would not allow. */
    enum tl_status rc = mkdir(result->path, 0777) == 0 ? TL_OK : tl_dir_make(result->path, err);
    for (size_t i = 0; rc == TL_OK && i < TABLES; i++) {
        Tlens__V1__ExportResult__Table *table = TL_NEW(arena, export_result__table);
        table->path = tl_arena_printf(arena, "%s%s%s.parquet", result->path,
                                      tl_text_ends(result->path, "/") ? "" : "/", KINDS[i].name);
        TL_APPEND(arena, result, tables, table);
        rc = tl_parquet_open(table->path, KINDS[i].row, &w->files[i], err);
    }
    return rc;
}

enum tl_status tl_tables_export(struct tl_remote *remote, const tl_run *run,
                                const tl_filter *filter, struct tl_arena *arena,
                                Tlens__V1__ExportResult *result, struct tl_err *err)
{
    struct writer w = {.remote = remote, .filter = tl_message_copy(arena, filter)};
    w.filter->run = run->name;
    enum tl_status rc = open_files(&w, arena, result, err);
    if (rc == TL_OK)
        rc = write_pages(&w, arena, err);
    for (size_t i = 0; rc == TL_OK && i < run->n_sources; i++)
        if (run->sources[i]->launches_raw > 0)
            rc = write_steps(&w, run->sources[i]->source, arena, err);
    for (size_t i = 0; rc == TL_OK && i < TABLES; i++) {
        result->tables[i]->rows = tl_parquet_rows(w.files[i]);
        rc = tl_parquet_finish(w.files[i], err);
    }
    for (size_t i = 0; rc == TL_OK && i < TABLES; i++)
        rc = tl_parquet_publish(w.files[i], err);
    if (rc == TL_OK)
        result->launches = result->tables[LAUNCHES]->rows;
    for (size_t i = 0; i < TABLES; i++)
        tl_parquet_free(w.files[i]);
    return rc;
}
