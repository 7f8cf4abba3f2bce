/* import/flight_recorder.c: reads a dump of PyTorch's flight recorder, as a pickle or as JSON. A
 * dump lists one rank's latest collectives, oldest first. It becomes one RankState, which keeps
 * only the calls that bear on a hang. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "import/formats.h"
#include "import/value_tree.h"
#include "model/call_pattern.h"
#include "model/rank_state.h"

enum {
    DUMP_BYTES_MAX = 128 << 20,
    ENTRIES_MAX = 1 << 18,
    GROUPS_MAX = 256,
    FRAMES_MAX = 48,
    TENSORS_MAX = 64, /* A call with more has no size. */
    DIMENSIONS_MAX = 16,
    /* A rank whose call was too short may finish it and a few more before it blocks. */
    FINISHED_KEPT = 4,
    PEERS_MAX = 64,
};

struct entry {
    const struct tl_tree *tree;
    tl_rank_call call;
    uint64_t collectives, transfers; /* The group's two counters, as of this entry. */
    bool ends_batch;
};

struct group {
    tl_rank_group *out;
    uint32_t *ranks; /* Ascending. */
    size_t rank_count;
    struct entry **entries;
    size_t count;
};

struct dump {
    struct tl_parse_context *context;
    struct tl_arena arena;
    tl_rank_state *state;
    struct tl_map by_name;
    struct group **groups;
    size_t count;
    uint32_t *hashes; /* Of all entries, for model/call_pattern.h. */
    size_t hash_count;
};

static char *clip(struct dump *d, const struct tl_tree *text)
{
    return tl_text_clip(&d->arena, tl_tree_text(text), TL_ATTRIBUTE_BYTES_MAX);
}

static uint64_t key_of(const char *name)
{
    return tl_hash(0, name, strnlen(name, TL_ATTRIBUTE_BYTES_MAX));
}

/* Returns NULL for a group past the limit. Before PyTorch 2.4, a group had only a number. */
static struct group *group_of(struct dump *d, const struct tl_tree *entry)
{
    const struct tl_tree *names = tl_tree_get(entry, "process_group");
    struct tl_tree name = *tl_tree_at(names, 0);
    if (name.type != TL_TREE_TEXT)
        name =
            (struct tl_tree){.type = TL_TREE_TEXT,
                             .text = tl_arena_printf(&d->arena, "%" PRIu64,
                                                     tl_tree_number(tl_tree_get(entry, "pg_id")))};
    struct group *group = tl_map_get(&d->by_name, key_of(name.text));
    if (group != NULL || d->count == GROUPS_MAX)
        return group;
    group = tl_arena_alloc(&d->arena, sizeof *group);
    group->out = TL_NEW(&d->arena, rank_state__group);
    group->out->name = clip(d, &name);
    if (strcmp(tl_tree_text(tl_tree_at(names, 1)), "undefined") != 0)
        group->out->description = clip(d, tl_tree_at(names, 1));
    tl_map_put(&d->by_name, key_of(name.text), group);
    TL_ARENA_PUSH(&d->arena, d->groups, d->count, group);
    return group;
}

static uint64_t elements_of(const struct tl_tree *sizes)
{
    uint64_t sum = 0;
    for (size_t i = 0; sizes->count <= TENSORS_MAX && i < sizes->count; i++) {
        const struct tl_tree *shape = tl_tree_at(sizes, i);
        uint64_t product = 1;
        for (size_t j = 0; j < shape->count && j < DIMENSIONS_MAX; j++)
            product *= tl_tree_number(tl_tree_at(shape, j));
        sum += product;
    }
    return sum;
}

/* A name is like "nccl:all_reduce", "nccl:send 0->1" or "nccl:recv 1<-0". The peer is left as its
 * number within the group. */
static void read_name(struct dump *d, struct entry *entry, char *name)
{
    char *kind = strchr(name, ':') != NULL ? strchr(name, ':') + 1 : name;
    char *arrow = strpbrk(kind, "<>"), *peer = arrow != NULL ? arrow + strspn(arrow, "<->") : "";
    kind[strcspn(kind, " ")] = '\0';
    const struct tl_tree *sizes = tl_tree_get(entry->tree, "input_sizes");
    if (sizes->count == 0 && tl_text_starts(kind, "recv"))
        sizes = tl_tree_get(entry->tree, "output_sizes");
    tl_rank_call_set_kind(&d->arena, &entry->call, kind, elements_of(sizes));
    entry->ends_batch = tl_text_ends(kind, "coalesced");
    if (!tl_rank_call_is_point_to_point(&entry->call))
        entry->call.sequence = entry->collectives;
    else if (isdigit((unsigned char)*peer)) {
        entry->call.point_to_point_case = TL_PB(RANK_STATE__CALL__POINT_TO_POINT_PEER);
        entry->call.peer = (uint32_t)strtoul(peer, NULL, 10);
    }
}

