/* import/nsys.c: reads the SQLite export of Nsight Systems. Each process that used a GPU becomes a
 * source of its own.
 *
 * A table is exported only if it has rows, and columns differ between versions, so few are
 * required. Times are nanoseconds since the session began. A globalPid or globalTid has the
 * thread's id in its low 24 bits, the process's in the next 24, and the machine's above them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "import/copy_names.h"
#include "import/cpu_events.h"
#include "import/formats.h"
#include "import/nvtx_ranges.h"
#include "import/sqlite_file.h"

enum { PROCESSES_MAX = 256, ID_BITS = 24, ID_MASK = (1 << ID_BITS) - 1 };

struct reader {
    struct tl_parse_context *context;
    struct tl_sqlite_file file;
    struct tl_arena arena;
    long long processes[PROCESSES_MAX]; /* Each is a global id without its thread's bits. */
    size_t count;
};

/* The columns of a query for launches. Those from OWN on are the table's own. */
enum { START, END, GPU, STREAM, CORRELATION, NAME, OWN };

static uint32_t u32_at(sqlite3_stmt *row, int column)
{
    return (uint32_t)tl_sqlite_number(row, column);
}

static void read_kernel(struct reader *reader, sqlite3_stmt *row, struct tl_launch launch)
{
    tl_code code = TL_PB(CODE__INIT);
    code.name = (char *)tl_sqlite_text(row, NAME);
    for (int axis = 0; axis < 3; axis++) {
        launch.grid[axis] = u32_at(row, OWN + axis);
        launch.block[axis] = u32_at(row, OWN + 3 + axis);
    }
    code.registers = u32_at(row, OWN + 6);
    code.shared_bytes = u32_at(row, OWN + 7) + u32_at(row, OWN + 8);
    tl_parse_add_launch(reader->context, launch, &code);
}

static const char *memory_at(sqlite3_stmt *row, int column)
{
    static const char *const KINDS[] = {"pageable", "pinned",        "device",        "array",
                                        "managed",  "device_static", "managed_static"};
    uint64_t kind = tl_sqlite_number(row, column);
    return kind < TL_COUNT(KINDS) && sqlite3_column_type(row, column) != SQLITE_NULL ? KINDS[kind]
                                                                                     : "unknown";
}

static void read_copy(struct reader *reader, sqlite3_stmt *row, struct tl_launch launch)
{
    /* The last three are migrations of unified memory. */
    static const char *const KINDS[] = {"",     "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD",
                                        "DtoA", "DtoD", "HtoH", "PtoP", "HtoD", "DtoH", "DtoD"};
    enum { FIRST_MIGRATION = 11 };
    uint64_t kind = tl_sqlite_number(row, OWN + 1);
    const char *direction = kind < TL_COUNT(KINDS) ? KINDS[kind] : "";
    struct tl_copy_name name =
        kind >= FIRST_MIGRATION
            ? tl_copy_name_of(direction, "managed", "managed")
            : tl_copy_name_of(direction, memory_at(row, OWN + 2), memory_at(row, OWN + 3));
    tl_code code = TL_PB(CODE__INIT);
    code.kind = TL_PB(CODE__KIND__COPY);
    code.name = name.text;
    launch.bytes = tl_sqlite_number(row, OWN);
    tl_parse_add_launch(reader->context, launch, &code);
}

static void read_memset(struct reader *reader, sqlite3_stmt *row, struct tl_launch launch)
{
    struct tl_copy_name name = tl_memset_name_of(memory_at(row, OWN + 1));
    tl_code code = TL_PB(CODE__INIT);
    code.kind = TL_PB(CODE__KIND__MEMSET);
    code.name = name.text;
    launch.bytes = tl_sqlite_number(row, OWN);
    tl_parse_add_launch(reader->context, launch, &code);
}

static void read_graph(struct reader *reader, sqlite3_stmt *row, struct tl_launch launch)
{
    char name[48];
    snprintf(name, sizeof name, "CUDA graph %" PRIu64, tl_sqlite_number(row, OWN));
    tl_code code = TL_PB(CODE__INIT);
    code.name = name;
    tl_parse_add_launch(reader->context, launch, &code);
    tl_parse_note(reader->context,
                  "it has CUDA graphs without their kernels, so each replay counts as one launch; "
                  "profile with --cuda-graph-trace=node to see inside them");
}

static const struct table {
    const char *name, *own_columns;
    void (*read)(struct reader *reader, sqlite3_stmt *row, struct tl_launch launch);
} TABLES[] = {
    {"CUPTI_ACTIVITY_KIND_KERNEL",
     "gridX gridY gridZ blockX blockY blockZ registersPerThread staticSharedMemory "
     "dynamicSharedMemory",
     read_kernel},
    {"CUPTI_ACTIVITY_KIND_MEMCPY", "bytes copyKind srcKind dstKind", read_copy},
    {"CUPTI_ACTIVITY_KIND_MEMSET", "bytes memKind", read_memset},
    {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "graphId", read_graph},
};

