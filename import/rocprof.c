/* import/rocprof.c: reads the JSON of AMD's rocprofv3, which lists one or more processes.
 *
 * A record refers to its kernel, GPU or text by a number, and the tables of those may come after
 * it. So records wait in a temporary file until their process ends. Times count from the host's
 * boot. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "import/copy_names.h"
#include "import/cpu_events.h"
#include "import/formats.h"
#include "import/json_lists.h"
#include "import/nvtx_ranges.h"

#define PROCESS "/rocprofiler-sdk-tool/-"

enum { AGENT_IS_GPU = 2, PROCESSES_MAX = 256, TABLES_BYTES_MAX = 128 << 20 };

enum kind { DISPATCH, COUNTED_DISPATCH, COPY, CALL, MARKER, KINDS };

struct record {
    enum kind kind;
    uint32_t thread, queue, shared_bytes;
    uint64_t correlation, agent, source_agent;
    uint64_t what;           /* A kernel's id, or a copy's operation. */
    struct tl_launch launch; /* Without its code, tag and GPU. */
};

struct agent {
    uint32_t index;
    char *model;
};

struct symbol {
    char *name;
    uint32_t registers;
};

/* All that is known of the process that is being read. */
struct process {
    struct tl_arena arena;
    struct tl_map gpus, symbols, messages;
    const char *host;
    uint32_t pid;
    uint64_t machine, counts[KINDS];
    struct tl_time_range span;
    bool is_past_limit;
};

struct reader {
    struct tl_parse_context *context;
    struct process process;
    struct tl_trace_damage damage;
    struct tl_buf scratch;
    FILE *records;
    size_t processes;
    bool records_failed;
};

static uint64_t number_of(struct tl_json value)
{
    uint64_t number = 0;
    tl_json_scaled(value, 0, &number);
    return number;
}

static uint64_t handle_of(struct tl_json id)
{
    return number_of(tl_json_get(id, "handle"));
}

static char *text_of(struct reader *reader, struct tl_json object, const char *key,
                     size_t size_bytes_max)
{
    const char *text = tl_json_text(tl_json_get(object, key), &reader->scratch);
    return tl_text_clip(&reader->process.arena, text != NULL ? text : "", size_bytes_max);
}

static bool has_room(struct process *process)
{
    process->is_past_limit |= process->arena.given_bytes > TABLES_BYTES_MAX;
    return !process->is_past_limit;
}

static const char *read_metadata(void *user, struct tl_json metadata)
{
    struct reader *reader = user;
    struct process *process = &reader->process;
    struct tl_json node = tl_json_get(metadata, "node");
    if (!has_room(process))
        return NULL;
    process->pid = tl_json_u32(tl_json_get(metadata, "pid"));
    process->span.start_ns = number_of(tl_json_get(metadata, "init_time"));
    process->span.end_ns = number_of(tl_json_get(metadata, "fini_time"));
    process->host = text_of(reader, node, "hostname", TL_ATTRIBUTE_BYTES_MAX);
    process->machine = tl_hash_text(tl_hash_text(0, process->host),
                                    text_of(reader, node, "machine_id", TL_ATTRIBUTE_BYTES_MAX));
    return NULL;
}

static const char *read_agent(void *user, struct tl_json agent)
{
    struct reader *reader = user;
    struct process *process = &reader->process;
    if (number_of(tl_json_get(agent, "type")) != AGENT_IS_GPU || !has_room(process))
        return NULL;
    uint32_t position = (uint32_t)process->gpus.count;
    struct tl_json index = tl_json_get(agent, "gpu_index");
    struct agent *gpu = tl_map_entry(&process->gpus, handle_of(tl_json_get(agent, "id")),
                                     &process->arena, sizeof *gpu);
    gpu->index = index.at != NULL ? tl_json_u32(index) : position;
    gpu->model = text_of(reader, agent, "product_name", TL_ATTRIBUTE_BYTES_MAX);
    if (*gpu->model == '\0')
        gpu->model = text_of(reader, agent, "name", TL_ATTRIBUTE_BYTES_MAX);
    return NULL;
}

