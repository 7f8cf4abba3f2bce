/* Joins the differences between two builds with what only the runs know: autotuning, resources at
 * launch, versions and settings. */
#include "analysis/kernel_causes.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/build_diff.h"
#include "base/text.h"

#define SAY(arena, causes, ...) tl_strings_add(arena, causes, tl_arena_printf(arena, __VA_ARGS__))

/* Settings like these differ in every run or on every node, and do not affect speed. */
static bool is_incidental(const char *key)
{
    return tl_text_starts(key, "TORCHELASTIC") || tl_text_ends(key, "_DIR") ||
           tl_text_ends(key, "_FILE") || tl_text_ends(key, "_ID") || tl_text_ends(key, "_HOSTID") ||
           tl_text_ends(key, "_HOME");
}

void tl_causes_of_setup(struct tl_arena *arena, const tl_run *base, const tl_run *run,
                        struct tl_strings *causes)
{
    for (size_t i = 0; i < run->n_versions; i++) {
        const tl_label *now = run->versions[i];
        const char *was = tl_label_find(base->versions, base->n_versions, now->key);
        if (was != NULL && strcmp(was, now->value) != 0)
            SAY(arena, causes, "%s %s → %s", now->key, was, now->value);
    }
    if (base->n_settings == 0 || run->n_settings == 0) /* Imported traces record none. */
        return;
    for (size_t i = 0; i < run->n_settings + base->n_settings; i++) {
        const char *key =
            (i < run->n_settings ? run->settings[i] : base->settings[i - run->n_settings])->key;
        const char *was = tl_label_find(base->settings, base->n_settings, key);
        const char *now = tl_label_find(run->settings, run->n_settings, key);
        if (!is_incidental(key) && (was == NULL || now == NULL || strcmp(was, now) != 0))
            SAY(arena, causes, "%s %s → %s", key, was ? was : "unset", now ? now : "unset");
    }
}

/* The configuration that autotuning chose for this site's kernel, or NULL. */
static const char *winner_of(const struct tl_profile_view *view,
                             const struct tl_resolved_site *resolved)
{
    const char *config = NULL;
    for (size_t i = 0; i < view->n_autotunes; i++) {
        const tl_autotune *tuning = view->autotunes[i];
        for (size_t j = 0; j < tuning->n_candidates; j++) {
            const tl_candidate *candidate = tuning->candidates[j];
            if (!candidate->won)
                continue;
            if (resolved->build != NULL && candidate->triton_hash == resolved->build->triton_hash)
                return candidate->config;
            if (candidate->triton_hash == 0 && strcmp(tuning->kernel, resolved->code->name) == 0)
                config = candidate->config;
        }
    }
    return config;
}

static uint64_t threads_of(const tl_site *site)
{
    return site->n_block < 3 ? 0 : (uint64_t)site->block[0] * site->block[1] * site->block[2];
}

static void add_resources(struct tl_arena *arena, const struct tl_resolved_site *base,
                          const struct tl_resolved_site *run, struct tl_strings *causes)
{
    const tl_code *x = base->code, *y = run->code;
    if (base->build == NULL || run->build == NULL) {
        if (*x->constants != '\0' && *y->constants != '\0' &&
            strcmp(x->constants, y->constants) != 0)
            SAY(arena, causes, "%s → %s", x->constants, y->constants);
        uint64_t was = threads_of(base->site), now = threads_of(run->site);
        if (was > 0 && now > 0 && was != now)
            SAY(arena, causes, "threads in a block %" PRIu64 " → %" PRIu64, was, now);
    }
    if (x->registers == 0 || y->registers == 0)
        return;
    if (x->registers != y->registers)
        SAY(arena, causes, "registers %" PRIu32 " → %" PRIu32, x->registers, y->registers);
    bool small = TL_MAX(x->shared_bytes, y->shared_bytes) < 4096;
    double unit = small ? 1 : 1024;
    if (x->shared_bytes != y->shared_bytes)
        SAY(arena, causes, "shared memory %.4g → %.4g %s", x->shared_bytes / unit,
            y->shared_bytes / unit, small ? "B" : "KiB");
}

struct tl_strings tl_causes_of_kernel(struct tl_arena *arena, const struct tl_comparison *c,
                                      const struct tl_kernel_times *times,
                                      struct tl_ir_reader ir_reader)
{
    const struct tl_resolved_site *base = times->base_site, *run = times->run_site;
    struct tl_strings causes = {0};
    bool built = base->build != NULL && run->build != NULL;
    const char *was = winner_of(c->pairs.base, base), *now = winner_of(c->pairs.run, run);
    if (was != NULL && now != NULL && strcmp(was, now) != 0)
        SAY(arena, &causes, "autotuning chose %s, not %s", now, was);
    if (built)
        tl_build_diff_inputs(arena, base->build, run->build, ir_reader, &causes);
    else
        SAY(arena, &causes, "cause unknown: %s",
            base->build != NULL  ? "the run has no build of it"
            : run->build != NULL ? "the base has no build of it"
                                 : "neither side has a build of it");
    add_resources(arena, base, run, &causes);
    if (!built || !tl_build_diff_outputs(arena, base->build, run->build, ir_reader, &causes))
        tl_causes_of_setup(arena, c->pairs.base->run, c->pairs.run->run, &causes);
    return causes;
}

char *tl_cause_of_repeat(struct tl_arena *arena, const tl_repeat *repeat)
{
    return tl_arena_printf(arena, "%s was compiled %" PRIu64 " times%s%s%s", repeat->name,
                           repeat->builds, repeat->n_changing > 0 ? ", as " : "",
                           repeat->n_changing > 0 ? repeat->changing[0]->name : "",
                           repeat->n_changing > 0 ? " keeps changing" : "");
}

char *tl_cause_of_repeats(struct tl_arena *arena, const struct tl_comparison *c)
{
    enum { SHOWN_MAX = 3 };
    const struct tl_profile_view *base = c->pairs.base, *run = c->pairs.run;
    struct tl_strings causes = {0};
    size_t found = 0;
    for (size_t i = 0; i < run->n_repeats; i++) {
        uint64_t before = 0;
        for (size_t j = 0; j < base->n_repeats; j++)
            if (strcmp(base->repeats[j]->name, run->repeats[i]->name) == 0)
                before = base->repeats[j]->builds;
        if (run->repeats[i]->builds > before && ++found <= SHOWN_MAX)
            tl_strings_add(arena, &causes, tl_cause_of_repeat(arena, run->repeats[i]));
    }
    if (found > SHOWN_MAX)
        tl_strings_push(arena, &causes,
                        tl_arena_printf(arena, "and %zu more likewise", found - SHOWN_MAX));
    return tl_text_join(arena, causes.items, causes.count, "; ");
}
