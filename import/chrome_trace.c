/* import/chrome_trace.c: reads traces in Chrome's JSON format, as torch.profiler (Kineto) and
 * Proton write them. GPU events become launches. CPU events go to cpu_events.h, steps.h and
 * host_timeline.h. */
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "import/copy_names.h"
#include "import/cpu_events.h"
#include "import/formats.h"

enum { GPUS_MAX = 64 };

struct reader {
    struct tl_parse_context *context;
    struct tl_buf scratch;
    char *models[GPUS_MAX];
    bool gpu_used[GPUS_MAX];
    const char *trace_id;
    const char *unknown_category; /* The first that may be GPU work which tlens does not read. */

    uint64_t launches;
};

/* Returns a string's or a number's text, clipped, or "" for null or a missing value. */
static char *attribute(struct reader *reader, struct tl_json value)
{
    const char *text = tl_json_text(value, &reader->scratch);
    if (value.size == 0 || value.at[0] == 'n')
        return "";
    if (text == NULL) /* It is a number. */
        text = tl_arena_copy(reader->context->arena, value.at, TL_MIN(value.size, 32));
    return tl_text_clip(reader->context->arena, text, TL_ATTRIBUTE_BYTES_MAX);
}

static void read_devices(struct reader *reader, struct tl_json list)
{
    struct tl_scanner scanner = tl_scan_inside(list);
    struct tl_json device;
    for (bool first = true; tl_scan_item(&scanner, &first, &device);) {
        uint32_t index = tl_json_u32(tl_json_get(device, "id"));
        if (index < GPUS_MAX)
            reader->models[index] = attribute(reader, tl_json_get(device, "name"));
        else
            tl_sink_left_out(&reader->context->sink, "the models of GPUs after the 64th");
    }
}

static void read_distributed_info(struct reader *reader, struct tl_json info)
{
    tl_source *source = reader->context->source;
    uint64_t rank;
    if (tl_json_scaled(tl_json_get(info, "rank"), 0, &rank) && rank <= UINT32_MAX) {
        source->ranked_case = TL_PB(SOURCE__RANKED_RANK);
        source->rank = (uint32_t)rank;
    }
    source->world_size = tl_json_u32(tl_json_get(info, "world_size"));
    tl_parse_add_version(reader->context, "nccl",
                         attribute(reader, tl_json_get(info, "nccl_version")));
}

static void read_version(struct reader *reader, struct tl_json key, struct tl_json value)
{
    static const char *const VERSIONS[][2] = {
        {"cuda_driver_version", "cuda_driver"},
        {"cuda_runtime_version", "cuda_runtime"},
        {"cupti_version", "cupti"},
        {"hip_driver_version", "hip_driver"},
        {"hip_runtime_version", "hip_runtime"},
        {"roctracer_version", "roctracer"},
    };
    for (size_t i = 0; i < TL_COUNT(VERSIONS); i++)
        if (tl_json_is(key, VERSIONS[i][0]))
            tl_parse_add_version(reader->context, VERSIONS[i][1], attribute(reader, value));
}

static void on_field(void *user, struct tl_json key, struct tl_json value)
{
    struct reader *reader = user;
    struct tl_parse_context *context = reader->context;
    if (tl_json_is(key, "baseTimeNanoseconds"))
        tl_json_scaled(value, 0, &context->base_ns);
    else if (tl_json_is(key, "deviceProperties"))
        read_devices(reader, value);
    else if (tl_json_is(key, "distributedInfo"))
        read_distributed_info(reader, value);
    else if (tl_json_is(key, "host_name"))
        context->source->host = attribute(reader, value);
    else if (tl_json_is(key, "trace_id"))
        reader->trace_id = attribute(reader, value);
    else
        read_version(reader, key, value);
}

static bool is_category(struct tl_json cat, const char *name)
{
    return cat.size == strlen(name) + 2 && strncasecmp(cat.at + 1, name, cat.size - 2) == 0;
}

/* Returns false for a category that is not GPU work. Older traces use "Kernel", "Memcpy" and
 * "Memset". */
static bool kind_of(struct tl_json cat, tl_code_kind *kind)
{
    if (is_category(cat, "kernel"))
        *kind = TL_PB(CODE__KIND__KERNEL);
    else if (is_category(cat, "gpu_memcpy") || is_category(cat, "memcpy"))
        *kind = TL_PB(CODE__KIND__COPY);
    else if (is_category(cat, "gpu_memset") || is_category(cat, "memset"))
        *kind = TL_PB(CODE__KIND__MEMSET);
    else
        return false;
    return true;
}

