/* A library such as cuBLAS picks a kernel by the sizes, so where sizes vary, a few steps see only
 * some of its kernels, and each in only some of its uses. Its kernels of one kind are then pooled,
 * and the pool's time is divided as a whole. */
#include "analysis/operators/attribution.h"

#include <math.h>
#include <string.h>

#include "analysis/hardware.h"
#include "analysis/thresholds.h"
#include "base/hash.h"

/* Time that is divided in one way: that of one kernel, or of a pool. */
struct source {
    const struct tl_kernel_total **kernels;
    size_t count;
    double traced_ns, traced_launches;
    double unseen_ns, all_ns; /* Only for a pool: of the kernels that no trace saw, and of all. */
};

struct known_kernel {
    const struct tl_kernel_total *kernel;
    struct source own, *pool;
};

enum { POOLS = 4 * TL_CLASSES };

struct attributor {
    struct tl_arena *arena;
    const struct tl_launch_filter *filter;
    const char *model;
    struct tl_map by_name;
    struct source pools[POOLS];
    struct tl_attribution result;
};

static struct source *pool_of(struct attributor *a, const struct tl_kernel_total *kernel)
{
    const struct tl_traits *traits = &kernel->type.traits;
    if (!traits->chosen_by_size)
        return NULL;
    size_t kind = (traits->convolution || traits->softmax ? 2U : 0U) + traits->backward;
    return &a->pools[4 * (size_t)kernel->type.class + kind];
}

static void count_traced(struct attributor *a, const tl_operator_call *call)
{
    for (size_t i = 0; i < call->n_kernels; i++) {
        struct known_kernel *known = tl_map_get(&a->by_name, call->kernels[i]->name_hash);
        struct source *sources[] = {known ? &known->own : NULL, known ? known->pool : NULL};
        for (size_t j = 0; j < TL_COUNT(sources) && sources[j] != NULL; j++) {
            sources[j]->traced_ns += (double)call->kernels[i]->total_ns;
            sources[j]->traced_launches += (double)call->kernels[i]->launches;
        }
        if (known != NULL && !known->kernel->is_copy)
            a->result.traced_ns += (double)call->kernels[i]->total_ns;
    }
}

static void fill_sources(struct attributor *a, struct known_kernel *all, size_t count)
{
    for (const struct known_kernel *known = all; known < all + count; known++) {
        if (known->pool == NULL)
            continue;
        known->pool->all_ns += known->kernel->total_ns;
        known->pool->unseen_ns += known->own.traced_ns == 0 ? known->kernel->total_ns : 0;
    }
    bool may_pool_all = a->filter == NULL || !a->filter->names_kernels;
    for (struct known_kernel *known = all; known < all + count; known++) {
        const struct source *pool = known->pool;
        bool is_pooled =
            pool != NULL &&
            (known->own.traced_ns == 0 ||
             (may_pool_all &&
              pool->unseen_ns > TL_THRESHOLD.operators.unseen_share_max * pool->all_ns));
        struct source *source = is_pooled ? known->pool : &known->own;
        TL_ARENA_PUSH(a->arena, source->kernels, source->count, known->kernel);
    }
}

static void take_share(struct attributor *a, const struct source *source,
                       const tl_operator_kernel *traced, struct tl_call_time *time)
{
    double share = (double)traced->total_ns / fmax(1, source->traced_ns);
    double launches_share = (double)traced->launches / fmax(1, source->traced_launches);
    double inferred_ns = source->count > 0 ? share * source->unseen_ns : 0, all_ns = 0,
           taken_ns = 0;
    for (size_t i = 0; i < source->count; i++) {
        const struct tl_kernel_total *kernel = source->kernels[i];
        a->result.attributed_ns += kernel->is_copy ? 0 : share * kernel->total_ns;
        all_ns += share * kernel->total_ns;
        if (a->filter != NULL && !a->filter->takes(a->filter->user, time->op, kernel))
            continue;
        taken_ns += share * kernel->total_ns;
        time->launches += launches_share * kernel->launches;
    }
    a->result.inferred_ns += inferred_ns;
    time->total_ns += taken_ns;
    time->inferred_ns += all_ns > 0 ? inferred_ns * taken_ns / all_ns : 0;
}

static double peak_ns_of(const char *model, struct tl_operator_work work)
{
    struct tl_peaks peaks = tl_hardware_peaks(model, work.flop_bits);
    if (peaks.flops_per_s == 0 || work.bytes == 0)
        return 0;
    return 1e9 * fmax(work.flops / peaks.flops_per_s, work.bytes / peaks.bytes_per_s);
}