/* The calls of a batch never change their own state. An entry after them, with the same counters,
 * has it for all. Returns whether this is such an entry. */
static bool end_batch(struct group *group, const struct entry *last)
{
    size_t first = group->count;
    for (; last->ends_batch && first > 0; first--) {
        struct entry *member = group->entries[first - 1];
        if (member->ends_batch || member->collectives != last->collectives ||
            member->transfers != last->transfers)
            break;
        member->ends_batch = true;
        member->call.order = last->call.order;
        member->call.started = last->call.started;
        member->call.finished = last->call.finished;
    }
    return first < group->count;
}

static void read_entry(struct dump *d, const struct tl_tree *tree, uint64_t order)
{
    char *name = clip(d, tl_tree_get(tree, "profiling_name"));
    const char *state = tl_tree_text(tl_tree_get(tree, "state"));
    bool has_number = tl_tree_get(tree, "collective_seq_id")->type != TL_TREE_OTHER ||
                      tl_tree_get(tree, "p2p_seq_id")->type != TL_TREE_OTHER ||
                      tl_tree_get(tree, "seq_id")->type != TL_TREE_OTHER;
    if (*name == '\0' || *state == '\0' || !has_number) {
        if (d->context->damage.skipped++ == 0)
            d->context->damage.first_fault =
                "an entry without a name, a state or a sequence number";
        return;
    }
    struct group *group = group_of(d, tree);
    if (group == NULL) {
        tl_sink_left_out(&d->context->sink, "the groups after the first 256");
        return;
    }
    struct entry *entry = tl_arena_alloc(&d->arena, sizeof *entry);
    *entry = (struct entry){.tree = tree,
                            .call = TL_PB(RANK_STATE__CALL__INIT),
                            .collectives = tl_tree_number(tl_tree_get(tree, "collective_seq_id")) +
                                           tl_tree_number(tl_tree_get(tree, "seq_id")),
                            .transfers = tl_tree_number(tl_tree_get(tree, "p2p_seq_id"))};
    /* Gloo has no GPU events to tell the state by, and retires a call when it has returned. */
    bool has_returned =
        tl_text_starts(name, "gloo:") && tl_tree_number(tl_tree_get(tree, "retired"));
    entry->call.order = order;
    entry->call.finished = has_returned || strcmp(state, "completed") == 0;
    entry->call.started = strcmp(state, "started") == 0;
    d->state->records_starts |=
        entry->call.started || tl_tree_number(tl_tree_get(tree, "time_discovered_started_ns")) > 0;
    d->state->recency =
        TL_MAX(d->state->recency, tl_tree_number(tl_tree_get(tree, "time_created_ns")));
    TL_ARENA_PUSH(&d->arena, d->hashes, d->hash_count,
                  (uint32_t)tl_hash_text(key_of(group->out->name), name));
    read_name(d, entry, name);
    bool is_only_an_end = end_batch(group, entry) || (strcmp(entry->call.kind, "coalesced") == 0 &&
                                                      tl_tree_number(tl_tree_get(tree, "is_p2p")));
    if (!is_only_an_end)
        TL_ARENA_PUSH(&d->arena, group->entries, group->count, entry);
}

/* The ranks are a text such as "[0, 1]", or a list if another tool has rewritten the dump. */
static void read_ranks(struct dump *d, struct group *group, const struct tl_tree *ranks)
{
    enum { TEXT_BYTES_MAX = 1 << 20 };
    const char *text = tl_tree_text(ranks);
    char *at = tl_arena_copy(&d->arena, text, strnlen(text, TEXT_BYTES_MAX));
    for (size_t i = 0; i < TL_HANG_RANKS_MAX; i++) {
        at += strcspn(at, "0123456789");
        if (*at == '\0' && tl_tree_at(ranks, i)->type == TL_TREE_OTHER)
            break;
        uint64_t rank = *at != '\0' ? strtoull(at, &at, 10) : tl_tree_number(tl_tree_at(ranks, i));
        if (rank >= TL_HANG_RANKS_MAX) {
            tl_sink_left_out(&d->context->sink, "the ranks after the first 131,072");
            break;
        }
        TL_ARENA_PUSH(&d->arena, group->ranks, group->rank_count, (uint32_t)rank);
    }
    tl_sort(group->ranks, group->rank_count, sizeof *group->ranks, tl_compare_u32);
    group->out->ranks = tl_rank_list_encode(&d->arena, group->ranks, group->rank_count);
}

