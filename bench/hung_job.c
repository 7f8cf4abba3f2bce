/* The job follows Megatron's schedule of one forward and one backward pass, with its transfers in
 * batches. In half of the jobs a host queues calls up to the end of the step, and in the others it
 * waits for each. A GPU runs them in order, except that gradients are reduced on a stream of their
 * own. */
#include "bench/hung_job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/hangs/origin.h"
#include "analysis/hangs/text.h"
#include "bench/live_ranks.h"
#include "bench/workload.h"
#include "import/formats.h"

#define KIND(name) TL_PB(HANG__KIND__##name)

enum { HEALTHY_STEPS_MAX = 4, CALLS_IN_DUMP = 1000 };
enum group { WORLD, TENSOR, DATA, PIPELINE, GROUPS };
enum transfer { SEND_NEXT, RECV_PREVIOUS, SEND_PREVIOUS, RECV_NEXT, TRANSFERS };

const char *const TL_HANG_FAULT_NAMES[] = {"a host stops",   "a rank dies",  "a GPU stops",
                                           "wrong size",     "wrong kind",   "wrong order",
                                           "a call skipped", "a call added", "a link fails"};

struct call {
    enum group group;
    const char *kind;
    uint32_t elements, step;
    uint32_t sequence;       /* In its group. */
    uint32_t nth[TRANSFERS]; /* For a batch: its number in each direction, or 0. */
    bool overlaps, never_starts, never_ends, started, finished;
};

struct rank {
    TL_VEC(struct call) calls;
    size_t host_stops_at, queued, oldest;
    uint32_t started[GROUPS], transfers[TRANSFERS]; /* The latest that its GPU has begun. */
    struct call **by_sequence[GROUPS];
};

struct job {
    struct tl_hung_job setup;
    struct tl_arena arena, *results;
    struct rank *ranks;
    uint32_t size, culprit, faulty_step;
    struct call *faulty;
    bool hosts_run_ahead;
    struct tl_rank_states states;
};

struct members {
    uint32_t first, stride, count;
};

static uint32_t below(struct job *job, size_t count)
{
    return (uint32_t)(tl_random_uniform(&job->setup.seed) * (double)count);
}

static struct members members_of(const struct job *job, uint32_t rank, enum group group)
{
    const struct tl_hung_job *s = &job->setup;
    const uint32_t strides[] = {1, 1, s->tensor, s->tensor * s->data},
                   counts[] = {job->size, s->tensor, s->data, s->pipeline};
    uint32_t stride = strides[group], count = counts[group];
    return (struct members){
        .first = rank - rank / stride % count * stride, .stride = stride, .count = count};
}

static uint32_t stage_of(const struct job *job, uint32_t rank)
{
    return rank / (job->setup.tensor * job->setup.data);
}

static bool is_towards_next(enum transfer transfer)
{
    return transfer == SEND_NEXT || transfer == RECV_NEXT;
}

static uint32_t peer_of(const struct job *job, uint32_t rank, enum transfer transfer)
{
    uint32_t stride = job->setup.tensor * job->setup.data;
    return is_towards_next(transfer) ? rank + stride : rank - stride;
}

static void add(struct job *job, uint32_t rank, struct call call)
{
    TL_VEC_PUSH(&job->ranks[rank].calls, call);
}

/* TRANSFERS stands for none. The first and the last stage leave out what has no peer. */
static void add_batch(struct job *job, uint32_t rank, enum transfer one, enum transfer other)
{
    struct call call = {.group = PIPELINE, .elements = 4096};
    uint32_t stage = stage_of(job, rank), count = 0;
    for (enum transfer t = 0; t < TRANSFERS; t++)
        count += call.nth[t] = (t == one || t == other) &&
                               (is_towards_next(t) ? stage + 1 < job->setup.pipeline : stage > 0);
    if (count > 0)
        add(job, rank, call);
}

static void add_pass(struct job *job, uint32_t rank, bool ends_backward)
{
    const struct call reduce = {.group = TENSOR, .kind = "all_reduce", .elements = 4096};
    const struct call bucket = {
        .group = DATA, .kind = "_reduce_scatter_base", .elements = 1 << 20, .overlaps = true};
    for (int layer = 0; layer < 2; layer++) {
        add(job, rank, reduce);
        if (ends_backward)
            add(job, rank, bucket);
    }
}