/* The count of calls grows with the time, so a call keeps the speed that the trace measured. */
static void add_call(struct attributor *a, const tl_operator *op, const tl_operator_call *call)
{
    struct tl_call_time time = {.op = op, .call = call};
    double traced_ns = 0, traced_launches = 0, most_ns = 0;
    for (size_t i = 0; i < call->n_kernels; i++) {
        const tl_operator_kernel *traced = call->kernels[i];
        const struct known_kernel *known = tl_map_get(&a->by_name, traced->name_hash);
        traced_ns += (double)traced->total_ns;
        traced_launches += (double)traced->launches;
        if (known == NULL)
            continue;
        take_share(a, &known->own, traced, &time);
        if (known->pool != NULL)
            take_share(a, known->pool, traced, &time);
        if ((double)traced->total_ns > most_ns) {
            most_ns = (double)traced->total_ns;
            time.kernel = known->kernel;
        }
    }
    if (time.total_ns <= 0 || time.kernel == NULL)
        return;
    /* A call is counted with its first kernel, and one that only copies has none. */
    time.count =
        (call->count > 0 ? (double)call->count : traced_launches) * time.total_ns / traced_ns;
    time.work = tl_operator_work_of(op, call, time.kernel->name, time.kernel->type);
    time.peak_ns = peak_ns_of(a->model, time.work);
    TL_ARENA_PUSH(a->arena, a->result.calls, a->result.count, time);
}

/* Past a limit on an operator's sets of inputs, further calls share one entry without inputs. They
 * are taken to work at the speed of the calls whose inputs were kept. */
static void infer_work(struct tl_call_time *calls, size_t count)
{
    struct tl_call_time *rest = NULL, known = {0};
    for (struct tl_call_time *it = calls; it < calls + count; it++) {
        if (it->call->n_inputs == 0) {
            rest = it;
        } else if (it->work.elements > 0) {
            known.total_ns += it->total_ns;
            known.peak_ns += it->count * it->peak_ns;
            known.work.flops += it->count * it->work.flops;
            known.work.bytes += it->count * it->work.bytes;
            known.work.elements += it->count * it->work.elements;
            known.work.tokens += it->count * it->work.tokens;
            known.work.flop_bits = it->work.flop_bits;
            known.work.multiplies = it->work.multiplies;
        }
    }
    if (rest == NULL || known.total_ns == 0)
        return;
    double scale = rest->total_ns / rest->count / known.total_ns;
    rest->peak_ns = scale * known.peak_ns;
    rest->work = known.work;
    rest->work.flops *= scale;
    rest->work.bytes *= scale;
    rest->work.elements *= scale;
    rest->work.tokens *= scale;
}

static void for_each_call(struct attributor *a, struct tl_operator_traces traces, bool counts)
{
    for (size_t i = 0; i < traces.count; i++)
        for (size_t j = 0; j < traces.items[i]->n_operators; j++) {
            const tl_operator *op = traces.items[i]->operators[j];
            size_t first = a->result.count;
            for (size_t k = 0; k < op->n_calls; k++)
                if (counts)
                    count_traced(a, op->calls[k]);
                else if (*op->name != '\0')
                    add_call(a, op, op->calls[k]);
            if (a->result.count > first)
                infer_work(a->result.calls + first, a->result.count - first);
        }
}

struct tl_attribution tl_attribute(struct tl_arena *arena, struct tl_operator_traces traces,
                                   const tl_run *run, const struct tl_kernel_total *kernels,
                                   size_t count, const struct tl_launch_filter *filter)
{
    struct attributor a = {.arena = arena, .filter = filter, .model = tl_hardware_model_of(run)};
    struct known_kernel *all = tl_arena_alloc(arena, count * sizeof *all);
    for (size_t i = 0; i < count; i++) {
        all[i] = (struct known_kernel){.kernel = &kernels[i], .pool = pool_of(&a, &kernels[i])};
        tl_map_put(&a.by_name, tl_hash_text(0, kernels[i].name), &all[i]);
        a.result.gpu_ns += kernels[i].total_ns;
        a.result.kernel_ns += kernels[i].is_copy ? 0 : kernels[i].total_ns;
    }
    for_each_call(&a, traces, true);
    fill_sources(&a, all, count);
    for_each_call(&a, traces, false);
    tl_map_free(&a.by_name);
    return a.result;
}

struct tl_attribution tl_attribute_view(struct tl_arena *arena, const struct tl_profile_view *view,
                                        const struct tl_launch_filter *filter)
{
    struct tl_kernel_total *kernels = tl_arena_alloc(arena, view->n_kernels * sizeof *kernels);
    for (size_t i = 0; i < view->n_kernels; i++) {
        const struct tl_view_kernel *kernel = view->kernels[i];
        kernels[i] = (struct tl_kernel_total){.name = kernel->name,
                                              .type = kernel->type,
                                              .is_copy = kernel->role == TL_ROLE_COPY,
                                              .launches = kernel->launches,
                                              .total_ns = kernel->total_ns};
    }
    return tl_attribute(arena, view->operator_traces, view->run, kernels, view->n_kernels, filter);
}

double tl_attributed_share(const struct tl_attribution *attribution)
{
    return fmin(1, attribution->attributed_ns / fmax(1, attribution->kernel_ns));
}
