/* `tlens export`: writes a run's raw launches as a Chrome trace for Perfetto, the whole run as
 * an archive for `tlens import`, or its tables as Parquet. Each is written page by page. */
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/export/tables.h"
#include "cli/filter.h"
#include "cli/output_file.h"
#include "cli/remote.h"
#include "cli/results.pb-c.h"
#include "cli/view/notes.h"
#include "cli/view/output.h"
#include "cli/view/print.h"
#include "cli/view/timeline.h"
#include "cli/view/units.h"
#include "import/archive.h"
#include "proto/teams.h"

struct exporter {
    struct tl_arena *arena;
    struct tl_remote remote;
    tl_filter *filter;
    const char *path;
    bool archive, parquet;
    const tl_run *run;
    struct tl_output_file to;
    Tlens__V1__ExportResult result;
};

static enum tl_status find_run(struct exporter *e, struct tl_err *err)
{
    tl_runs_request request = TL_PB(RUNS_REQUEST__INIT);
    tl_runs_response *response;
    request.filter = e->filter;
    request.with_sources = true;
    request.limit = 1;
    enum tl_status rc = tl_remote_call(&e->remote, TL_METHOD_RUNS, &request, TL_TYPE(runs_response),
                                       e->arena, &response, err);
    if (rc != TL_OK)
        return rc;
    e->run = response->n_runs > 0 ? response->runs[0] : NULL;
    if (e->run != NULL)
        return tl_run_reference_check(e->run->name, err);
    tl_note_nothing(e->arena, "run", e->filter, NULL, response->suggestions,
                    response->n_suggestions);
    tl_err_set(err, TL_NOT_FOUND, "nothing was exported");
    return TL_NOT_FOUND;
}

static enum tl_status write_timeline(struct exporter *e, struct tl_err *err)
{
    struct tl_timeline timeline = {
        .arena = e->arena, .run = e->run, .filter = e->filter, .out = &e->to.pending};
    tl_launches_request request = TL_PB(LAUNCHES_REQUEST__INIT);
    request.run = e->run->name;
    tl_timeline_start(&timeline);
    enum tl_status rc;
    do {
        struct tl_arena arena = {0};
        tl_launches_response *page;
        rc = tl_remote_call(&e->remote, TL_METHOD_LAUNCHES, &request, TL_TYPE(launches_response),
                            &arena, &page, err);
        if (rc == TL_OK) {
            tl_timeline_add_names(&timeline, page);
            request.after = tl_bytes_copy(e->arena, page->next.data, page->next.len);
        }
        for (size_t i = 0; rc == TL_OK && i < page->n_parts && tl_output_file_flush(&e->to); i++)
            if (!tl_timeline_add(&timeline, page->parts[i]))
                rc = tl_err_set(err, TL_CORRUPT, "a chunk of raw launches is damaged");
        tl_arena_free(&arena);
    } while (rc == TL_OK && request.after.len > 0 && e->to.error == 0);
    tl_timeline_end(&timeline);
    e->result.launches = timeline.launches;
    return rc;
}

static enum tl_status write_archive(struct exporter *e, struct tl_err *err)
{
    tl_archive_request request = TL_PB(ARCHIVE_REQUEST__INIT);
    request.run = e->run->name;
    tl_archive_start(&e->to.pending);
    enum tl_status rc;
    do {
        struct tl_arena arena = {0};
        tl_archive_response *page;
        rc = tl_remote_call(&e->remote, TL_METHOD_ARCHIVE, &request, TL_TYPE(archive_response),
                            &arena, &page, err);
        for (size_t i = 0; rc == TL_OK && i < page->n_batches; i++)
            tl_archive_add(&e->to.pending, page->batches[i]);
        if (rc == TL_OK)
            request.after = tl_bytes_copy(e->arena, page->next.data, page->next.len);
        tl_arena_free(&arena);
    } while (rc == TL_OK && request.after.len > 0 && tl_output_file_flush(&e->to));
    if (rc == TL_OK)
        tl_archive_end(&e->to.pending);
    e->result.launches = e->run->launches + e->run->copies + e->run->trials;
    return rc;
}

static enum tl_status export_run(struct exporter *e, struct tl_err *err)
{
    enum tl_status rc = find_run(e, err);
    if (rc != TL_OK)
        return rc;
    if (e->path == NULL)
        e->path = tl_arena_printf(e->arena, "%s%s", e->run->name,
                                  e->parquet   ? "-parquet"
                                  : e->archive ? ".tlens"
                                               : ".json");
    e->result.run = e->run->name;
    e->result.path = (char *)e->path;
    if (e->parquet)
        return tl_tables_export(&e->remote, e->run, e->filter, e->arena, &e->result, err);
    rc = tl_output_file_open(&e->to, e->arena, e->path, err);
    return rc != TL_OK ? rc
                       : tl_output_file_close(
                             &e->to, (e->archive ? write_archive : write_timeline)(e, err), err);
}