static void read_extent(struct tl_json list, uint32_t *extent)
{
    struct tl_scanner scanner = tl_scan_inside(list);
    struct tl_json item;
    bool first = true;
    for (size_t axis = 0; axis < 3 && tl_scan_item(&scanner, &first, &item); axis++)
        extent[axis] = tl_json_u32(item);
}

/* Proton's call stack lists ROOT, then the scopes, then the kernel. */
static uint64_t tag_of_call_stack(struct tl_parse_context *context, struct tl_json call_stack)
{
    struct tl_arena scratch = {0};
    tl_tag tag = TL_PB(TAG__INIT);
    struct tl_json_items names = tl_json_items(&scratch, call_stack);
    for (size_t i = 1; i + 1 < names.count; i++)
        tl_tag_enter(&scratch, &context->sink, &tag, tl_json_copy(&scratch, names.items[i].value),
                     NULL);
    uint64_t id = tl_codes_add_tag(context->codes, &tag);
    tl_arena_free(&scratch);
    return id;
}

/* Fills in the launch and its code. Returns its tag (Proton), or a placeholder for it (Kineto). */
static uint64_t read_args(struct reader *reader, struct tl_json args, struct tl_launch *launch,
                          tl_code *code)
{
    struct tl_parse_context *context = reader->context;
    struct tl_json call_stack = {0};
    uint32_t correlation = 0, operation = 0;
    bool is_collective = false;
    struct tl_scanner scanner = tl_scan_inside(args);
    struct tl_json key, value;
    for (bool first = true; tl_scan_member(&scanner, &first, &key, &value);) {
        if (tl_json_is(key, "device"))
            launch->gpu = tl_json_u32(value);
        else if (tl_json_is(key, "stream"))
            launch->stream = tl_json_u32(value);
        else if (tl_json_is(key, "grid"))
            read_extent(value, launch->grid);
        else if (tl_json_is(key, "block"))
            read_extent(value, launch->block);
        else if (tl_json_is(key, "bytes") ||
                 (tl_json_is(key, "size") && code->kind == TL_PB(CODE__KIND__COPY)))
            tl_json_scaled(value, 0, &launch->bytes);
        else if (tl_json_is(key, "registers per thread"))
            code->registers = tl_json_u32(value);
        else if (tl_json_is(key, "shared memory"))
            code->shared_bytes = tl_json_u32(value);
        else if (tl_json_is(key, "correlation"))
            correlation = tl_json_u32(value);
        else if (tl_json_is(key, "External id"))
            operation = tl_json_u32(value);
        else if (tl_json_is(key, "call_stack"))
            call_stack = value;
        else if (tl_json_is(key, "Collective name") && code->kind == TL_PB(CODE__KIND__KERNEL))
            is_collective = true;
    }
    if (is_collective)
        tl_cpu_events_add_collective(context->cpu_events, reader->launches, args, context->source);
    /* The first launch decides whether the file is Proton's, because tags and placeholders cannot
     * be told apart later. */
    if (reader->launches == 0)
        context->clockless = call_stack.at != NULL;
    return context->clockless ? tag_of_call_stack(context, call_stack)
                              : tl_cpu_events_placeholder(correlation, operation);
}

/* Adds to the digest whatever is known so far that tells this process from others. */
static void mix_process(const struct reader *reader, struct tl_id *digest)
{
    const tl_source *source = reader->context->source;
    uint64_t numbers[] = {tl_source_has_rank(source) ? (uint64_t)source->rank + 1 : 0, source->pid,
                          reader->context->base_ns};
    tl_id_mix(digest, numbers, sizeof numbers);
    tl_id_mix(digest, source->host, strlen(source->host));
    tl_id_mix(digest, reader->trace_id, strlen(reader->trace_id));
}