static void add_step(struct job *job, uint32_t rank, uint32_t batches)
{
    uint32_t warm_up = TL_MIN(job->setup.pipeline - stage_of(job, rank) - 1, batches);
    for (uint32_t i = 0; i < warm_up; i++) {
        add_batch(job, rank, RECV_PREVIOUS, TRANSFERS);
        add_pass(job, rank, false);
        add_batch(job, rank, SEND_NEXT, TRANSFERS);
    }
    if (warm_up < batches)
        add_batch(job, rank, RECV_PREVIOUS, TRANSFERS);
    for (uint32_t i = warm_up; i < batches; i++) {
        add_pass(job, rank, false);
        add_batch(job, rank, SEND_NEXT, RECV_NEXT);
        add_pass(job, rank, warm_up == 0 && i + 1 == batches);
        add_batch(job, rank, SEND_PREVIOUS, i + 1 < batches ? RECV_PREVIOUS : TRANSFERS);
    }
    for (uint32_t i = 0; i < warm_up; i++) {
        add_batch(job, rank, RECV_NEXT, TRANSFERS);
        add_pass(job, rank, i + 1 == warm_up);
        add_batch(job, rank, SEND_PREVIOUS, TRANSFERS);
    }
    add(job, rank, (struct call){.group = WORLD, .kind = "all_reduce", .elements = 1});
    add(job, rank, (struct call){.group = DATA, .kind = "_all_gather_base", .elements = 1 << 16});
}

static bool changes_count(enum tl_hang_fault fault)
{
    return fault == TL_SKIPS_A_CALL || fault == TL_ADDS_A_CALL;
}

static bool suits(const struct job *job, const struct call *call)
{
    enum tl_hang_fault fault = job->setup.fault;
    return call->step == job->faulty_step &&
           (fault == TL_WRONG_ORDER ? call->group == WORLD
            : fault == TL_WRONG_SIZE || fault == TL_WRONG_KIND || changes_count(fault)
                ? call->group != PIPELINE
                : fault != TL_GPU_STOPS || !call->overlaps);
}

static void plant_fault(struct job *job)
{
    struct rank *rank = &job->ranks[job->culprit = below(job, job->size)];
    size_t at;
    do
        at = below(job, rank->calls.count);
    while (!suits(job, &rank->calls.items[at]));
    struct call *call = job->faulty = &rank->calls.items[at], was = *call;
    switch (job->setup.fault) {
    case TL_HOST_STOPS:
    case TL_RANK_DIES:
        rank->host_stops_at = at;
        break;
    case TL_GPU_STOPS:
        call->never_starts = true;
        break;
    case TL_WRONG_SIZE:
        call->elements += 8;
        break;
    case TL_WRONG_KIND:
        call->kind = "broadcast";
        break;
    case TL_WRONG_ORDER:
        call[0] = call[1];
        call[1] = was;
        break;
    case TL_SKIPS_A_CALL:
        memmove(call, call + 1, (--rank->calls.count - at) * sizeof *call);
        break;
    case TL_ADDS_A_CALL:
        TL_VEC_PUSH(&rank->calls, was);
        call = job->faulty = &rank->calls.items[at];
        memmove(call + 1, call, (rank->calls.count - at - 1) * sizeof *call);
        break;
    default:
        call->never_ends = true;
    }
}

static void number_calls(struct job *job, struct rank *rank)
{
    uint32_t sequences[GROUPS] = {0}, transfers[TRANSFERS] = {0};
    for (enum group group = 0; group < GROUPS; group++)
        rank->by_sequence[group] =
            tl_arena_alloc(&job->arena, (rank->calls.count + 1) * sizeof(struct call *));
    for (struct call *call = rank->calls.items; call < rank->calls.items + rank->calls.count;
         call++) {
        call->sequence = ++sequences[call->group];
        rank->by_sequence[call->group][call->sequence] = call;
        for (enum transfer t = 0; t < TRANSFERS; t++)
            call->nth[t] = call->nth[t] > 0 ? ++transfers[t] : 0;
    }
}

