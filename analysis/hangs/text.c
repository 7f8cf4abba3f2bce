/* A sentence states a culprit only if sequence numbers show it, and otherwise says "likely". */
#include "analysis/hangs/text.h"

#include <inttypes.h>

#include "analysis/hangs/wait_graph.h"
#include "base/mem.h"
#include "base/quantity.h"
#include "model/rank_state.h"

#define KIND(name) TL_PB(HANG__KIND__##name)
#define RANKS(w, message, field) \
    tl_rank_list_text((w)->arena, (message)->field, (message)->n_##field)
#define SAY(w, ...) \
    tl_strings_push((w)->arena, &(w)->lines, tl_arena_printf((w)->arena, __VA_ARGS__))

enum { CYCLE_SHOWN_MAX = 3, CALLS_SHOWN_MAX = 3 };

struct writer {
    struct tl_arena *arena;
    const tl_hang *hang;
    struct tl_strings lines;
};

static const char *at(struct writer *w, const char *place)
{
    return *place != '\0' ? tl_arena_printf(w->arena, " at %s", place) : "";
}

/* As in "all_reduce 6 of group 2, which has ranks 2, 3". */
static const char *name_of(struct writer *w, const tl_wait *wait)
{
    return wait->sequence > 0 && wait->n_ranks > 1
               ? tl_arena_printf(w->arena, "%s, which has %s", wait->text, RANKS(w, wait, ranks))
               : wait->text;
}

static const char *who_is_inside(struct writer *w, const tl_wait *wait)
{
    const char *place = "";
    for (size_t i = 0; i < wait->n_calls && *place == '\0'; i++)
        place = wait->calls[i]->place;
    return tl_arena_printf(w->arena, "%s %s inside it%s", RANKS(w, wait, inside),
                           wait->n_inside == 1 ? "is" : "are", at(w, place));
}

static const char *blame(struct writer *w)
{
    bool is_one = w->hang->n_culprits == 1;
    return tl_arena_printf(w->arena, "%s %s the %sculprit%s", RANKS(w, w->hang, culprits),
                           is_one ? "is" : "are", w->hang->certain ? "" : "likely ",
                           is_one ? "" : "s");
}

static void say_mismatch(struct writer *w, const tl_wait *wait)
{
    struct tl_buf calls = {0};
    for (size_t i = 0; i < wait->n_calls && i < CALLS_SHOWN_MAX; i++)
        tl_buf_printf(&calls, "; %s called %s%s", RANKS(w, wait->calls[i], ranks),
                      wait->calls[i]->text, at(w, wait->calls[i]->place));
    if (wait->n_calls > CALLS_SHOWN_MAX)
        tl_buf_text(&calls, "; others differ again");
    SAY(w, "%s: a mismatch in %s%s", w->hang->n_culprits > 0 ? blame(w) : "the ranks disagree",
        wait->text, tl_buf_finish(&calls, w->arena));
}

static void say_deadlock(struct writer *w)
{
    const tl_hang *hang = w->hang;
    SAY(w, "%s: a deadlock, as when a call is skipped or made out of order",
        hang->n_culprits > 0
            ? blame(w)
            : tl_arena_printf(w->arena, "it began with one of %s", RANKS(w, hang, suspects)));
    for (size_t i = 0, shown = 0; i < hang->n_waits && shown < CYCLE_SHOWN_MAX; i++) {
        const tl_wait *wait = hang->waits[i];
        if (wait->depth == 0 && wait->n_absent > 0 && ++shown > 0)
            SAY(w, "%s still needs %s; %s", wait->text, RANKS(w, wait, absent),
                who_is_inside(w, wait));
    }
}

static void say_stalled(struct writer *w, const tl_wait *wait)
{
    if (w->hang->n_culprits > 1)
        SAY(w,
            "%s, as each is still in a call that its group has finished, such as %s; look at their "
            "GPUs and their links",
            blame(w), wait->text);
    else if (w->hang->n_culprits == 1)
        SAY(w, "%s, as it alone is still in %s; look at its GPU and its links", blame(w),
            name_of(w, wait));
    else
        SAY(w,
            "every rank called %s, and it stalled; %s; look at their GPUs and the network between "
            "them",
            name_of(w, wait), who_is_inside(w, wait));
}

static void say_silent(struct writer *w, const tl_wait *wait)
{
    const tl_hang *hang = w->hang;
    if (hang->from_calls)
        SAY(w, "%s: nothing is heard from %s, and the job hangs in %s; %s",
            hang->n_culprits > 0 ? blame(w) : "many ranks fell silent",
            hang->n_culprits == 0   ? RANKS(w, hang, suspects)
            : hang->n_culprits == 1 ? "it"
                                    : "them",
            name_of(w, wait), who_is_inside(w, wait));
    else if (hang->n_culprits > 0)
        SAY(w, "%s, as no dump or timeout places %s in %s; %s", blame(w),
            hang->n_culprits == 1 ? "it" : "them", name_of(w, wait), who_is_inside(w, wait));
    else
        SAY(w, "the job hung in %s; %s; to tell who began it, import the dumps or logs of %s too",
            name_of(w, wait), who_is_inside(w, wait), RANKS(w, hang, suspects));
}

/* The culprits may be spread over several waits, so this names only those of the first. */
static void say_absent(struct writer *w, const tl_wait *wait)
{
    const tl_hang *hang = w->hang;
    uint32_t *ranks = NULL;
    size_t count = 0;
    for (size_t i = 0, j = 0; i < wait->n_absent; i++) {
        while (j < hang->n_culprits && hang->culprits[j] < wait->absent[i])
            j++;
        if (j < hang->n_culprits && hang->culprits[j] == wait->absent[i])
            TL_ARENA_PUSH(w->arena, ranks, count, wait->absent[i]);
    }
    const char *who = count > 0 && count < hang->n_culprits
                          ? tl_rank_list_text(w->arena, ranks, count)
                      : hang->n_culprits == 1 ? "it"
                                              : "they";
    const char *what = hang->kind == KIND(FAILED)  ? "failed, and the job then hung in"
                       : hang->kind == KIND(STUCK) ? "had other work on the GPU, and never got to"
                                                   : "never entered";
    SAY(w, "%s: %s %s %s; %s", blame(w), who, what, name_of(w, wait), who_is_inside(w, wait));
}

static void say_origin(struct writer *w, const tl_wait *wait)
{
    switch (w->hang->kind) {
    case KIND(FAILED):
    case KIND(ABSENT):
    case KIND(STUCK):
        say_absent(w, wait);
        break;
    case KIND(MISMATCH):
        say_mismatch(w, wait);
        break;
    case KIND(DEADLOCK):
        say_deadlock(w);
        break;
    case KIND(STALLED):
        say_stalled(w, wait);
        break;
    case KIND(SILENT):
        say_silent(w, wait);
        break;
    default:
        SAY(w,
            "the job hung in %s; %s; %s cannot tell who began it, as they do not list the "
            "group's ranks; NCCL's flight-recorder dumps do",
            name_of(w, wait), who_is_inside(w, wait),
            w->hang->from_calls ? "these calls" : "these files");
    }
}

static void say_from_calls(struct writer *w)
{
    const tl_hang *hang = w->hang;
    if (hang->n_waits == 0) {
        SAY(w, "the job hung, in more groups and ranks than tlens can follow");
        return;
    }
    say_origin(w, hang->waits[0]);
    if (hang->broke_pattern)
        SAY(w, "only %s has left the order of its earlier calls", RANKS(w, hang, culprits));
    if (hang->unlike_peers)
        SAY(w, "%s has made its calls in an order that no other rank has",
            RANKS(w, hang, culprits));
    for (size_t i = 0; hang->kind == KIND(ABSENT) && i < hang->n_last_calls; i++)
        SAY(w, "the last call of %s%s was %s%s", RANKS(w, hang->last_calls[i], ranks),
            hang->last_calls[i]->stack != NULL ? " from Python" : "", hang->last_calls[i]->text,
            at(w, hang->last_calls[i]->place));
    uint64_t waits = hang->n_waits + hang->waits_left_out;
    if (waits > 1)
        SAY(w, "in all, %" PRIu64 " ranks are blocked in %" PRIu64 " collectives or transfers",
            hang->ranks_waiting, waits);
}

static const char *duration_of(struct writer *w, bool is_live)
{
    const char *length = tl_duration_text(w->arena, (double)w->hang->duration_ns, "µs");
    return tl_arena_printf(w->arena, is_live ? "it has hung for %s" : "it hung for its last %s",
                           length);
}

static void say_from_kernels(struct writer *w, const char *opening)
{
    const tl_hang *hang = w->hang;
    if (hang->n_culprits == 0) {
        SAY(w, "%s; its kernels do not show which rank began it", opening);
        return;
    }
    const char *why = hang->kind == KIND(FAILED)  ? "ended first"
                      : hang->kind == KIND(STUCK) ? "stayed in a kernel that is no collective"
                      : hang->kind == KIND(SILENT)
                          ? "fell silent"
                          : "stayed out of the collective that others were in";
    SAY(w, "%s; %s, as %s %s; kernels do not show groups or sequence numbers", opening, blame(w),
        hang->n_culprits == 1 ? "it" : "they", why);
}

static void say_where(struct writer *w, bool is_live)
{
    struct tl_buf places = {0};
    for (size_t i = 0; i < w->hang->n_host_stacks; i++) {
        const tl_hang_calls *it = w->hang->host_stacks[i];
        tl_buf_printf(&places, "%s%s %s at %s", i > 0 ? "; " : "", RANKS(w, it, ranks),
                      !is_live           ? "stood"
                      : it->n_ranks == 1 ? "stands"
                                         : "stand",
                      it->place);
    }
    SAY(w, "in Python, %s", tl_buf_finish(&places, w->arena));
}

void tl_explain_hang(struct tl_arena *arena, tl_run_status *status)
{
    struct writer w = {.arena = arena, .hang = status->hang};
    const tl_rank_failure *failure = status->first_failure;
    if (w.hang != NULL && (w.hang->from_files || w.hang->from_calls))
        say_from_calls(&w);
    else if (w.hang != NULL)
        say_from_kernels(&w, duration_of(&w, status->live));
    if (w.hang != NULL && w.hang->from_calls)
        w.lines.items[0] =
            tl_arena_printf(arena, "%s; %s", duration_of(&w, status->live), w.lines.items[0]);
    if (w.hang != NULL && w.hang->n_host_stacks > 0)
        say_where(&w, status->live);
    if (failure != NULL && (w.hang != NULL || !status->live))
        SAY(&w, "rank %" PRIu32 " failed first: it %s%s%s%s", failure->rank, failure->reason,
            at(&w, tl_stack_place(arena, failure->stack)), *failure->detail != '\0' ? ": " : "",
            failure->detail);
    for (size_t i = 0; i < status->n_causes; i++)
        tl_strings_push(arena, &w.lines, status->causes[i]);
    status->causes = w.lines.items;
    status->n_causes = w.lines.count;
}
