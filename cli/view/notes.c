/* The wording of the notes that commands print on stderr. */
#include "cli/view/notes.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/view/terminal.h"
#include "cli/view/units.h"
#include "model/names.h"

enum { GAPS_SHOWN_MAX = 5, WIDTH_MIN = 20 };

void tl_note(const char *fmt, ...)
{
    char text[4096];
    va_list args;
    va_start(args, fmt);
    if (vsnprintf(text, sizeof text, fmt, args) >= (int)sizeof text)
        memcpy(text + sizeof text - sizeof "...", "...", sizeof "...");
    va_end(args);
    tl_utf8_make_printable(text, "");

    fflush(stdout);
    struct tl_terminal terminal = tl_terminal_of(STDERR_FILENO);
    const char *indent = "";
    for (const char *at = text; *at != '\0'; at += strspn(at, " "), indent = "  ") {
        size_t fits = tl_terminal_fit(at, TL_MAX(terminal.width, WIDTH_MIN) - strlen(indent));
        const char *space = at[fits] != '\0' ? memrchr(at, ' ', fits + 1) : NULL;
        size_t length = space != NULL && space > at ? (size_t)(space - at) : fits;
        fprintf(stderr, terminal.colour ? "%s\033[2m%.*s\033[0m\n" : "%s%.*s\n", indent,
                (int)length, at);
        at += length;
    }
}

const char *tl_join(struct tl_arena *arena, char *const *items, size_t count)
{
    return tl_text_join(arena, items, count, ", ");
}

static const char *reason_of(const tl_run_gap *gap)
{
    switch (gap->reason) {
    case TL_PB(GAP__REASON__NOT_CAPTURED):
        return "launches could not be timed";
    case TL_PB(GAP__REASON__CAPTURE_FULL):
        return "the job's buffers overflowed";
    case TL_PB(GAP__REASON__SPOOL_FULL):
        return "an agent's spool was full";
    case TL_PB(GAP__REASON__UNREADABLE):
        return "some events could not be read";
    case TL_PB(GAP__REASON__CUT_OFF):
        return "a trace file is cut off or a process died";
    case TL_PB(GAP__REASON__MISSING):
        return "they are still on their way, or an agent was killed while it held them";
    case TL_PB(GAP__REASON__FAULT):
        return "capture was at fault, so launches were counted and not timed";
    default:
        return "for a reason that this release does not know";
    }
}

void tl_note_missing_partitions(struct tl_arena *arena, const tl_coverage *coverage)
{
    const char *lacks = tl_coverage_missing_partitions(arena, coverage);
    if (lacks != NULL)
        tl_note("Partial: %s.", lacks);
}

void tl_note_gaps(struct tl_arena *arena, const tl_coverage *coverage)
{
    tl_note_missing_partitions(arena, coverage);
    if (coverage->share_timed > 0 && coverage->share_timed < 1)
        tl_note("Sampled: to keep within the budget, %s of the time was timed. Counts and totals "
                "are estimates.",
                tl_format_share(arena, coverage->share_timed));
    if (coverage->n_thinned > 0)
        tl_note("Thinned: the ten-second windows of run %s before %s were removed by retention%s. "
                "Totals are exact, and time there comes in steps of three minutes.",
                coverage->thinned[0]->run, tl_format_instant(arena, coverage->thinned[0]->until_ns),
                coverage->n_thinned > 1 ? ", as in other runs that --json lists" : "");
    if (coverage->ranks < coverage->ranks_expected)
        tl_note("Partial: %s of %s ranks were heard from.", tl_format_count(arena, coverage->ranks),
                tl_format_count(arena, coverage->ranks_expected));
    for (size_t i = 0; i < coverage->n_gaps && i < GAPS_SHOWN_MAX; i++) {
        const tl_run_gap *gap = coverage->gaps[i];
        if (gap->reason == TL_PB(GAP__REASON__SUMMED)) {
            tl_note("In run %s, %s has only totals: its launches' percentiles are their means.",
                    gap->run, gap->detail);
            continue;
        }
        if (gap->reason == TL_PB(GAP__REASON__PAST_LIMIT)) {
            tl_note("Run %s is past a limit, so tlens left out %s.", gap->run, gap->detail);
            continue;
        }
        const char *lacks =
            tl_arena_printf(arena, "lacks %s%s", gap->count_unknown ? "at least " : "",
                            tl_format_plural(arena, gap->launches, "launch", "launches"));
        const char *has =
            gap->end_ns > gap->start_ns && gap->start_ns > 0
                ? tl_arena_printf(arena, "has a gap of %s from %s",
                                  tl_format_duration(arena, gap->end_ns - gap->start_ns),
                                  tl_format_instant(arena, gap->start_ns))
                : "has a gap";
        tl_note("Partial: run %s %s: %s%s.", gap->run, gap->launches > 0 ? lacks : has,
                reason_of(gap), *gap->detail ? tl_arena_printf(arena, " (%s)", gap->detail) : "");
    }
    if (coverage->n_gaps > GAPS_SHOWN_MAX)
        tl_note("--json lists all %zu gaps.", coverage->n_gaps);
}