/* Returns NULL, or why the event cannot be used. */
static const char *read_launch(struct reader *reader, const struct tl_trace_event *event,
                               tl_code_kind kind, const char *name)
{
    struct tl_parse_context *context = reader->context;
    if (name == NULL)
        return "a launch with no name";
    struct tl_launch launch = {.gpu = tl_json_u32(event->pid), .stream = tl_json_u32(event->tid)};
    tl_code code = TL_PB(CODE__INIT);
    code.kind = kind;
    code.name = (char *)name;
    uint64_t tag = read_args(reader, event->args, &launch, &code);
    launch.code = tl_parse_add_code(context, &code);
    /* A bad time or duration stays 0, which makes the launch untimed. */
    tl_json_scaled(event->ts, 3, &launch.start_ns);
    tl_json_scaled(event->dur, 3, &launch.duration_ns);
    /* Proton's times start at 0, which would mean untimed here. */
    launch.start_ns += context->clockless ? TL_SECOND : 0;
    if (launch.gpu < GPUS_MAX)
        reader->gpu_used[launch.gpu] = true;

    tl_id_mix(&context->digest, &launch, sizeof launch);
    if (reader->launches == 0) {
        context->head_digest = context->digest;
        mix_process(reader, &context->head_digest);
    }
    reader->launches++;
    launch.tag = tag;
    context->each(context->sink.user, &launch);
    return NULL;
}

static void widen_span(struct tl_time_range *span, const struct tl_trace_event *event)
{
    uint64_t start_ns, duration_ns;
    if (!tl_json_scaled(event->ts, 3, &start_ns) || !tl_json_scaled(event->dur, 3, &duration_ns) ||
        start_ns > TL_INSTANT_NS_MAX || duration_ns == 0 || duration_ns > TL_DURATION_NS_MAX)
        return;
    span->start_ns = span->end_ns > 0 ? TL_MIN(span->start_ns, start_ns) : start_ns;
    span->end_ns = TL_MAX(span->end_ns, start_ns + duration_ns);
}

/* MTIA has one category for all that a stream does. To record an event or wait for one is no work.
 */
static const char *read_mtia_event(struct reader *reader, const struct tl_trace_event *event)
{
    const char *name = tl_json_text(event->name, &reader->scratch);
    if (name != NULL && tl_text_starts(name, "event_"))
        return NULL;
    uint32_t gpu = tl_json_u32(event->pid);
    if (gpu < GPUS_MAX && reader->models[gpu] == NULL)
        reader->models[gpu] = "MTIA";
    if (name == NULL || !tl_text_starts(name, "dma_"))
        return read_launch(reader, event, TL_PB(CODE__KIND__KERNEL), name);
    const char *direction = tl_json_text(tl_json_get(event->args, "direction"), &reader->scratch);
    return read_launch(reader, event, TL_PB(CODE__KIND__COPY),
                       tl_copy_name_of(direction != NULL ? direction : "", "", "").text);
}

enum role {
    UNKNOWN,
    IGNORED,
    CUDA_CALL,
    OTHER_CALL,
    OPERATION,
    OLD_OPERATION,
    ANNOTATION,
    PYTHON,
    OVERHEAD,
    SPAN
};

static enum role role_of(struct tl_json cat)
{
    static const struct {
        const char *category;
        enum role role;
    } ROLES[] = {
        {"cpu_op", OPERATION},
        {"cuda_runtime", CUDA_CALL},
        {"python_function", PYTHON},
        {"user_annotation", ANNOTATION},
        {"cuda_driver", CUDA_CALL},
        {"runtime", CUDA_CALL},
        {"xpu_runtime", OTHER_CALL},
        {"xpu_driver", OTHER_CALL},
        {"mtia_runtime", OTHER_CALL},
        {"privateuse1_runtime", OTHER_CALL},
        {"privateuse1_driver", OTHER_CALL},
        {"operator", OLD_OPERATION},
        {"trace", SPAN},
        {"overhead", OVERHEAD},
        {"cuda_sync", IGNORED},
        {"gpu_user_annotation", IGNORED},
    };
    for (size_t i = 0; i < TL_COUNT(ROLES); i++)
        if (is_category(cat, ROLES[i].category))
            return ROLES[i].role;
    return UNKNOWN;
}

static void add_to_timeline(struct tl_host_timeline *timeline, enum role role,
                            const struct tl_host_event *event)
{
    if (role == OPERATION || role == OLD_OPERATION)
        tl_host_timeline_add(timeline, TL_RANGE_OPERATOR, event);
    else if (role == CUDA_CALL || role == OTHER_CALL)
        tl_host_timeline_add(timeline, TL_RANGE_CALL, event);
    else if (role == PYTHON)
        tl_host_timeline_add(timeline, TL_RANGE_PYTHON, event);
    else if (role == ANNOTATION)
        tl_host_timeline_add(timeline, TL_RANGE_ANNOTATION, event);
    else if (role == OVERHEAD)
        tl_host_timeline_add(timeline, TL_RANGE_OVERHEAD, event);
}