static void read_config(struct dump *d, const struct tl_tree *config)
{
    for (size_t i = 0; config->type == TL_TREE_DICT && i < config->count; i += 2) {
        struct group *group = tl_map_get(&d->by_name, key_of(tl_tree_text(config->items[i])));
        if (group != NULL && group->out->ranks.data == NULL)
            read_ranks(d, group, tl_tree_get(config->items[i + 1], "ranks"));
    }
}

static bool is_in_every_group(const struct dump *d, uint32_t rank)
{
    for (size_t i = 0; i < d->count; i++)
        if (d->groups[i]->rank_count > 0 &&
            !tl_rank_is_among(rank, d->groups[i]->ranks, d->groups[i]->rank_count))
            return false;
    return rank < TL_HANG_RANKS_MAX;
}

/* A dump does not say whose it is, so PyTorch ends its name with the rank. Returns -1 without. */
static int64_t rank_in_name(const char *name)
{
    const char *word = strcasestr(name, "rank"), *digits = NULL;
    const char *after = word != NULL ? word + 4 + strspn(word + 4, "_-=") : "";
    for (const char *at = name; *at != '\0'; at++)
        if (isdigit((unsigned char)*at) && (at == name || !isdigit((unsigned char)at[-1])))
            digits = at;
    digits = isdigit((unsigned char)*after) ? after : digits;
    return digits != NULL && strspn(digits, "0123456789") < 10 ? strtol(digits, NULL, 10) : -1;
}

static enum tl_status find_rank(struct dump *d, struct tl_err *err)
{
    int64_t rank = rank_in_name(tl_text_file_name(d->context->path));
    if (rank < 0)
        return tl_err_set(
            err, TL_INVALID,
            "it is a flight-recorder dump, whose rank only its name can tell; name it "
            "as in rank_3");
    if (!is_in_every_group(d, (uint32_t)rank))
        return tl_err_set(
            err, TL_INVALID,
            "it is a flight-recorder dump, but not that of rank %" PRId64
            " as its name says; name it after its rank in the whole job, as in rank_3",
            rank);
    d->context->source->ranked_case = TL_PB(SOURCE__RANKED_RANK);
    d->context->source->rank = d->state->rank = (uint32_t)rank;
    return TL_OK;
}

/* A dump has the innermost frame first. Frames of C++ are there only on request, and are skipped.
 */
static tl_stack *stack_of(struct dump *d, const struct entry *entry)
{
    enum { LOOKED_AT_MAX = 1024 };
    const struct tl_tree *frames = tl_tree_get(entry->tree, "frames");
    tl_stack_frame **slots = tl_arena_alloc(&d->arena, FRAMES_MAX * sizeof *slots);
    tl_stack *stack = TL_NEW(&d->arena, stack);
    for (size_t i = 0; i < frames->count && i < LOOKED_AT_MAX; i++) {
        tl_stack_frame *frame = TL_NEW(&d->arena, stack__frame);
        frame->file = clip(d, tl_tree_get(tl_tree_at(frames, i), "filename"));
        if (!tl_text_ends(frame->file, ".py") && *frame->file != '<')
            continue;
        if (stack->n_frames == FRAMES_MAX) {
            tl_sink_left_out(&d->context->sink, "the outer frames of stacks over 48 deep");
            break;
        }
        frame->function = clip(d, tl_tree_get(tl_tree_at(frames, i), "name"));
        frame->line = (uint32_t)tl_tree_number(tl_tree_get(tl_tree_at(frames, i), "line"));
        stack->frames = slots + FRAMES_MAX - ++stack->n_frames;
        *stack->frames = frame;
    }
    return stack->n_frames > 0 ? stack : NULL;
}