/* The named columns as a list for SELECT, with NULL for those that the table lacks. */
static const char *columns(struct reader *reader, const char *table, const char *names)
{
    struct tl_strings list = {0};
    tl_strings_split(&reader->arena, &list, names);
    for (size_t i = 0; i < list.count; i++)
        if (!tl_sqlite_has(&reader->file, table, list.items[i]))
            list.items[i] = "NULL";
    return tl_text_join(&reader->arena, list.items, list.count, ", ");
}

/* The expression for a row's process. `column` holds a global id. */
static const char *process_in(struct reader *reader, const char *table, const char *column)
{
    return tl_arena_printf(&reader->arena, "(coalesce(%s, 0) >> %d)",
                           columns(reader, table, column), ID_BITS);
}

static int by_value(const void *a, const void *b)
{
    return TL_COMPARE(*(const long long *)a, *(const long long *)b);
}

/* Returns false if there are too many. */
static bool find_processes(struct reader *reader)
{
    bool fit = true;
    for (const struct table *table = TABLES; table < TABLES + TL_COUNT(TABLES); table++) {
        if (!tl_sqlite_has(&reader->file, table->name, NULL))
            continue;
        sqlite3_stmt *row =
            tl_sqlite_query(&reader->file, "SELECT DISTINCT %s FROM %s",
                            process_in(reader, table->name, "globalPid"), table->name);
        while (tl_sqlite_next(&reader->file, row)) {
            long long process = sqlite3_column_int64(row, 0);
            size_t at = 0;
            while (at < reader->count && reader->processes[at] != process)
                at++;
            fit &= at < PROCESSES_MAX;
            if (fit && at == reader->count)
                reader->processes[reader->count++] = process;
        }
    }
    tl_sort(reader->processes, reader->count, sizeof *reader->processes, by_value);
    return fit;
}

static void read_gpu(struct reader *reader, uint32_t index)
{
    struct tl_sqlite_file *file = &reader->file;
    if (!tl_sqlite_has(file, "TARGET_INFO_GPU", "name") ||
        !tl_sqlite_has(file, "TARGET_INFO_GPU", "id"))
        return;
    /* CUDA_VISIBLE_DEVICES gives each process its own numbers. Without the table of those, the
     * model is known only if all GPUs have the same. */
    static const char DEVICES[] = "TARGET_INFO_CUDA_DEVICE";
    bool is_mapped = tl_sqlite_has(file, DEVICES, "gpuId") &&
                     tl_sqlite_has(file, DEVICES, "cudaId") && tl_sqlite_has(file, DEVICES, "pid");
    const char *own =
        !is_mapped ? "NULL"
                   : tl_arena_printf(&reader->arena,
                                     "SELECT name FROM TARGET_INFO_GPU WHERE id = (SELECT gpuId "
                                     "FROM %s WHERE cudaId = %" PRIu32 " AND pid = %" PRIu32 ")",
                                     DEVICES, index, reader->context->source->pid);
    sqlite3_stmt *row = tl_sqlite_query(file,
                                        "SELECT coalesce((%s), (SELECT min(name) FROM "
                                        "TARGET_INFO_GPU HAVING min(name) = max(name)))",
                                        own);
    while (tl_sqlite_next(file, row))
        if (*tl_sqlite_text(row, 0) != '\0')
            tl_parse_add_gpu(reader->context, index, tl_sqlite_text(row, 0));
}

/* The mangled name is preferred, because tlens then spells it as it does in a live run. */
static void read_launches(struct reader *reader, const struct table *table, long long process,
                          uint64_t *gpus)
{
    if (!tl_sqlite_has(&reader->file, table->name, NULL))
        return;
    sqlite3_stmt *row =
        tl_sqlite_query(&reader->file,
                        "SELECT start, t.end, %s, s.value, %s FROM %s t LEFT JOIN StringIds s ON "
                        "s.id = coalesce(%s) "
                        "WHERE %s = %lld",
                        columns(reader, table->name, "deviceId streamId correlationId"),
                        columns(reader, table->name, table->own_columns), table->name,
                        columns(reader, table->name, "mangledName demangledName shortName"),
                        process_in(reader, table->name, "globalPid"), process);
    while (tl_sqlite_next(&reader->file, row)) {
        uint64_t start_ns = tl_sqlite_number(row, START), end_ns = tl_sqlite_number(row, END);
        struct tl_launch launch = {.start_ns = start_ns,
                                   .duration_ns = end_ns - TL_MIN(start_ns, end_ns),
                                   .tag = tl_cpu_events_placeholder(u32_at(row, CORRELATION), 0),
                                   .stream = u32_at(row, STREAM),
                                   .gpu = u32_at(row, GPU)};
        *gpus |= launch.gpu < 64 ? UINT64_C(1) << launch.gpu : 0;
        table->read(reader, row, launch);
    }
}