/* The formatted name is the one that rocprofv3 shows. The other is of the kernel's descriptor. */
static const char *read_symbol(void *user, struct tl_json entry)
{
    struct reader *reader = user;
    struct process *process = &reader->process;
    if (!has_room(process))
        return NULL;
    struct symbol *symbol =
        tl_map_entry(&process->symbols, number_of(tl_json_get(entry, "kernel_id")), &process->arena,
                     sizeof *symbol);
    symbol->name = text_of(reader, entry, "formatted_kernel_name", SIZE_MAX);
    if (*symbol->name == '\0')
        symbol->name = text_of(reader, entry, "kernel_name", SIZE_MAX);
    if (tl_text_ends(symbol->name, ".kd"))
        symbol->name[strlen(symbol->name) - strlen(".kd")] = '\0';
    symbol->registers = tl_json_u32(tl_json_get(entry, "arch_vgpr_count")) +
                        tl_json_u32(tl_json_get(entry, "accum_vgpr_count"));
    return NULL;
}

static const char *read_message(void *user, struct tl_json entry)
{
    struct reader *reader = user;
    if (has_room(&reader->process))
        tl_map_put(&reader->process.messages, number_of(tl_json_get(entry, "key")),
                   text_of(reader, entry, "value", TL_NAME_BYTES_MAX));
    return NULL;
}

/* AMD gives the grid in threads, and tlens in blocks. */
static void read_dispatch_info(struct tl_json info, struct record *record)
{
    static const char *const AXES[] = {"x", "y", "z"};
    struct tl_json grid = {0}, block = {0}, key, value;
    struct tl_scanner scanner = tl_scan_inside(info);
    for (bool first = true; tl_scan_member(&scanner, &first, &key, &value);) {
        if (tl_json_is(key, "agent_id"))
            record->agent = handle_of(value);
        else if (tl_json_is(key, "queue_id"))
            record->queue = (uint32_t)handle_of(value);
        else if (tl_json_is(key, "kernel_id"))
            record->what = number_of(value);
        else if (tl_json_is(key, "group_segment_size"))
            record->shared_bytes = tl_json_u32(value);
        else if (tl_json_is(key, "workgroup_size"))
            block = value;
        else if (tl_json_is(key, "grid_size"))
            grid = value;
    }
    for (size_t axis = 0; axis < 3; axis++) {
        uint64_t threads = tl_json_u32(tl_json_get(grid, AXES[axis])),
                 each = record->launch.block[axis] = tl_json_u32(tl_json_get(block, AXES[axis]));
        record->launch.grid[axis] = each > 0 ? (uint32_t)((threads + each - 1) / each) : 0;
    }
}

static const char *keep_record(struct reader *reader, enum kind kind, struct tl_json entry)
{
    struct record record = {.kind = kind};
    uint64_t end_ns = 0;
    bool has_info = false, has_stream = false;
    struct tl_scanner scanner = tl_scan_inside(entry);
    struct tl_json key, value;
    for (bool first = true; tl_scan_member(&scanner, &first, &key, &value);) {
        has_stream |= tl_json_is(key, "stream_id");
        has_info |= tl_json_is(key, "dispatch_info");
        if (tl_json_is(key, "start_timestamp"))
            record.launch.start_ns = number_of(value);
        else if (tl_json_is(key, "end_timestamp"))
            end_ns = number_of(value);
        else if (tl_json_is(key, "thread_id"))
            record.thread = tl_json_u32(value);
        else if (tl_json_is(key, "correlation_id"))
            record.correlation = number_of(tl_json_get(value, "internal"));
        else if (tl_json_is(key, "stream_id"))
            record.launch.stream = (uint32_t)handle_of(value);
        else if (tl_json_is(key, "dispatch_info"))
            read_dispatch_info(value, &record);
        else if (tl_json_is(key, "operation") && kind == COPY)
            record.what = number_of(value);
        else if (tl_json_is(key, "bytes"))
            record.launch.bytes = number_of(value);
        else if (tl_json_is(key, "dst_agent_id"))
            record.agent = handle_of(value);
        else if (tl_json_is(key, "src_agent_id"))
            record.source_agent = handle_of(value);
    }
    if (kind <= COUNTED_DISPATCH && !has_info)
        return "a dispatch that names no kernel";
    /* Older versions know only the hardware's queues, which several streams may share. */
    record.launch.stream = has_stream ? record.launch.stream : record.queue;
    record.launch.duration_ns = end_ns - TL_MIN(record.launch.start_ns, end_ns);
    reader->process.counts[kind]++;
    reader->records_failed |= fwrite(&record, sizeof record, 1, reader->records) != 1;
    return NULL;
}