static tl_rank_call *call_of(struct dump *d, const struct group *group, const struct entry *entry,
                             bool with_stack)
{
    tl_rank_call *call = tl_arena_copy(&d->arena, &entry->call, sizeof *call);
    if (call->elements > 0)
        call->dtype = clip(d, tl_tree_at(tl_tree_get(entry->tree, "input_dtypes"), 0));
    if (tl_rank_call_has_peer(call) && call->peer < group->rank_count)
        call->peer = group->ranks[call->peer];
    else if (strcmp(group->out->name, TL_DEFAULT_GROUP) != 0)
        call->point_to_point_case = TL_PB(RANK_STATE__CALL__POINT_TO_POINT__NOT_SET);
    call->stack = with_stack ? stack_of(d, entry) : NULL;
    return call;
}

static uint64_t direction_of(const tl_rank_call *call)
{
    return (uint64_t)call->peer << 1 | (strcmp(call->kind, "send") == 0);
}

/* Calls finish in order, both a group's collectives and the transfers in one direction between two
 * ranks. So one that seems unfinished before a finished one was only never seen to finish. A dump
 * may leave out all finished calls, so those before its first count as finished too. */
static void keep_calls(struct dump *d, struct group *group)
{
    tl_rank_group *out = group->out;
    /* For each direction: its last finished transfer, or a kept one. */
    struct tl_map settled = {0};
    bool has_collective = false;
    for (size_t i = 0; i < group->count; i++) {
        tl_rank_call *call = &group->entries[i]->call;
        if (call->finished && tl_rank_call_is_point_to_point(call))
            tl_map_put(&settled, direction_of(call), call);
        else if (call->finished)
            out->finished = TL_MAX(out->finished, call->sequence);
        else if (!has_collective && call->sequence > 0)
            out->finished = call->sequence - 1;
        has_collective |= call->sequence > 0;
    }
    uint64_t kept = 0;
    size_t unfinished = 0;
    for (size_t i = 0; i < group->count; i++) {
        tl_rank_call *call = &group->entries[i]->call;
        if (tl_rank_call_is_point_to_point(call)) {
            const tl_rank_call *other = tl_map_get(&settled, direction_of(call));
            if (call->finished ||
                (other != NULL && (!other->finished || other->order > call->order)))
                continue;
            if (unfinished >= PEERS_MAX) {
                tl_sink_left_out(&d->context->sink,
                                 "a group's unfinished calls after the first 64");
                continue;
            }
            tl_map_put(&settled, direction_of(call), call);
        } else {
            call->finished = call->sequence <= out->finished;
            if (call->sequence <= kept || kept > out->finished ||
                (call->finished && out->finished - call->sequence >= FINISHED_KEPT))
                continue;
            kept = call->sequence;
        }
        bool is_first_unfinished = !call->finished && unfinished++ == 0;
        TL_APPEND(&d->arena, out, calls, call_of(d, group, group->entries[i], is_first_unfinished));
    }
    tl_map_free(&settled);
}

/* The group with the oldest unfinished call first, and then the one that was used last. */
static uint64_t urgency_of(const struct group *group)
{
    for (size_t i = 0; i < group->out->n_calls; i++)
        if (!group->out->calls[i]->finished)
            return UINT64_MAX - group->out->calls[i]->order;
    return group->count > 0 ? group->entries[group->count - 1]->call.order : 0;
}

static int most_urgent_first(const void *a, const void *b)
{
    return TL_COMPARE(urgency_of(*(struct group *const *)b), urgency_of(*(struct group *const *)a));
}

/* Calls from the autograd thread have no Python stack, so an earlier one that has says more. */
static void keep_last_call(struct dump *d)
{
    const struct group *group = NULL;
    const struct entry *last = NULL;
    bool last_has_stack = false;
    for (size_t i = 0; i < d->count; i++)
        for (size_t j = 0; j < d->groups[i]->count; j++) {
            const struct entry *entry = d->groups[i]->entries[j];
            bool has_stack = tl_tree_get(entry->tree, "frames")->count > 0;
            if (last != NULL &&
                (has_stack != last_has_stack ? last_has_stack
                                             : entry->call.order < last->call.order))
                continue;
            group = d->groups[i];
            last = entry;
            last_has_stack = has_stack;
        }
    if (last != NULL) {
        d->state->last_call = call_of(d, group, last, true);
        d->state->last_group = group->out->name;
    }
}

