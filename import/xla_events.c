/* import/xla_events.c: a launch's sizes come as text, such as "regs:64 grid:528,1,1 block:128,1,1".
 */
#include "import/xla_events.h"

#include <stdlib.h>

#include "base/text.h"
#include "import/copy_names.h"
#include "import/cpu_events.h"

void tl_xla_events_begin(struct tl_xla_events *events, struct tl_parse_context *context)
{
    *events = (struct tl_xla_events){.context = context, .earliest_ns = UINT64_MAX};
    context->cpu_events = tl_cpu_events_new(context->codes, &context->sink);
    context->is_cut_by_time = true;
}

enum tl_xla_stat tl_xla_stat_named(const char *name)
{
    static const struct {
        const char *name;
        enum tl_xla_stat stat;
    } STATS[] = {
        {"correlation_id", TL_XLA_CORRELATION},
        {"kernel_details", TL_XLA_KERNEL},
        {"memcpy_details", TL_XLA_COPY},
        {"memset_details", TL_XLA_MEMSET},
        {"memalloc_details", TL_XLA_ALLOCATION},
        {"MemFree_details", TL_XLA_ALLOCATION},
        {"MemoryResidency_details", TL_XLA_ALLOCATION},
        {"hlo_module", TL_XLA_PROGRAM},
        {"hlo_op", TL_XLA_OPERATION},
        {"name", TL_XLA_PATH},
        {"step_num", TL_XLA_STEP},
    };
    for (size_t i = 0; i < TL_COUNT(STATS); i++)
        if (strcasecmp(name, STATS[i].name) == 0)
            return STATS[i].stat;
    return TL_XLA_STATS;
}

struct tl_xla_plane tl_xla_plane_named(const char *name)
{
    static const char GPU[] = "/device:GPU:";
    const char *gpu = strstr(name, GPU);
    if (gpu != NULL)
        return (struct tl_xla_plane){TL_XLA_GPU, (uint32_t)strtoul(gpu + strlen(GPU), NULL, 10)};
    return (struct tl_xla_plane){.kind = strstr(name, "/host:CPU") != NULL      ? TL_XLA_HOST
                                         : strstr(name, "/device:TPU:") != NULL ? TL_XLA_TPU
                                                                                : TL_XLA_OTHER};
}

bool tl_xla_line_is_stream(const char *name)
{
    return tl_text_starts(name, "Stream #");
}

/* The text after a key such as "grid:", or "". */
static const char *detail(const char *details, const char *key)
{
    for (const char *at = details; at != NULL; at = strchr(at + 1, ' ')) {
        const char *word = at + (*at == ' ');
        if (tl_text_starts(word, key))
            return word + strlen(key);
        if (*word == '\0')
            break;
    }
    return "";
}

static uint64_t number_of(const char *details, const char *key)
{
    return strtoull(detail(details, key), NULL, 10);
}

static const char *word_of(struct tl_arena *arena, const char *details, const char *key)
{
    const char *word = detail(details, key);
    return tl_arena_copy(arena, word, strcspn(word, " "));
}

static void read_extent(const char *text, uint32_t *extent)
{
    for (size_t axis = 0; axis < 3; axis++) {
        char *end;
        extent[axis] = (uint32_t)strtoul(text, &end, 10);
        text = end + (*end == ',');
    }
}

/* On AMD's GPUs, the name is that of the kernel's descriptor. */
static char *kernel_name(struct tl_arena *arena, const char *name)
{
    static const char *const SUFFIXES[] = {" [clone .kd]", " (.kd)", ".kd"};
    for (size_t i = 0; i < TL_COUNT(SUFFIXES); i++)
        if (tl_text_ends(name, SUFFIXES[i]))
            return tl_arena_copy(arena, name, strlen(name) - strlen(SUFFIXES[i]));
    return (char *)name;
}

static void describe(struct tl_arena *arena, const struct tl_xla_event *event,
                     struct tl_launch *launch, tl_code *code)
{
    const char *copy = event->stats[TL_XLA_COPY], *set = event->stats[TL_XLA_MEMSET],
               *kernel = event->stats[TL_XLA_KERNEL];
    if (copy != NULL) {
        code->kind = TL_PB(CODE__KIND__COPY);
        code->name = tl_arena_strdup(arena, tl_copy_name_of(event->span.name,
                                                            word_of(arena, copy, "kind_src:"),
                                                            word_of(arena, copy, "kind_dst:"))
                                                .text);
        launch->bytes = number_of(copy, "size:");
    } else if (set != NULL) {
        code->kind = TL_PB(CODE__KIND__MEMSET);
        code->name = tl_arena_strdup(arena, tl_memset_name_of(word_of(arena, set, "kind:")).text);
        launch->bytes = number_of(set, "num_bytes:");
    } else {
        code->name = kernel_name(arena, event->span.name);
        code->registers = (uint32_t)number_of(kernel, "regs:");
        code->shared_bytes =
            (uint32_t)(number_of(kernel, "static_shared:") + number_of(kernel, "dynamic_shared:") +
                       number_of(kernel, "group_mem:"));
        read_extent(detail(kernel, "grid:"), launch->grid);
        read_extent(detail(kernel, "block:"), launch->block);
    }
}

static const char *text_of(const struct tl_xla_event *event, enum tl_xla_stat stat)
{
    return event->stats[stat] != NULL ? event->stats[stat] : "";
}

static uint32_t correlation_of(const struct tl_xla_event *event)
{
    return (uint32_t)strtoul(text_of(event, TL_XLA_CORRELATION), NULL, 10);
}

