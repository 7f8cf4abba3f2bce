/* trace/reduce/burst_sample.c: sums a burst's launches by site and GPU, and scales the sums. */
#include "trace/reduce/burst_sample.h"

struct tl_burst_sample_site {
    struct tl_site_key site;
    uint32_t gpu;
    struct tl_extrapolated sums;
};

struct tl_burst_sample_gpu {
    uint32_t index;
    uint64_t busy_ns;
};

struct tl_burst_sample_slice {
    uint64_t last_ns, length_ns;
    double multiple;
};

void tl_burst_sample_add(struct tl_burst_sample *sample, const struct tl_site_key *site,
                         const struct tl_launch *launch, const struct tl_busy_time *activity)
{
    struct tl_burst_sample_site *entry =
        tl_map_entry(&sample->by_key, site->id + launch->gpu, &sample->arena, sizeof *entry);
    if (entry->sums.launches == 0) {
        *entry = (struct tl_burst_sample_site){.site = *site, .gpu = launch->gpu};
        TL_VEC_PUSH(&sample->sites, entry);
    }
    entry->sums.launches++;
    entry->sums.total_ns += launch->duration_ns;
    entry->sums.bytes += launch->bytes;
    if (activity == NULL)
        return;
    size_t at = 0;
    while (at < sample->gpus.count && sample->gpus.items[at].index != launch->gpu)
        at++;
    if (at == sample->gpus.count)
        TL_VEC_PUSH(&sample->gpus, (struct tl_burst_sample_gpu){.index = launch->gpu});
    sample->gpus.items[at].busy_ns += activity->busy_ns;
}

void tl_burst_sample_repeat(struct tl_burst_sample *sample, uint64_t start_ns, uint64_t end_ns,
                            double multiple)
{
    for (uint64_t at_ns = start_ns, until_ns; at_ns < end_ns; at_ns = until_ns) {
        until_ns = TL_MIN(end_ns, tl_window_of(at_ns) + TL_WINDOW_NS);
        size_t count = sample->slices.count;
        if (count == 0 ||
            tl_window_of(sample->slices.items[count - 1].last_ns) != tl_window_of(at_ns))
            TL_VEC_PUSH(&sample->slices, (struct tl_burst_sample_slice){0});
        struct tl_burst_sample_slice *slice = &sample->slices.items[sample->slices.count - 1];
        slice->last_ns = until_ns - 1;
        slice->length_ns += until_ns - at_ns;
        slice->multiple += multiple * (double)(until_ns - at_ns) / (double)(end_ns - start_ns);
    }
}

static uint64_t rounded(double number)
{
    return (uint64_t)TL_MIN(number + 0.5, 0x1p63);
}

/* Rounds the running total, not each slice, so that the fractions of a rare site add up to whole
 * launches. */
static uint64_t scaled(const struct tl_burst_sample *sample, uint64_t sum, double multiple)
{
    return rounded((double)sum * (sample->multiple_done + multiple)) -
           rounded((double)sum * sample->multiple_done);
}

bool tl_burst_sample_estimate(struct tl_burst_sample *sample, struct tl_builder *builder,
                              size_t size_max)
{
    for (; sample->slices_done < sample->slices.count; sample->slices_done++) {
        struct tl_burst_sample_slice slice = sample->slices.items[sample->slices_done];
        for (; sample->sites_done < sample->sites.count; sample->sites_done++) {
            const struct tl_burst_sample_site *entry = sample->sites.items[sample->sites_done];
            if (tl_builder_size_max(builder) >= size_max)
                return false;
            struct tl_extrapolated extrapolated = {
                .launches = scaled(sample, entry->sums.launches, slice.multiple),
                .total_ns = scaled(sample, entry->sums.total_ns, slice.multiple),
                .bytes = scaled(sample, entry->sums.bytes, slice.multiple)};
            if (extrapolated.launches > 0 || extrapolated.total_ns > 0)
                tl_builder_add_extrapolated(builder, slice.last_ns, entry->gpu, &entry->site,
                                            extrapolated);
        }
        for (size_t i = 0; i < sample->gpus.count; i++)
            tl_builder_add_activity(
                builder, slice.last_ns, sample->gpus.items[i].index,
                (struct tl_activity){.extrapolated_ns = slice.length_ns,
                                     .extrapolated_busy_ns = scaled(
                                         sample, sample->gpus.items[i].busy_ns, slice.multiple)});
        sample->multiple_done += slice.multiple;
        sample->sites_done = 0;
    }
    sample->slices.count = sample->slices_done = 0;
    return true;
}

void tl_burst_sample_free(struct tl_burst_sample *sample)
{
    tl_mem_free(sample->sites.items);
    tl_mem_free(sample->gpus.items);
    tl_mem_free(sample->slices.items);
    tl_map_free(&sample->by_key);
    tl_arena_free(&sample->arena);
    *sample = (struct tl_burst_sample){0};
}