static const char *read_dispatch(void *reader, struct tl_json entry)
{
    return keep_record(reader, DISPATCH, entry);
}

static const char *read_counted_dispatch(void *reader, struct tl_json entry)
{
    return keep_record(reader, COUNTED_DISPATCH, entry);
}

static const char *read_copy(void *reader, struct tl_json entry)
{
    return keep_record(reader, COPY, entry);
}

static const char *read_call(void *reader, struct tl_json entry)
{
    return keep_record(reader, CALL, entry);
}

static const char *read_marker(void *reader, struct tl_json entry)
{
    return keep_record(reader, MARKER, entry);
}

static void add_launch(struct reader *reader, const struct record *record)
{
    static const char *const DIRECTIONS[] = {"", "HtoH", "HtoD", "DtoH", "DtoD"};
    const struct process *process = &reader->process;
    const struct symbol *symbol = tl_map_get(&process->symbols, record->what);
    const struct agent *gpu = tl_map_get(&process->gpus, record->agent);
    struct tl_copy_name name;
    tl_code code = TL_PB(CODE__INIT);
    code.shared_bytes = record->shared_bytes;
    if (record->kind == COPY) {
        code.kind = TL_PB(CODE__KIND__COPY);
        name = tl_copy_name_of(record->what < TL_COUNT(DIRECTIONS) ? DIRECTIONS[record->what] : "",
                               "", "");
        code.name = name.text;
        gpu = gpu != NULL ? gpu : tl_map_get(&process->gpus, record->source_agent);
    } else if (symbol != NULL) {
        code.name = symbol->name;
        code.registers = symbol->registers;
    } else {
        snprintf(name.text, sizeof name.text, "kernel %" PRIu64, record->what);
        code.name = name.text;
        tl_parse_note(reader->context,
                      "it lacks the names of some kernels, so they go by their numbers");
    }
    struct tl_launch launch = record->launch;
    launch.tag = tl_cpu_events_placeholder((uint32_t)record->correlation, 0);
    if (gpu != NULL) {
        launch.gpu = gpu->index;
        tl_parse_add_gpu(reader->context, gpu->index, gpu->model);
    }
    tl_parse_add_launch(reader->context, launch, &code);
}

/* If HIP's calls are not traced, a launch has the correlation id of the range that it was made in.
 */
static void add_host_event(struct reader *reader, const struct record *record)
{
    struct tl_host_event range = {.name =
                                      tl_map_get(&reader->process.messages, record->correlation),
                                  .thread = record->thread,
                                  .start_ns = record->launch.start_ns,
                                  .duration_ns = record->launch.duration_ns};
    if (record->kind == MARKER && (range.name == NULL || range.duration_ns == 0))
        return;
    if (record->kind == MARKER)
        tl_nvtx_add_range(reader->context, range);
    tl_cpu_events_add_call(reader->context->cpu_events,
                           (struct tl_call){.correlation = (uint32_t)record->correlation,
                                            .thread = range.thread,
                                            .start_ns = range.start_ns,
                                            .duration_ns = range.duration_ns,
                                            .position = reader->context->launches});
}