static bool can_finish(const struct job *job, uint32_t number, const struct call *call)
{
    if (call->never_ends)
        return false;
    for (enum transfer t = 0; t < TRANSFERS; t++)
        if (call->nth[t] > 0) {
            uint32_t peer = peer_of(job, number, t);
            if (job->ranks[peer].transfers[t ^ 1] < call->nth[t] ||
                (peer == job->culprit && job->faulty->never_ends &&
                 job->faulty->nth[t ^ 1] == call->nth[t]))
                return false;
        }
    struct members m = members_of(job, number, call->group);
    for (uint32_t i = 0; call->group != PIPELINE && i < m.count; i++) {
        const struct rank *other = &job->ranks[m.first + i * m.stride];
        if (other->started[call->group] < call->sequence)
            return false;
        const struct call *theirs = other->by_sequence[call->group][call->sequence];
        if (theirs->finished)
            return true;
        if (theirs->never_ends || theirs->elements != call->elements ||
            strcmp(theirs->kind, call->kind) != 0)
            return false;
    }
    return true;
}

/* Returns whether the rank got any further. */
static bool advance(struct job *job, uint32_t number)
{
    struct rank *rank = &job->ranks[number];
    struct call *calls = rank->calls.items;
    size_t end = TL_MIN(rank->calls.count, rank->host_stops_at);
    bool moved = false, is_reducing = false;
    while (rank->queued < end && calls[rank->queued].step <= calls[rank->oldest].step &&
           (job->hosts_run_ahead || rank->queued == 0 || calls[rank->queued - 1].finished ||
            calls[rank->queued - 1].overlaps)) {
        rank->queued++;
        moved = true;
    }
    for (size_t i = rank->oldest; i < rank->queued && !calls[i].never_starts; i++) {
        struct call *call = &calls[i];
        if (call->finished || (is_reducing && call->overlaps))
            continue;
        if (is_reducing && (call->group == WORLD || call->group == DATA))
            break;
        moved |= !call->started;
        call->started = true;
        rank->started[call->group] = call->sequence;
        for (enum transfer t = 0; t < TRANSFERS; t++)
            rank->transfers[t] = TL_MAX(rank->transfers[t], call->nth[t]);
        moved |= call->finished = can_finish(job, number, call);
        is_reducing |= call->overlaps && !call->finished;
        if (!call->finished && !call->overlaps)
            break;
    }
    while (rank->oldest < rank->queued && calls[rank->oldest].finished)
        rank->oldest++;
    return moved;
}

static uint32_t name_of(const struct job *job, uint32_t rank, enum group group)
{
    return group * job->size + members_of(job, rank, group).first;
}

/* A member of a batch is written without `call`'s state, as PyTorch does. */
static void write_entry(const struct job *job, FILE *out, uint32_t rank, const struct call *call,
                        const char *name, bool has_state)
{
    bool started = has_state && call->started && job->setup.records_starts;
    fprintf(out,
            "{\"process_group\":[\"%" PRIu32 "\",\"undefined\"],\"%s_seq_id\":%" PRIu32
            ",\"profiling_name\":\"nccl:%s\",\"input_sizes\":[[%" PRIu32
            "]],\"input_dtypes\":[\"Half\"],\"state\":\"%s\",\"time_discovered_started_ns\":%d}",
            name_of(job, rank, call->group), call->group == PIPELINE ? "p2p" : "collective",
            call->sequence, name, call->elements,
            has_state && call->finished ? "completed"
            : started                   ? "started"
                                        : "scheduled",
            started);
}

static void write_dump(const struct job *job, FILE *out, uint32_t number)
{
    const struct rank *rank = &job->ranks[number];
    fputs("{\"pg_config\":{", out);
    for (enum group group = 0; group < GROUPS; group++) {
        struct members m = members_of(job, number, group);
        fprintf(out, "%s\"%" PRIu32 "\":{\"ranks\":\"[", group > 0 ? "," : "",
                name_of(job, number, group));
        for (uint32_t i = 0; i < m.count; i++)
            fprintf(out, "%s%" PRIu32, i > 0 ? ", " : "", m.first + i * m.stride);
        fputs("]\"}", out);
    }
    fputs("},\"entries\":[", out);
    size_t first = rank->queued - TL_MIN(rank->queued, (size_t)CALLS_IN_DUMP);
    for (size_t i = first; i < rank->queued; i++) {
        const struct call *call = &rank->calls.items[i];
        fputs(i > first ? "," : "", out);
        for (enum transfer t = 0; t < TRANSFERS; t++)
            if (call->nth[t] > 0) {
                char name[64];
                bool sends = t == SEND_NEXT || t == SEND_PREVIOUS;
                snprintf(name, sizeof name, "%s %" PRIu32 "%s%" PRIu32, sends ? "send" : "recv",
                         stage_of(job, number), sends ? "->" : "<-",
                         stage_of(job, peer_of(job, number, t)));
                write_entry(job, out, number, call, name, false);
                fputc(',', out);
            }
        write_entry(job, out, number, call, call->group == PIPELINE ? "coalesced" : call->kind,
                    true);
    }
    fputs("]}", out);
}

