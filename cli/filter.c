/* Turns --job, --run, --since and the other selection options into a Filter message. */
#include "cli/filter.h"

#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"

const struct tl_option *tl_filter_options(struct tl_filter_options *given)
{
    const struct tl_option options[TL_COUNT(given->options)] = {
        {"job", "JOB", "only this job's runs", .text = &given->job},
        {"run", "RUN", "only this run", .text = &given->run},
        {"label", "KEY[=VALUE]", "only runs with this label; repeatable", .list = &given->labels},
        {"gpu", "MODEL", "only runs on this GPU model, as `tlens runs` names it",
         .text = &given->gpu},
        {"host", "HOST", "only sources on this node", .text = &given->host},
        {"rank", "N", "only this rank", .text = &given->rank},
        {"since", "TIME", "from 90m or 1d ago, a date, or an RFC 3339 time", .text = &given->since},
        {"until", "TIME", "up to this time, written as for --since", .text = &given->until},
    };
    memcpy(given->options, options, sizeof options);
    return given->options;
}

static enum tl_status read_times(const struct tl_filter_options *given, tl_filter *filter,
                                 struct tl_err *err)
{
    uint64_t now_ns = tl_clock_wall_ns();
    if (given->since != NULL &&
        tl_parse_instant(given->since, now_ns, &filter->since_ns, err) != TL_OK)
        return tl_err_wrap(err, TL_INVALID, "--since");
    if (given->until == NULL)
        return TL_OK;
    if (tl_parse_instant(given->until, now_ns, &filter->until_ns, err) != TL_OK)
        return tl_err_wrap(err, TL_INVALID, "--until");
    if (filter->until_ns <= filter->since_ns)
        return tl_err_set(err, TL_INVALID, "--until %s is not after --since %s", given->until,
                          given->since != NULL ? given->since : "1970-01-01");
    return TL_OK;
}

enum tl_status tl_filter_make(const struct tl_filter_options *given, struct tl_arena *arena,
                              tl_filter **out, struct tl_err *err)
{
    tl_filter *filter = *out = TL_NEW(arena, filter);
    filter->job = tl_arena_strdup(arena, given->job != NULL ? given->job : "");
    if (given->operands.count + (given->run != NULL) > 1)
        return tl_err_set(err, TL_INVALID, "name at most one run; `tlens diff` compares two");
    const char *run = given->operands.count > 0 ? given->operands.items[0] : given->run;
    filter->run = tl_arena_strdup(arena, run != NULL ? run : "");
    filter->gpu = tl_arena_strdup(arena, given->gpu != NULL ? given->gpu : "");
    filter->host = tl_arena_strdup(arena, given->host != NULL ? given->host : "");
    for (size_t i = 0; i < given->labels.count; i++) {
        char *value = given->labels.items[i], *key = strsep(&value, "=");
        TL_APPEND(arena, filter, labels, tl_label_new(arena, key, value != NULL ? value : ""));
    }
    if (given->rank != NULL) {
        uint64_t rank;
        if (tl_parse_count(given->rank, &rank, err) != TL_OK || rank > UINT32_MAX)
            return tl_err_set(err, TL_INVALID,
                              "--rank: '%s' is not a rank; give one number, from 0", given->rank);
        filter->ranked_case = TL_PB(FILTER__RANKED_RANK);
        filter->rank = (uint32_t)rank;
    }
    return read_times(given, filter, err);
}
