/* collector/analysis/regrid.h: which grid of a base does the work of a grid of the run.
 *
 * A new tile size gives an old grid new work. The neighbours that did not change tell which. */
#ifndef TL_COLLECTOR_ANALYSIS_REGRID_H
#define TL_COLLECTOR_ANALYSIS_REGRID_H
#include "collector/analysis/pairing.h"

struct tl_regrid {
    struct tl_regrid_kernel *kernels; /* By the run's index. */
};

struct tl_regrid tl_regrid_find(struct tl_arena *arena, const struct tl_pairs *pairs);
/* The base's grid. If it has none for that work, one that no launch has. Accepts NULL. */
uint64_t tl_regrid(struct tl_regrid regrid, const struct tl_subject_kernel *of_run, uint64_t grid);

#endif