static void keep_state(void *user, const tl_event *event)
{
    struct job *job = user;
    TL_ARENA_PUSH(job->results, job->states.items, job->states.count,
                  tl_message_copy(job->results, event->rank_state));
}

static void dump_and_read(struct job *job, uint32_t rank)
{
    struct tl_err err;
    struct tl_parse_context context = {
        .path = tl_arena_printf(&job->arena, "%s/rank_%" PRIu32, job->setup.folder, rank),
        .arena = &job->arena,
        .sink = {.event = keep_state, .user = job},
        .source = TL_NEW(&job->arena, source)};
    FILE *out = fopen(context.path, "w");
    if (out == NULL)
        abort();
    write_dump(job, out, rank);
    if (fclose(out) != 0 || tl_import_read(&context, (struct tl_input_progress){0}, &err) != TL_OK)
        abort();
    unlink(context.path);
}

static void log_call(const struct job *job, struct tl_call_log *log, uint32_t number,
                     const struct call *call)
{
    struct tl_operation operation = {.count = call->elements, .dtype = tl_dtype_of("ncclFloat16")};
    tl_call_log_begin(log, (int)call->group, 0);
    for (enum transfer t = 0; t < TRANSFERS; t++)
        if (call->nth[t] > 0) {
            operation.kind =
                t == SEND_NEXT || t == SEND_PREVIOUS ? TL_FRAME_SEND : TL_FRAME_RECEIVE;
            operation.peer = stage_of(job, peer_of(job, number, t));
            tl_call_log_add(log, (int)call->group, operation);
        }
    if (call->group != PIPELINE) {
        operation.kind = strstr(call->kind, "scatter")     ? TL_FRAME_REDUCE_SCATTER
                         : strstr(call->kind, "gather")    ? TL_FRAME_ALL_GATHER
                         : strstr(call->kind, "broadcast") ? TL_FRAME_BROADCAST
                                                           : TL_FRAME_ALL_REDUCE;
        tl_call_log_add(log, (int)call->group, operation);
    }
    tl_call_log_set_watch(log, log->last_order, TL_CALL_WATCHED);
    tl_call_log_get(log, log->last_order)->stage = call->finished  ? TL_FRAME_FINISHED
                                                   : call->started ? TL_FRAME_STARTED
                                                                   : TL_FRAME_QUEUED;
}

static tl_source_summary *heartbeat_of(struct job *job, struct tl_stopped_rank stopped)
{
    const struct rank *rank = &job->ranks[stopped.rank];
    struct tl_call_log *log = tl_mem_calloc(1, sizeof *log);
    for (enum group group = 0; group < GROUPS; group++) {
        struct members m = members_of(job, stopped.rank, group);
        tl_call_log_add_group(log, (uint64_t)(1 + name_of(job, stopped.rank, group)) << 32, m.count,
                              (stopped.rank - m.first) / m.stride, NULL);
    }
    for (size_t i = 0; i < rank->queued; i++)
        log_call(job, log, stopped.rank, &rank->calls.items[i]);
    if (rank->oldest < rank->queued)
        stopped.running =
            rank->calls.items[rank->oldest].started ? "ncclDevKernel_Generic" : "gemm";
    tl_source_summary *summary = tl_stopped_rank_summary(job->results, stopped, log);
    tl_mem_free(log);
    return summary;
}

static void diagnose_live(struct job *job, tl_run_status *status)
{
    tl_source_summary **summaries = tl_arena_alloc(&job->arena, job->size * sizeof *summaries);
    struct tl_stopped_rank stopped = {.world_size = job->size,
                                      .is_between_bursts = below(job, 2) == 0};
    enum tl_rank_fate death = below(job, 2) == 0 ? TL_RANK_IS_KILLED : TL_RANK_FALLS_SILENT;
    for (stopped.rank = 0; stopped.rank < job->size; stopped.rank++) {
        bool dies = stopped.rank == job->culprit && job->setup.fault == TL_RANK_DIES;
        stopped.fate = dies ? death : TL_RANK_LIVES;
        summaries[stopped.rank] = heartbeat_of(job, stopped);
    }
    tl_stopped_ranks_judge(job->results, summaries, job->size, status);
}