static void add_process(struct reader *reader)
{
    struct tl_parse_context *context = reader->context;
    const struct process *process = &reader->process;
    context->begin_process(context->sink.user);
    context->source->pid = process->pid;
    context->source->host =
        tl_arena_strdup(context->arena, process->host != NULL ? process->host : "");
    context->clockless = true;
    context->clock_id = process->machine;
    if (process->span.start_ns < process->span.end_ns && process->span.end_ns < TL_INSTANT_NS_MAX)
        context->span = process->span;
    context->damage = reader->damage;
    reader->damage = (struct tl_trace_damage){0};
    if (process->is_past_limit)
        tl_sink_left_out(&context->sink, "the names of kernels and ranges after the first 128 MiB");
    uint64_t identity[] = {process->pid, process->machine}, count = 0;
    tl_id_mix(&context->digest, identity, sizeof identity);

    for (size_t kind = 0; kind < KINDS; kind++)
        count += process->counts[kind];
    reader->records_failed |= fseek(reader->records, 0, SEEK_SET) != 0;
    for (struct record record; count > 0 && !reader->records_failed; count--) {
        if (fread(&record, sizeof record, 1, reader->records) != 1)
            reader->records_failed = true;
        else if (record.kind > COPY)
            add_host_event(reader, &record);
        /* With both a trace and counters, the file has each dispatch twice. */
        else if (record.kind != COUNTED_DISPATCH || process->counts[DISPATCH] == 0)
            add_launch(reader, &record);
    }
}

static void end_process(void *user)
{
    struct reader *reader = user;
    struct process *process = &reader->process;
    if (process->counts[DISPATCH] + process->counts[COUNTED_DISPATCH] + process->counts[COPY] > 0 &&
        reader->processes++ < PROCESSES_MAX)
        add_process(reader);
    reader->records_failed |= fseek(reader->records, 0, SEEK_SET) != 0;
    tl_map_free(&process->gpus);
    tl_map_free(&process->symbols);
    tl_map_free(&process->messages);
    tl_arena_free(&process->arena);
    *process = (struct process){0};
}

static const struct tl_json_route ROUTES[] = {
    {PROCESS "/buffer_records/kernel_dispatch/-", .read = read_dispatch},
    {PROCESS "/buffer_records/hip_api/-", .read = read_call},
    {PROCESS "/buffer_records/marker_api/-", .read = read_marker},
    {PROCESS "/buffer_records/memory_copy/-", .read = read_copy},
    {PROCESS "/callback_records/counter_collection/-/dispatch_data", .read = read_counted_dispatch},
    {PROCESS "/strings/marker_api/-", .read = read_message},
    {PROCESS "/kernel_symbols/-", .read = read_symbol},
    {PROCESS "/agents/-", .read = read_agent},
    {PROCESS "/metadata", .read = read_metadata},
    {PROCESS, .end = end_process},
    {0},
};

bool tl_detect_rocprof(const struct tl_parse_context *context, const char *head)
{
    (void)context;
    struct tl_scanner scanner = {.at = head, .end = head + strlen(head)};
    struct tl_json key;
    if (tl_scan_peek(&scanner) != '{')
        return false;
    scanner.at++;
    return tl_scan_key(&scanner, &key) && tl_json_is(key, "rocprofiler-sdk-tool");
}

enum tl_status tl_read_rocprof(struct tl_parse_context *context, struct tl_input *input,
                               struct tl_err *err)
{
    int fd;
    enum tl_status rc = tl_file_temporary(&fd, err);
    if (rc != TL_OK)
        return rc;
    struct reader reader = {.context = context, .records = fdopen(fd, "w+")};
    if (reader.records == NULL) {
        close(fd);
        return tl_err_set(err, TL_IO, "out of memory");
    }
    rc = tl_json_lists_walk(input, ROUTES, &reader, &reader.damage, err);
    end_process(&reader);
    fclose(reader.records);
    tl_buf_free(&reader.scratch);
    /* Damage after the last launch still makes the run partial. */
    reader.damage.cut_off |= context->damage.cut_off;
    context->damage = context->damage.skipped > 0 ? context->damage : reader.damage;
    context->damage.cut_off = reader.damage.cut_off;
    tl_id_mix(&context->digest, &context->damage.cut_off, sizeof context->damage.cut_off);
    if (rc == TL_OK && reader.records_failed)
        return tl_err_set(err, TL_IO,
                          "it cannot be unpacked in %s; set TMPDIR to a folder with room",
                          tl_temporary_dir());
    if (rc == TL_OK && reader.processes > PROCESSES_MAX)
        return tl_err_set(err, TL_INVALID, "it holds over 256 processes; import a file for each");
    if (rc == TL_OK && context->launches + context->damage.skipped == 0 && !context->damage.cut_off)
        return tl_err_set(err, TL_INVALID,
                          "it has no kernel or copy; profile with `rocprofv3 --kernel-trace`");
    return rc;
}
