/* Prints plain lines instead of a table, so that no UUID or job name is shortened. */
#include "cli/view/gpu_problems.h"

#include "cli/view/notes.h"
#include "cli/view/print.h"
#include "cli/view/units.h"

void tl_print_gpu_problems(struct tl_arena *arena, tl_gpu_problem *const *problems, size_t count,
                           size_t limit)
{
    size_t shown = limit > 0 ? TL_MIN(count, limit) : count;
    if (count > 0)
        tl_print_heading("Problems of GPUs");
    for (size_t i = 0; i < shown; i++) {
        const tl_gpu_problem *problem = problems[i];
        tl_print_line("%s %s: %s%s", problem->host, problem->uuid, problem->text,
                      problem->serious                                 ? ""
                      : problem->kind == TL_PB(GPU_PROBLEM__KIND__XID) ? ", caused by a job"
                                                                       : ", which is harmless");
        tl_print_line("  last at %s, under %s", tl_format_instant(arena, problem->last_ns),
                      tl_join(arena, problem->jobs, problem->n_jobs));
    }
    tl_note_cut(arena, shown, count);
}