static void diagnose_dumps(struct job *job, tl_run_status *status)
{
    for (uint32_t i = 0; i < job->size; i++)
        if (i == job->culprit ? job->setup.fault != TL_RANK_DIES
                              : tl_random_uniform(&job->setup.seed) >= job->setup.dumps_lost)
            dump_and_read(job, i);
    tl_find_hang_origin(job->results, job->states, status);
}

static bool is_right_kind(enum tl_hang_fault fault, tl_hang_kind kind)
{
    static const tl_hang_kind KINDS[] = {
        [TL_HOST_STOPS] = KIND(ABSENT),     [TL_RANK_DIES] = KIND(SILENT),
        [TL_GPU_STOPS] = KIND(STUCK),       [TL_WRONG_SIZE] = KIND(MISMATCH),
        [TL_WRONG_KIND] = KIND(MISMATCH),   [TL_WRONG_ORDER] = KIND(DEADLOCK),
        [TL_SKIPS_A_CALL] = KIND(DEADLOCK), [TL_ADDS_A_CALL] = KIND(DEADLOCK),
        [TL_LINK_FAILS] = KIND(STALLED)};
    /* After a skipped or added call, the rank's next in that group has another's number. */
    return kind == KINDS[fault] || (changes_count(fault) && kind == KIND(MISMATCH)) ||
           (fault == TL_RANK_DIES && kind == KIND(FAILED));
}

static enum tl_hang_score score(const struct job *job, const tl_hang *hang)
{
    if (hang == NULL || hang->n_culprits + hang->n_suspects == 0)
        return TL_UNTOLD;
    const uint32_t *named = hang->n_culprits > 0 ? hang->culprits : hang->suspects;
    size_t count = hang->n_culprits + hang->n_suspects, right_count = 1;
    bool has_culprit = false;
    for (size_t i = 0; i < count; i++)
        has_culprit |= named[i] == job->culprit;
    if (job->setup.fault == TL_LINK_FAILS)
        right_count = job->faulty->group == PIPELINE
                          ? 2
                          : members_of(job, job->culprit, job->faulty->group).count;
    return !has_culprit                                                          ? TL_MISLED
           : count == right_count && is_right_kind(job->setup.fault, hang->kind) ? TL_NAMED
                                                                                 : TL_NARROWED;
}

enum tl_hang_score tl_hung_job_run(struct tl_arena *arena, struct tl_hung_job setup,
                                   tl_run_status **status)
{
    struct job job = {
        .setup = setup, .results = arena, .size = setup.tensor * setup.pipeline * setup.data};
    uint32_t batches = 2 + below(&job, 4);
    job.faulty_step = below(&job, HEALTHY_STEPS_MAX + 1);
    job.hosts_run_ahead = below(&job, 2) == 0;
    job.ranks = tl_arena_alloc(&job.arena, job.size * sizeof *job.ranks);
    for (uint32_t i = 0; i < job.size; i++) {
        struct rank *rank = &job.ranks[i];
        rank->host_stops_at = SIZE_MAX;
        for (uint32_t step = 0; step < job.faulty_step + 2; step++) {
            size_t first = rank->calls.count;
            add_step(&job, i, batches);
            for (size_t j = first; j < rank->calls.count; j++)
                rank->calls.items[j].step = step;
        }
    }
    plant_fault(&job);
    for (uint32_t i = 0; i < job.size; i++)
        number_calls(&job, &job.ranks[i]);
    for (bool moved = true; moved;) {
        moved = false;
        for (uint32_t i = 0; i < job.size; i++)
            moved |= advance(&job, i);
    }
    *status = TL_NEW(arena, run_status);
    (setup.is_live ? diagnose_live : diagnose_dumps)(&job, *status);
    tl_explain_hang(arena, *status);
    enum tl_hang_score result = score(&job, (*status)->hang);
    for (uint32_t i = 0; i < job.size; i++)
        tl_mem_free(job.ranks[i].calls.items);
    tl_arena_free(&job.arena);
    return result;
}