/* The two files may differ in the order of their events, and some versions leave a kernel's details
 * out of the JSON. So the digests are of names and times alone, in any order. */
static void add_to_digests(struct tl_xla_events *events, const struct tl_launch *launch,
                           const char *name)
{
    uint64_t numbers[] = {launch->start_ns, launch->duration_ns, launch->gpu};
    uint64_t hash = tl_hash_text(tl_hash(0, numbers, sizeof numbers), name);
    events->hash_sum += hash;
    if (launch->start_ns < events->earliest_ns ||
        (launch->start_ns == events->earliest_ns && hash < events->earliest_hash)) {
        events->earliest_ns = launch->start_ns;
        events->earliest_hash = hash;
    }
}

static void add_launch(struct tl_xla_events *events, uint32_t gpu, const struct tl_xla_event *event)
{
    struct tl_parse_context *context = events->context;
    struct tl_arena scratch = {0};
    bool is_timed =
        event->span.start_ns != TL_HOST_UNTIMED && event->span.duration_ns != TL_HOST_UNTIMED;
    uint32_t operation =
        tl_cpu_events_add_xla(context->cpu_events, text_of(event, TL_XLA_PROGRAM),
                              text_of(event, TL_XLA_OPERATION), text_of(event, TL_XLA_PATH));
    struct tl_launch launch = {.start_ns = is_timed ? event->span.start_ns : 0,
                               .duration_ns = is_timed ? event->span.duration_ns : 0,
                               .tag = tl_cpu_events_placeholder(correlation_of(event), operation),
                               .stream = event->span.thread,
                               .gpu = gpu};
    tl_code code = TL_PB(CODE__INIT);
    describe(&scratch, event, &launch, &code);
    add_to_digests(events, &launch, code.name);
    tl_parse_add_launch(context, launch, &code);
    tl_arena_free(&scratch);
}

static void add_to_timeline(struct tl_host_timeline *timeline, const struct tl_xla_event *event)
{
    struct tl_host_event range = event->span;
    enum tl_range_role role = correlation_of(event) != 0                    ? TL_RANGE_CALL
                              : *range.name == '$'                          ? TL_RANGE_PYTHON
                              : tl_text_starts(range.name, "PjitFunction(") ? TL_RANGE_OPERATOR
                                                                            : TL_RANGE_ANNOTATION;
    range.name += role == TL_RANGE_PYTHON;
    if (*range.name != '\0' && event->stats[TL_XLA_STEP] == NULL)
        tl_host_timeline_add(timeline, role, &range);
}

static void add_host_event(struct tl_parse_context *context, const struct tl_xla_event *event)
{
    add_to_timeline(&context->timeline, event);
    if (event->stats[TL_XLA_STEP] != NULL)
        tl_step_marks_add_step(&context->marks, &event->span, 0);
    tl_cpu_events_add_call(
        context->cpu_events,
        (struct tl_call){.correlation = correlation_of(event),
                         .thread = event->span.thread,
                         .start_ns = event->span.start_ns,
                         .duration_ns = event->span.duration_ns != TL_HOST_UNTIMED
                                            ? event->span.duration_ns
                                            : 0});
    if (event->span.start_ns < context->started_ns || !context->has_host_events)
        context->started_ns = event->span.start_ns;
    context->has_host_events = true;
}

void tl_xla_events_add(struct tl_xla_events *events, struct tl_xla_plane plane, bool is_on_stream,
                       const struct tl_xla_event *event)
{
    const char *const *stats = event->stats;
    /* Some versions leave a kernel's details out of the JSON. A stream also has allocations, and
     * the profiler's own overhead, which no call made. */
    bool is_work =
        stats[TL_XLA_KERNEL] != NULL || stats[TL_XLA_COPY] != NULL ||
        stats[TL_XLA_MEMSET] != NULL ||
        (is_on_stream && stats[TL_XLA_CORRELATION] != NULL && stats[TL_XLA_ALLOCATION] == NULL);
    if (plane.kind == TL_XLA_HOST)
        add_host_event(events->context, event);
    else if (plane.kind == TL_XLA_GPU && is_work)
        add_launch(events, plane.gpu, event);
    else if (plane.kind == TL_XLA_TPU)
        events->has_tpu_work = true;
    else
        events->has_unread_work = true;
}

enum tl_status tl_xla_events_end(struct tl_xla_events *events, struct tl_err *err)
{
    struct tl_parse_context *context = events->context;
    uint64_t whole[] = {events->hash_sum, context->launches > 0 ? 0 : context->started_ns,
                        context->damage.cut_off};
    context->digest = context->head_digest = (struct tl_id){0};
    tl_id_mix(&context->digest, whole, sizeof whole);
    tl_id_mix(&context->head_digest, &events->earliest_hash, sizeof events->earliest_hash);
    if (context->launches > 0)
        return TL_OK;
    if (events->has_tpu_work)
        return tl_err_set(err, TL_INVALID, "it is a profile of TPUs, which tlens does not read");
    context->has_host_events |= events->has_unread_work;
    if (context->damage.cut_off) /* Its launches may be among the events that it lacks. */
        return TL_OK;
    tl_parse_note(context, events->has_unread_work
                               ? "tlens found no launch in it, but it has events of a device in a "
                                 "form that tlens does not read"
                               : "it holds no GPU work; the job ran on the CPU, or its profiler "
                                 "could not trace the GPU");
    return TL_OK;
}