#define NOTE(e, ...) \
    TL_APPEND((e)->arena, &(e)->result, notes, tl_arena_printf((e)->arena, __VA_ARGS__))

static void note_what_is_missing(struct exporter *e)
{
    const char *file = e->parquet ? "launches.parquet" : "the file";
    uint64_t not_raw = 0, removed = 0;
    for (size_t i = 0; i < e->run->n_sources; i++) {
        const tl_source_summary *source = e->run->sources[i];
        not_raw += source->launches_stored - TL_MIN(source->launches_raw, source->launches_stored);
        removed += source->launches_raw_removed;
    }
    if (e->parquet && e->run->unseen_ns > 0)
        NOTE(e, "The run was sampled, so launches.parquet and steps.parquet have only its bursts. "
                "rollups.parquet also has the estimates for the time between them.");
    else if (!e->archive && e->run->unseen_ns > 0)
        NOTE(e, "The run was sampled, so the file has only its bursts, and the time between them "
                "looks idle. --archive keeps the estimates.");
    if (!e->archive && not_raw > 0)
        NOTE(e, "%s kept only in rollups, and so are not in %s.",
             tl_format_plural(e->arena, not_raw, "launch was", "launches were"), file);
    if (removed > 0)
        NOTE(e, "Retention has removed %s.",
             tl_format_plural(e->arena, removed, "raw launch", "raw launches"));
    if (e->parquet && e->run->launches == 0 && e->result.launches == 0)
        NOTE(e, "The run has no timed launch. Any that a log lists are in rollups.parquet.");
    if (e->run->state == TL_PB(RUN__STATE__RUNNING))
        NOTE(e, "The run has not ended; this is what it had so far.");
}

static void report(struct exporter *e, bool json)
{
    const Tlens__V1__ExportResult *result = &e->result;
    note_what_is_missing(e);
    bool is_stdout_free = strcmp(e->path, "-") != 0;
    if (json && is_stdout_free)
        tl_output_json(result);
    else if (is_stdout_free && !e->parquet)
        tl_print_line("Wrote %s: %s of run %s.", e->path,
                      tl_format_plural(e->arena, result->launches, "launch", "launches"),
                      e->run->name);
    for (size_t i = 0; !json && i < result->n_tables; i++)
        tl_print_line("Wrote %s: %s of run %s.", result->tables[i]->path,
                      tl_format_plural(e->arena, result->tables[i]->rows, "row", "rows"),
                      e->run->name);
    for (size_t i = 0; i < result->n_notes; i++)
        tl_note("%s", result->notes[i]);
    if (e->parquet && e->run->coverage != NULL)
        tl_note_gaps(e->arena, e->run->coverage);
}

static enum tl_status check_options(const struct exporter *e, struct tl_err *err)
{
    if (e->parquet && e->archive)
        return tl_err_set(err, TL_INVALID, "give --parquet or --archive, not both");
    if (e->parquet && e->path != NULL && (*e->path == '\0' || strcmp(e->path, "-") == 0))
        return tl_err_set(err, TL_INVALID, "--parquet writes several files; give -o a folder");
    return TL_OK;
}

int tl_command_export(char **args, struct tl_arena *arena)
{
    struct exporter e = {.arena = arena, .result = TL_PB(EXPORT_RESULT__INIT)};
    struct tl_target target = {0};
    struct tl_filter_options filter = {0};
    bool json = false;
    const struct tl_option table[] = {
        {"archive", NULL, "write the whole run, for `tlens import`", .flag = &e.archive},
        {"parquet", NULL, "write its tables into a folder, for DuckDB or pandas (RUN-parquet)",
         .flag = &e.parquet},
        {"output", "FILE", "or -o: where to write, or -; .gz compresses (RUN.json or RUN.tlens)",
         .text = &e.path},
        {"json", NULL, "print JSON", .flag = &json},
        {0},
    };
    const struct tl_options options = {
        .program = "tlens export",
        .usage = "[OPTIONS] [RUN]",
        .about =
            "Writes a run's raw launches as a trace that Perfetto opens, or the run as an archive "
            "or as\nParquet tables. Without RUN, it takes the latest.",
        .tables = {table, tl_filter_options(&filter), tl_target_options(&target)},
        .operands = &filter.operands,
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    if (check_options(&e, &err) != TL_OK ||
        tl_filter_make(&filter, arena, &e.filter, &err) != TL_OK ||
        tl_remote_open(&e.remote, &target, arena, &err) != TL_OK)
        return tl_command_fail(&err);
    enum tl_status rc = export_run(&e, &err);
    tl_remote_close(&e.remote);
    if (rc != TL_OK)
        return tl_command_fail(&err);
    report(&e, json);
    return 0;
}