static void read_host_event(struct reader *reader, const struct tl_trace_event *event)
{
    struct tl_parse_context *context = reader->context;
    enum role role = role_of(event->cat);
    if (role == UNKNOWN && reader->unknown_category == NULL)
        reader->unknown_category = attribute(reader, event->cat);
    struct tl_host_event host = tl_trace_host_event(event, &reader->scratch);
    add_to_timeline(&context->timeline, role, &host);
    if (role == OPERATION || role == OLD_OPERATION || role == ANNOTATION)
        tl_step_marks_add(&context->marks, &host, reader->launches);
    if (role == CUDA_CALL || role == OTHER_CALL)
        tl_cpu_events_add_call(
            context->cpu_events,
            (struct tl_call){.correlation = tl_json_u32(tl_json_get(event->args, "correlation")),
                             .thread = host.thread,
                             .start_ns = host.start_ns,
                             .duration_ns =
                                 host.duration_ns != TL_HOST_UNTIMED ? host.duration_ns : 0,
                             .position = reader->launches});
    else if (role == OPERATION)
        tl_cpu_events_add_operation(context->cpu_events, &host, event->args);
    else if (role == ANNOTATION)
        tl_cpu_events_add_annotation(context->cpu_events, &host, tl_trace_thread(event->pid));
    else if (role == PYTHON)
        tl_cpu_events_add_python(context->cpu_events, &host);
    else if (role == SPAN)
        widen_span(&context->span, event);
    /* The pid is part of the digest, so it comes from the same events as in earlier releases. */
    if (context->source->pid == 0 && (role == CUDA_CALL || role == OPERATION))
        context->source->pid = tl_json_u32(event->pid);
    if (context->started_ns == 0)
        tl_json_scaled(event->ts, 3, &context->started_ns);
}

static const char *on_event(void *user, const struct tl_trace_event *event)
{
    struct reader *reader = user;
    tl_code_kind kind;
    if (!tl_json_is(event->ph, "X"))
        return NULL;
    if (kind_of(event->cat, &kind))
        return read_launch(reader, event, kind, tl_json_text(event->name, &reader->scratch));
    if (is_category(event->cat, "mtia_ccp_events"))
        return read_mtia_event(reader, event);
    read_host_event(reader, event);
    return NULL;
}

static void note_no_launches(const struct reader *reader)
{
    const char *category = reader->unknown_category;
    struct tl_arena *arena = reader->context->arena;
    tl_parse_note(
        reader->context,
        category == NULL
            ? "it holds no GPU work; profile with ProfilerActivity.CUDA to record some"
            : tl_arena_printf(
                  arena,
                  "tlens found no launch in it, but it may hold GPU work in events %s, "
                  "which tlens does not read; `tlens import --help` lists the tools that it does",
                  *category != '\0' ? tl_arena_printf(arena, "of the category '%s'", category)
                                    : "without a category"));
}

bool tl_detect_chrome_trace(const struct tl_parse_context *context, const char *head)
{
    (void)context;
    return strstr(head, "\"traceEvents\"") != NULL || strstr(head, "\"ph\":") != NULL;
}

enum tl_status tl_read_chrome_trace(struct tl_parse_context *context, struct tl_input *input,
                                    struct tl_err *err)
{
    struct reader reader = {.context = context, .trace_id = ""};
    context->cpu_events = tl_cpu_events_new(context->codes, &context->sink);
    enum tl_status rc = tl_trace_walk(
        input, (struct tl_trace_visitor){.field = on_field, .event = on_event, .user = &reader},
        &context->damage, err);
    tl_buf_free(&reader.scratch);
    if (context->clockless) {
        tl_cpu_events_free(context->cpu_events);
        context->cpu_events = NULL;
    }
    for (uint32_t index = 0; index < GPUS_MAX; index++)
        if (reader.gpu_used[index] && reader.models[index] != NULL)
            tl_parse_add_gpu(context, index, reader.models[index]);
    if (reader.launches == 0)
        note_no_launches(&reader);
    context->has_host_events = context->started_ns > 0;
    if (reader.launches == 0) /* Nothing else may tell two traces of one process apart. */
        tl_id_mix(&context->digest, &context->started_ns, sizeof context->started_ns);
    mix_process(&reader, &context->digest);
    tl_id_mix(&context->digest, &context->damage.cut_off, sizeof context->damage.cut_off);
    return rc;
}