static void note_suggestions(struct tl_arena *arena, tl_suggestion *const *suggestions,
                             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *filter = suggestions[i]->filter;
        struct tl_strings names = {0};
        for (size_t j = 0; j < suggestions[i]->n_names; j++)
            tl_strings_push(arena, &names, suggestions[i]->names[j]);
        if (strcmp(filter, "kernel") == 0)
            tl_names_shorten(arena, &names);
        const char *list = tl_join(arena, names.items, names.count);
        if (strcmp(filter, "time") == 0)
            tl_note("Runs outside that time: %s. Widen --since and --until.", list);
        else if (strcmp(filter, "elsewhere") == 0)
            tl_note("Such a kernel ran outside these filters, in: %s.", list);
        else if (strcmp(filter, "kernel") == 0)
            tl_note("Near names of kernels: %s", list);
        else
            tl_note("Near names for --%s: %s", filter, list);
    }
}

static void describe(const tl_filter *filter, struct tl_arena *arena, struct tl_buf *out)
{
    if (*filter->job != '\0')
        tl_buf_printf(out, "job %s, ", filter->job);
    if (*filter->run != '\0')
        tl_buf_printf(out, "run %s, ", filter->run);
    for (size_t i = 0; i < filter->n_labels; i++)
        tl_buf_printf(out, "label %s%s%s, ", filter->labels[i]->key,
                      *filter->labels[i]->value != '\0' ? "=" : "", filter->labels[i]->value);
    if (*filter->gpu != '\0')
        tl_buf_printf(out, "GPU %s, ", filter->gpu);
    if (*filter->host != '\0')
        tl_buf_printf(out, "host %s, ", filter->host);
    if (filter->ranked_case == TL_PB(FILTER__RANKED_RANK))
        tl_buf_printf(out, "rank %" PRIu32 ", ", filter->rank);
    if (filter->since_ns != 0)
        tl_buf_printf(out, "since %s%s", tl_format_instant(arena, filter->since_ns),
                      filter->until_ns ? " " : "");
    if (filter->until_ns != 0)
        tl_buf_printf(out, "until %s", tl_format_instant(arena, filter->until_ns));
    if (filter->since_ns == 0 && filter->until_ns == 0)
        tl_buf_text(out, "all time");
}

void tl_note_nothing(struct tl_arena *arena, const char *what, const tl_filter *filter,
                     const tl_coverage *coverage, tl_suggestion *const *suggestions, size_t count)
{
    struct tl_buf searched = {0};
    uint64_t runs = coverage != NULL ? coverage->runs : 0;
    describe(filter, arena, &searched);
    tl_note("No %s was found. Searched%s%s: %s.", what, runs > 0 ? " " : "",
            runs > 0 ? tl_format_plural(arena, runs, "run", "runs") : "",
            tl_buf_finish(&searched, arena));
    note_suggestions(arena, suggestions, count);
    if (runs == 0 && count == 0)
        tl_note("`tlens run` and `tlens import` add runs. For those of a collector elsewhere, give "
                "--server.");
}

void tl_note_cut(struct tl_arena *arena, uint64_t shown, uint64_t matched)
{
    if (shown < matched)
        tl_note("%s of %s rows; --limit 0 shows all.", tl_format_count(arena, shown),
                tl_format_count(arena, matched));
}