/* Only calls that can start GPU work are kept. A job that polls makes millions of others. */
static void read_calls(struct reader *reader, long long process)
{
    static const char CALLS[] = "CUPTI_ACTIVITY_KIND_RUNTIME";
    if (!tl_sqlite_has(&reader->file, CALLS, NULL))
        return;
    sqlite3_stmt *row = tl_sqlite_query(
        &reader->file,
        "SELECT %s, s.value FROM %s LEFT JOIN StringIds s ON s.id = %s WHERE %s = %lld",
        columns(reader, CALLS, "correlationId globalTid start end"), CALLS,
        columns(reader, CALLS, "nameId"), process_in(reader, CALLS, "globalTid"), process);
    while (tl_sqlite_next(&reader->file, row)) {
        const char *name = tl_sqlite_text(row, 4);
        uint64_t start_ns = tl_sqlite_number(row, 2), end_ns = tl_sqlite_number(row, 3);
        struct tl_host_event call = {.name = name,
                                     .thread = u32_at(row, 1) & ID_MASK,
                                     .start_ns = start_ns,
                                     .duration_ns = end_ns - TL_MIN(start_ns, end_ns)};
        tl_host_timeline_add(&reader->context->timeline, TL_RANGE_CALL, &call);
        if (strstr(name, "Launch") != NULL || strstr(name, "Mem") != NULL || *name == '\0')
            tl_cpu_events_add_call(reader->context->cpu_events,
                                   (struct tl_call){.correlation = u32_at(row, 0),
                                                    .thread = call.thread,
                                                    .start_ns = start_ns,
                                                    .duration_ns = call.duration_ns});
    }
}

/* Types 59 and 60 are ranges. One that was still open when the session ended has no end. */
static void read_ranges(struct reader *reader, long long process)
{
    static const char RANGES[] = "NVTX_EVENTS";
    if (!tl_sqlite_has(&reader->file, RANGES, NULL))
        return;
    sqlite3_stmt *row = tl_sqlite_query(
        &reader->file,
        "SELECT start, t.end, %s, coalesce(%s, s.value) FROM %s t LEFT JOIN StringIds s ON s.id = "
        "%s "
        "WHERE %s = %lld AND coalesce(%s, 59) IN (59, 60)",
        columns(reader, RANGES, "globalTid"), columns(reader, RANGES, "text"), RANGES,
        columns(reader, RANGES, "textId"), process_in(reader, RANGES, "globalTid"), process,
        columns(reader, RANGES, "eventType"));
    while (tl_sqlite_next(&reader->file, row)) {
        uint64_t start_ns = tl_sqlite_number(row, 0),
                 end_ns = sqlite3_column_type(row, 1) == SQLITE_NULL ? TL_INSTANT_NS_MAX
                                                                     : tl_sqlite_number(row, 1);
        if (end_ns > start_ns)
            tl_nvtx_add_range(reader->context,
                              (struct tl_host_event){.name = tl_sqlite_text(row, 3),
                                                     .thread = u32_at(row, 2) & ID_MASK,
                                                     .start_ns = start_ns,
                                                     .duration_ns = end_ns - start_ns});
    }
}

/* The first value of the column that meets the condition, or "". */
static const char *lookup(struct reader *reader, const char *table, const char *column,
                          const char *condition)
{
    const char *value = "";
    if (!tl_sqlite_has(&reader->file, table, column))
        return value;
    sqlite3_stmt *row = tl_sqlite_query(&reader->file, "SELECT %s FROM %s WHERE %s LIMIT 1", column,
                                        table, condition);
    while (tl_sqlite_next(&reader->file, row))
        value = tl_arena_strdup(&reader->arena, tl_sqlite_text(row, 0));
    return value;
}

static const char *system_fact(struct reader *reader, const char *name)
{
    return lookup(reader, "TARGET_INFO_SYSTEM_ENV", "value",
                  tl_arena_printf(&reader->arena, "name = '%s'", name));
}

/* `variables` reads like ";A=1;B=2". */
static bool number_of(struct reader *reader, const char *variables, const char *name,
                      uint32_t *number)
{
    const char *key = tl_arena_printf(&reader->arena, ";%s=", name), *at = strstr(variables, key);
    return at != NULL && sscanf(at + strlen(key), "%9" SCNu32, number) == 1;
}

/* The environment is the one that nsys was started in. It has a process's rank only if each rank
 * ran under an nsys of its own. */
