/* A job that is bound by launching has hundreds of small stacks. Those beyond the costliest are cut
 * after the user's own frame, so that the time of each of the user's lines stays whole. */
#include "trace/host/stacks.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"

enum { FRAMES_MAX = 16, NAME_BYTES_MAX = 200, HELD_MAX = 1024, WHOLE_MAX = 24, EMITTED_MAX = 48 };

#define IDLE_SHARE_MIN 0.002 /* Of an event's time, for a stack to be kept. */

/* These stand between any two modules, and say nothing. */
static bool is_plumbing(const tl_stack_frame *frame)
{
    return !tl_is_users_file(frame->file) &&
           (*frame->file == '<' || strstr(frame->file, "/tlens/_") != NULL ||
            tl_text_among(frame->function, " _call_impl _wrapped_call_impl decorate_context "
                                           "decorate_autocast wrapper wrapped inner __call__ "));
}

static void add_frame(struct tl_arena *arena, tl_stack *stack, const tl_stack_frame *from)
{
    tl_stack_frame *frame = TL_NEW(arena, stack__frame);
    const char *package = strstr(from->file, "-packages/");
    const char *file = package != NULL ? package + strlen("-packages/") : from->file;
    frame->file =
        tl_text_clip(arena, file + strlen(file) - strnlen(file, NAME_BYTES_MAX), NAME_BYTES_MAX);
    frame->function = tl_text_clip(arena, from->function, NAME_BYTES_MAX);
    frame->line = from->line;
    TL_APPEND(arena, stack, frames, frame);
}

/* Of a deep stack, the user's own frame and those just above it stay, and the innermost. */
tl_stack *tl_stack_shorten(struct tl_arena *arena, struct tl_host_stack stack, uint32_t *own_frame)
{
    tl_stack_frame **kept = NULL;
    size_t count = 0, own = 0;
    for (size_t i = 0; i < stack.count; i++) {
        if (i + 1 < stack.count && is_plumbing(stack.frames[i]))
            continue;
        TL_ARENA_PUSH(arena, kept, count, stack.frames[i]);
        own = tl_is_users_file(stack.frames[i]->file) ? count : own;
    }
    size_t inner = TL_MIN(count - own, FRAMES_MAX - TL_MIN(own, (size_t)FRAMES_MAX / 2));
    size_t outer = TL_MIN(own, FRAMES_MAX - inner);
    tl_stack *shorter = TL_NEW(arena, stack);
    for (size_t i = own - outer; i < count; i++)
        if (i < own || i >= count - inner)
            add_frame(arena, shorter, kept[i]);
    *own_frame = (uint32_t)outer;
    return shorter;
}

static void cut_after_own_frame(tl_idle_stack *stack)
{
    if (stack->own_frame > 0)
        stack->stack->n_frames = stack->own_frame;
}

/* Returns false if the stack is new and there is no room for it. */
static bool add(struct tl_idle_stacks_builder *builder, tl_idle_stack stack, size_t count_max)
{
    uint64_t idle_ns = stack.idle_ns;
    stack.idle_ns = 0;
    uint64_t key = tl_message_hash(&stack);
    tl_idle_stack *sum = tl_map_get(&builder->by_key, key);
    if (sum == NULL && builder->stacks.count < count_max) {
        tl_map_put(&builder->by_key, key, sum = tl_message_copy(&builder->arena, &stack));
        TL_ARENA_PUSH(&builder->arena, builder->stacks.items, builder->stacks.count, sum);
    }
    if (sum != NULL)
        sum->idle_ns += idle_ns;
    return sum != NULL;
}

static void add_whole_or_cut(struct tl_idle_stacks_builder *builder, tl_idle_stack *stack)
{
    if (add(builder, *stack, HELD_MAX / 2))
        return;
    cut_after_own_frame(stack);
    add(builder, *stack, HELD_MAX);
}

void tl_idle_stacks_move(struct tl_idle_stacks_builder *into, struct tl_idle_stacks_builder *from)
{
    for (size_t i = 0; i < from->stacks.count; i++)
        add_whole_or_cut(into, from->stacks.items[i]);
    tl_idle_stacks_free(from);
}

void tl_idle_stacks_add(struct tl_idle_stacks_builder *builder, struct tl_host_stack stack,
                        tl_idle_cause cause, uint64_t idle_ns)
{
    if (stack.count == 0 || idle_ns == 0)
        return;
    struct tl_arena arena = {0};
    tl_idle_stack added = TL_PB(IDLE_STACK__INIT);
    added.cause = cause;
    added.idle_ns = idle_ns;
    added.stack = tl_stack_shorten(&arena, stack, &added.own_frame);
    add_whole_or_cut(builder, &added);
    tl_arena_free(&arena);
}

static int costliest_first(const void *a, const void *b)
{
    const tl_idle_stack *x = *(tl_idle_stack *const *)a, *y = *(tl_idle_stack *const *)b;
    int order = TL_COMPARE(y->idle_ns, x->idle_ns);
    return order != 0 ? order : TL_COMPARE(tl_message_hash(x), tl_message_hash(y));
}

static void sort(struct tl_idle_stack_list stacks)
{
    tl_sort(stacks.items, stacks.count, sizeof *stacks.items, costliest_first);
}

void tl_idle_stacks_emit(struct tl_idle_stacks_builder *builder, ProtobufCBinaryData source,
                         uint64_t start_ns, uint64_t end_ns, const struct tl_sink *sink)
{
    double least_ns = IDLE_SHARE_MIN * (double)(end_ns - start_ns);
    struct tl_idle_stacks_builder fewer = {0};
    sort(builder->stacks);
    for (size_t i = 0; i < builder->stacks.count; i++) {
        if (i >= WHOLE_MAX || (double)builder->stacks.items[i]->idle_ns < least_ns)
            cut_after_own_frame(builder->stacks.items[i]);
        add(&fewer, *builder->stacks.items[i], HELD_MAX);
    }
    sort(fewer.stacks);
    tl_idle_stacks stacks = TL_PB(IDLE_STACKS__INIT);
    stacks.source = source;
    stacks.end_ns = end_ns;
    stacks.stacks = fewer.stacks.items;
    while (stacks.n_stacks < TL_MIN(fewer.stacks.count, (size_t)EMITTED_MAX) &&
           (double)stacks.stacks[stacks.n_stacks]->idle_ns >= least_ns)
        stacks.n_stacks++;
    tl_event event = TL_PB(EVENT__INIT);
    event.start_ns = start_ns;
    event.idle_stacks = &stacks;
    while (protobuf_c_message_get_packed_size(&event.base) > TL_EVENT_BYTES_MAX)
        stacks.n_stacks--;
    if (stacks.n_stacks > 0)
        sink->event(sink->user, &event);
    tl_idle_stacks_free(&fewer);
    tl_idle_stacks_free(builder);
}

void tl_idle_stacks_free(struct tl_idle_stacks_builder *builder)
{
    tl_map_free(&builder->by_key);
    tl_arena_free(&builder->arena);
    *builder = (struct tl_idle_stacks_builder){0};
}
