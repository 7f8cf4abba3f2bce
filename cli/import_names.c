/* A trace records one execution, so if a run already holds the trace, the files imported with it
 * belong to that run too. A log or a cache of compiles may be the same for many executions, so it
 * is weaker evidence of which run is meant. */
#include "cli/import_names.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "agent/naming.h"
#include "base/hash.h"
#include "base/text.h"
#include "proto/teams.h"

static const char *naming_path(const struct tl_strings *paths, struct tl_import_inputs inputs)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        size_t length = strlen(path);
        for (size_t j = 0; j < inputs.count; j++) {
            const char *file = inputs.items[j].path;
            if (inputs.items[j].has_launches && tl_text_starts(file, path) &&
                (file[length] == '\0' || file[length] == '/' || tl_text_ends(path, "/")))
                return path;
        }
    }
    return paths->items[0];
}

char *tl_import_job_name(struct tl_arena *arena, const struct tl_strings *paths,
                         struct tl_import_inputs inputs)
{
    static const char *const ENDINGS[] = {".pt.trace", ".json",         ".ndjson",
                                          ".hatchet",  ".chrome_trace", ".log",
                                          ".txt",      ".xml",          ".tvz"};
    char *path = tl_arena_strdup(arena, naming_path(paths, inputs)), *real = realpath(path, NULL);
    char *stem = tl_text_clip(arena, basename(real != NULL ? real : path), TL_ATTRIBUTE_BYTES_MAX);
    free(real);
    if (strcmp(stem, "-") == 0)
        return tl_arena_strdup(arena, "stdin");
    /* The rest of such a name is a user, a rank, a pid and a host, and says nothing of the work. */
    if (tl_text_starts(stem, "dedicated_log_triton_trace_"))
        return tl_arena_strdup(arena, "tritonparse");
    char *ending = NULL;
    for (size_t i = 0; ending == NULL && i < TL_COUNT(ENDINGS); i++)
        ending = strstr(stem, ENDINGS[i]);
    if (ending != NULL && ending > stem)
        *ending = '\0';
    return stem;
}

char *tl_import_run_name(struct tl_arena *arena, const char *job, struct tl_import_inputs inputs)
{
    uint64_t content = 0;
    for (size_t i = 0; i < inputs.count; i++)
        content += tl_hash(0, inputs.items[i].digest.data, inputs.items[i].digest.len);
    return tl_run_name_make(arena, job, tl_arena_printf(arena, "%08" PRIx64, content >> 32));
}

static bool holds(const tl_run *run, const struct tl_import_input *input)
{
    for (size_t i = 0; i < run->n_sources; i++) {
        const tl_source_file *file = run->sources[i]->source->file;
        if (file != NULL && tl_bytes_equal(file->digest, input->digest.data, input->digest.len))
            return true;
    }
    return false;
}

/* What a run holds of the files. */
struct overlap {
    size_t files, traces;
};

static struct overlap overlap_of(const tl_run *run, struct tl_import_inputs inputs)
{
    struct overlap overlap = {0};
    for (size_t i = 0; i < inputs.count; i++)
        if (holds(run, &inputs.items[i])) {
            overlap.files++;
            overlap.traces += inputs.items[i].has_launches;
        }
    return overlap;
}

enum tl_status tl_import_find_run(struct tl_remote *remote, struct tl_arena *arena, const char *job,
                                  struct tl_import_inputs inputs, char **run, struct tl_err *err)
{
    tl_runs_request request = TL_PB(RUNS_REQUEST__INIT);
    tl_runs_response *stored;
    request.filter = TL_NEW(arena, filter);
    request.filter->job = tl_arena_strdup(arena, job != NULL ? job : "");
    request.with_sources = true;
    for (size_t i = 0; i < inputs.count; i++)
        TL_APPEND(arena, &request, file_digests, inputs.items[i].digest);
    *run = NULL;
    enum tl_status rc = tl_remote_call(remote, TL_METHOD_RUNS, &request, TL_TYPE(runs_response),
                                       arena, &stored, err);
    if (rc != TL_OK)
        return rc;
    const tl_run *best = NULL;
    struct overlap most = {0};
    for (size_t i = 0; i < stored->n_runs; i++) {
        const tl_run *it = stored->runs[i];
        struct overlap own = overlap_of(it, inputs);
        /* Without a trace in common, one of the two must hold all of the other. */
        bool belongs = own.traces > 0 || own.files == inputs.count ||
                       (own.files > 0 && own.files >= it->n_sources);
        /* An import goes to one team, whose runs are those with bare names. */
        if (belongs && tl_run_team(it->name, NULL) == NULL &&
            (job == NULL || strcmp(it->job, job) == 0) &&
            (own.traces != most.traces ? own.traces > most.traces : own.files > most.files)) {
            best = it;
            most = own;
        }
    }
    for (size_t i = 0; best != NULL && i < inputs.count; i++) {
        const struct tl_import_input *input = &inputs.items[i];
        if (!input->has_launches || holds(best, input))
            continue;
        for (size_t j = 0; j < stored->n_runs; j++)
            if (holds(stored->runs[j], input))
                return tl_err_set(err, TL_INVALID,
                                  "nothing was imported, as some of these files are already in run "
                                  "%s, and others in run %s. To store them again as one run, give "
                                  "that run a name",
                                  best->name, stored->runs[j]->name);
    }
    *run = best != NULL ? best->name : NULL;
    return TL_OK;
}
