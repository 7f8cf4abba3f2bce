/* Names the kernel that adds the most time, and whether its launches are more or larger. */
#include "analysis/ranks/more_work.h"

#include <math.h>

#include "base/text.h"
#include "model/names.h"

#define SAY(...) tl_arena_printf(arena, __VA_ARGS__)

/* A count, a size or a time is named as the reason only if it grew by this ratio. */
#define GROWN_MIN 1.03

enum { NAME_BYTES_MAX = 60 };

/* `scale` makes the other rank's counts those of as much time as this rank's. */
static const char *describe(struct tl_arena *arena, const struct tl_view_kernel *own,
                            const struct tl_view_kernel *usual, double scale)
{
    struct tl_strings names = {0};
    tl_strings_push(arena, &names, own->name);
    tl_names_shorten(arena, &names);
    const char *name = tl_text_clip(arena, names.items[0], NAME_BYTES_MAX);
    if (usual == NULL || usual->launches == 0)
        return SAY("; it also runs %s, as a heavy pipeline stage may", name);
    double often = own->launches / usual->launches / scale;
    if (often >= GROWN_MIN)
        return SAY("; it runs %s %.2f× as often, as a heavy pipeline stage may", name, often);
    const char *like = own->type.class == TL_CLASS_ATTENTION || !own->type.traits.follows_data
                           ? "longer sequences"
                           : "a busy expert or table";
    enum tl_size_by by = own->mean_size[TL_BY_SHAPES] > 0 ? TL_BY_SHAPES : TL_BY_GRID;
    double grown = usual->mean_size[by] > 0 ? own->mean_size[by] / usual->mean_size[by] : 0;
    if (grown >= GROWN_MIN)
        return SAY("; %s has %.2f× the size, as with %s", name, grown, like);
    double longer = own->total_ns / scale / usual->total_ns;
    return longer >= GROWN_MIN ? SAY("; %s takes %.2f× as long, probably for its data, as with %s",
                                     name, longer, like)
                               : "";
}

const char *tl_more_work_text(struct tl_arena *arena, const struct tl_profile_view *own,
                              const struct tl_profile_view *usual)
{
    double scale = tl_profile_view_wall_ns(own) / fmax(1, tl_profile_view_wall_ns(usual));
    struct tl_map by_id = {0};
    for (size_t i = 0; i < usual->n_kernels; i++)
        tl_map_put(&by_id, usual->kernels[i]->id, usual->kernels[i]);
    const struct tl_view_kernel *most = NULL;
    double most_ns = 0;
    for (size_t i = 0; i < own->n_kernels; i++) {
        const struct tl_view_kernel *kernel = own->kernels[i],
                                    *other = tl_map_get(&by_id, kernel->id);
        double more_ns = kernel->total_ns - (other != NULL ? scale * other->total_ns : 0);
        /* Where sizes vary, which of a library's kernels a rank runs is chance. */
        bool by_chance = own->ragged && kernel->type.traits.chosen_by_size &&
                         (!kernel->type.traits.follows_data || other == NULL);
        if (kernel->role == TL_ROLE_COMPUTE && !by_chance && more_ns > most_ns) {
            most = kernel;
            most_ns = more_ns;
        }
    }
    const char *text =
        most != NULL ? describe(arena, most, tl_map_get(&by_id, most->id), scale) : "";
    tl_map_free(&by_id);
    return text;
}