static void read_rank(struct reader *reader, long long process)
{
    static const char *const LAUNCHERS[][2] = {{"RANK", "WORLD_SIZE"},
                                               {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    tl_source *source = reader->context->source;
    const char *rank =
        lookup(reader, "MPI_RANKS", "rank",
               tl_arena_printf(&reader->arena, "%s = %lld",
                               process_in(reader, "MPI_RANKS", "globalTid"), process));
    bool found = *rank != '\0';
    source->rank = (uint32_t)strtoul(rank, NULL, 10);
    const char *variables =
        tl_arena_printf(&reader->arena, ";%s", system_fact(reader, "DeviceEnvironment"));
    for (size_t i = 0; !found && reader->count == 1 && i < TL_COUNT(LAUNCHERS); i++)
        found = number_of(reader, variables, LAUNCHERS[i][1], &source->world_size) &&
                number_of(reader, variables, LAUNCHERS[i][0], &source->rank);
    if (found)
        source->ranked_case = TL_PB(SOURCE__RANKED_RANK);
    else
        source->world_size = 0;
}

static void read_process(struct reader *reader, long long process)
{
    struct tl_parse_context *context = reader->context;
    context->begin_process(context->sink.user);
    tl_source *source = context->source;
    source->pid = (uint32_t)process & ID_MASK;
    source->host =
        tl_text_clip(context->arena, system_fact(reader, "Hostname"), TL_ATTRIBUTE_BYTES_MAX);
    tl_parse_add_version(context, "driver", system_fact(reader, "NvDriverVersion"));
    tl_parse_add_version(context, "cuda_driver", system_fact(reader, "CudaDriverVersion"));
    read_rank(reader, process);
    context->base_ns =
        strtoull(lookup(reader, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs", "1"), NULL, 10);
    context->clockless = context->base_ns == 0;
    context->clock_id = tl_hash_text(0, context->path);
    uint64_t identity[] = {(uint64_t)process, context->base_ns, tl_hash_text(0, source->host)},
             gpus = 0;
    tl_id_mix(&context->digest, identity, sizeof identity);

    read_calls(reader, process);
    read_ranges(reader, process);
    for (size_t i = 0; i < TL_COUNT(TABLES); i++)
        read_launches(reader, &TABLES[i], process, &gpus);
    for (uint32_t index = 0; index < 64; index++)
        if (gpus >> index & 1)
            read_gpu(reader, index);
    tl_arena_free(&reader->arena);
}

/* Returns NULL, or why the file cannot be imported. */
static const char *read_processes(struct reader *reader)
{
    if (*lookup(reader, "sqlite_master", "name", "name LIKE 'rocpd%'") != '\0')
        return "it is a database of AMD's profiler, which tlens does not read; profile with "
               "`rocprofv3 --kernel-trace --output-format json`";
    if (!tl_sqlite_has(&reader->file, "StringIds", NULL))
        return "it is an SQLite database, but not an export of Nsight Systems";
    if (!find_processes(reader))
        return "it holds over 256 processes; profile fewer at a time";
    for (size_t i = 0; i < reader->count; i++)
        read_process(reader, reader->processes[i]);
    return reader->count > 0
               ? NULL
               : "it has no CUDA kernel or copy, and tlens reads no other GPU work from "
                 "Nsight Systems; profile with `nsys profile --trace=cuda,nvtx`";
}

bool tl_detect_sqlite(const struct tl_parse_context *context, const char *head)
{
    (void)context;
    return strcmp(head, "SQLite format 3") == 0;
}

enum tl_status tl_read_nsys(struct tl_parse_context *context, struct tl_input *input,
                            struct tl_err *err)
{
    struct reader reader = {.context = context};
    tl_sqlite_open(context->path, input, &reader.file);
    const char *refusal = read_processes(&reader);
    tl_arena_free(&reader.arena);
    enum tl_status rc = tl_sqlite_close(&reader.file, err);
    return rc == TL_OK && refusal != NULL ? tl_err_set(err, TL_INVALID, "%s", refusal) : rc;
}

bool tl_detect_nsys_report(const struct tl_parse_context *context, const char *head)
{
    (void)context;
    return tl_text_starts(head, "NVIDIA Tegra Profiler Report");
}

/* The report's format is not published. The command has the file's name only if a shell would take
 * it as it is. */
enum tl_status tl_refuse_nsys_report(struct tl_parse_context *context, struct tl_input *input,
                                     struct tl_err *err)
{
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-+";
    const char *name = tl_text_file_name(context->path);
    bool is_plain = name[strspn(name, PLAIN)] == '\0' && *name != '-' &&
                    tl_text_ends(name, ".nsys-rep") && !tl_input_is_compressed(input);
    return tl_err_set(err, TL_INVALID,
                      "it is a report that only Nsight Systems can read; in its folder, run `nsys "
                      "export --type sqlite %s`, and import the .sqlite file",
                      is_plain ? name : "FILE.nsys-rep");
}