static void emit(struct dump *d)
{
    tl_rank_state *state = d->state;
    for (size_t i = 0; i < d->count; i++) {
        struct group *group = d->groups[i];
        keep_calls(d, group);
        if (group->rank_count > 0)
            state->world_size = TL_MAX(state->world_size, group->ranks[group->rank_count - 1] + 1);
    }
    keep_last_call(d);
    state->broke_pattern = tl_calls_break_pattern(d->hashes, d->hash_count);
    state->first_calls = tl_first_calls(&d->arena, d->hashes, d->hash_count);
    tl_sort(d->groups, d->count, sizeof *d->groups, most_urgent_first);
    size_t size_bytes = TL_EVENT_BYTES_MAX / 4; /* Room for all but the groups. */
    for (size_t i = 0; i < d->count; i++) {
        size_bytes += protobuf_c_message_get_packed_size(&d->groups[i]->out->base);
        if (size_bytes <= TL_EVENT_BYTES_MAX)
            TL_APPEND(&d->arena, state, groups, d->groups[i]->out);
        else
            tl_sink_left_out(&d->context->sink, "the groups that did not fit in 192 KiB");
    }
    tl_event event = TL_PB(EVENT__INIT);
    event.rank_state = state;
    d->context->sink.event(d->context->sink.user, &event);
}

static enum tl_status read_dump(struct dump *d, const struct tl_tree *root, struct tl_err *err)
{
    const struct tl_tree *entries = tl_tree_get(root, "entries");
    const struct tl_tree *config = tl_tree_get(root, "pg_config");
    if (config->type != TL_TREE_DICT &&
        tl_tree_get(tl_tree_at(entries, 0), "profiling_name")->type != TL_TREE_TEXT)
        return tl_err_set(err, TL_INVALID, "it is not a dump of PyTorch's flight recorder");
    d->state = TL_NEW(&d->arena, rank_state);
    d->state->from_dump = true;
    size_t first = entries->count - TL_MIN(entries->count, (size_t)ENTRIES_MAX);
    if (first > 0)
        tl_sink_left_out(&d->context->sink, "the entries before the last 262,144");
    for (size_t i = first; i < entries->count; i++)
        read_entry(d, tl_tree_at(entries, i), i + 1);
    if (d->count == 0 && d->context->damage.skipped > 0)
        return TL_OK; /* The caller refuses a file that gave nothing. */
    read_config(d, config);
    enum tl_status rc = find_rank(d, err);
    if (rc != TL_OK)
        return rc;
    if (d->count == 0)
        tl_parse_note(d->context,
                      "it lists no collective; was TORCH_NCCL_TRACE_BUFFER_SIZE above 0?");
    d->context->started_ns = d->state->recency;
    emit(d);
    return TL_OK;
}

static bool is_pickle(const char *head)
{
    return head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

/* A torch.profiler trace has a "pg_config" too, but there it is a list. */
bool tl_detect_flight_recorder(const struct tl_parse_context *context, const char *head)
{
    (void)context;
    static const char CONFIG[] = "\"pg_config\"";
    if (is_pickle(head))
        return true;
    if (head[strspn(head, " \t\r\n")] != '{' || strstr(head, "\"traceEvents\"") != NULL)
        return false;
    const char *config = strstr(head, CONFIG);
    config = config != NULL ? config + strlen(CONFIG) : "";
    return config[strspn(config, ": \t\r\n")] == '{' ||
           (strstr(head, "\"entries\"") != NULL && strstr(head, "\"profiling_name\"") != NULL);
}

enum tl_status tl_read_flight_recorder(struct tl_parse_context *context, struct tl_input *input,
                                       struct tl_err *err)
{
    struct dump d = {.context = context};
    struct tl_buf file = {0};
    const struct tl_tree *root = NULL;
    while (file.size <= DUMP_BYTES_MAX && tl_input_read(input, &file))
        continue;
    enum tl_status rc = tl_input_status(input, err);
    if (rc == TL_OK && file.size > DUMP_BYTES_MAX)
        rc = tl_err_set(err, TL_INVALID,
                        "it is over 128 MiB, the most for a flight-recorder dump; lower "
                        "TORCH_NCCL_TRACE_BUFFER_SIZE");
    if (rc == TL_OK) {
        const char *text = tl_buf_str(&file);
        struct tl_cursor all = tl_cursor_of(text, file.size);
        rc = is_pickle(text) ? tl_tree_from_pickle(&d.arena, all, &root, err)
                             : tl_tree_from_json(&d.arena, all, &root, err);
    }
    tl_buf_free(&file);
    if (rc == TL_OK)
        rc = read_dump(&d, root, err);
    tl_map_free(&d.by_name);
    tl_arena_free(&d.arena);
    return rc;
}
