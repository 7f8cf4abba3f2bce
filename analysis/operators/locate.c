/* A cause lies in the module whose operators gained the most time in the cause's classes. */
#include "analysis/operators/locate.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analysis/thresholds.h"
#include "base/hash.h"

#define SAY(...) tl_arena_printf(arena, __VA_ARGS__)

enum { ALIGNED = 8, BEST_ALIGNED = 64 };

static bool has_size(const tl_operator_call *call, uint64_t size)
{
    for (size_t i = 0; i < call->n_inputs; i++)
        for (size_t axis = 0; axis < call->inputs[i]->n_shape; axis++)
            if (call->inputs[i]->shape[axis] == size)
                return true;
    return false;
}

/* A matrix's rows may have any number, so a size counts only if it is some operand's last. */
const char *tl_odd_size_text(struct tl_arena *arena, const struct tl_operator_group *matmuls)
{
    const tl_operator_call *call = matmuls->costliest->call;
    for (size_t i = call->n_inputs; i-- > 0;) {
        const tl_argument *input = call->inputs[i];
        uint64_t size = input->n_shape > 1 ? input->shape[input->n_shape - 1] : 0;
        bool is_odd = size % ALIGNED != 0;
        for (size_t j = 0; is_odd && j < matmuls->count; j++)
            is_odd =
                matmuls->calls[j]->call->n_inputs == 0 || has_size(matmuls->calls[j]->call, size);
        if (is_odd)
            return SAY("%" PRIu64 " is not a multiple of %d; pad it to %" PRIu64 ".", size, ALIGNED,
                       size < BEST_ALIGNED ? (size / ALIGNED + 1) * ALIGNED
                                           : (size / BEST_ALIGNED + 1) * BEST_ALIGNED);
    }
    return "";
}

static const char *how_it_changed(struct tl_arena *arena, const tl_operator_diff *row)
{
    if (row->in_base == NULL)
        return "new";
    return row->ratio > row->work_ratio ? SAY("%.1f× slower", row->ratio)
                                        : SAY("%.1f× as much of it", row->work_ratio);
}

static bool is_among(const struct tl_operator_change *change, unsigned classes, bool copies)
{
    const struct tl_kernel_total *kernel = tl_operator_change_group(change)->costliest->kernel;
    return kernel->is_copy ? copies : (classes >> kernel->type.class & 1) != 0;
}

static uint64_t module_of(const struct tl_operator_change *change)
{
    const tl_operator *op = tl_operator_change_group(change)->costliest->op;
    return tl_hash_text(0, *op->module != '\0' ? op->module : op->function);
}

static uint64_t line_of(const struct tl_operator_change *change)
{
    const tl_operator *op = tl_operator_change_group(change)->costliest->op;
    return *op->file != '\0' ? tl_hash_text(op->line, op->file) : module_of(change);
}

struct place {
    const struct tl_operator_change *top; /* NULL if no place stands out. */
    double added_ns, all_ns;              /* In this place, and in all that gained time. */
};

static struct place costliest_place(struct tl_arena *arena, struct tl_operator_changes changes,
                                    unsigned classes, bool copies,
                                    uint64_t (*place_of)(const struct tl_operator_change *))
{
    struct tl_map added = {0};
    struct place found = {0};
    const struct tl_operator_change *end = changes.items + changes.count;
    for (const struct tl_operator_change *it = changes.items; it < end; it++)
        if (is_among(it, classes, copies))
            *(double *)tl_map_entry(&added, place_of(it), arena, sizeof(double)) +=
                (double)it->row->cost_ns;
    for (size_t i = 0; i < added.capacity; i++)
        found.all_ns += added.slots[i].value != NULL ? fmax(0, *(double *)added.slots[i].value) : 0;
    for (const struct tl_operator_change *it = changes.items; it < end; it++) {
        const double *added_ns = tl_map_get(&added, place_of(it));
        if (is_among(it, classes, copies) && it->run != NULL && *added_ns > found.added_ns) {
            found.top = it;
            found.added_ns = *added_ns;
        }
    }
    tl_map_free(&added);
    if (found.top != NULL &&
        (found.top->row->cost_ns <= 0 ||
         found.added_ns < TL_THRESHOLD.operators.located_share_min * found.all_ns))
        found.top = NULL;
    return found;
}

/* A cause that is spread over the whole model, such as a layout, still has the line that calls the
 * model. */
void tl_locate_in_classes(struct tl_arena *arena, struct tl_operator_changes changes,
                          unsigned classes, bool copies, tl_cause *cause)
{
    struct place place = costliest_place(arena, changes, classes, copies, module_of);
    bool is_most = place.top != NULL && place.added_ns > place.all_ns / 2;
    if (place.top == NULL)
        place = costliest_place(arena, changes, classes, copies, line_of);
    const struct tl_operator_change *top = place.top;
    /* Time in copies comes with waiting, so only for kernels must it account for the cause. */
    if (top == NULL || (classes != 0 && place.all_ns < (double)cause->cost_ns / 2))
        return;
    cause->op = tl_arena_copy(arena, top->row->in_run, sizeof *cause->op);
    if (*cause->op->file == '\0') { /* Of several lines, the costliest stands for all. */
        cause->op->file = top->run->costliest->op->file;
        cause->op->line = top->run->costliest->op->line;
    }
    const char *odd =
        cause->kind == TL_PB(CAUSE__KIND__UNALIGNED) ? tl_odd_size_text(arena, top->run) : "";
    cause->text = SAY("%s %s %s: %s.%s%s", cause->text, is_most ? "Above all," : "Among others,",
                      tl_operator_text_with_shape(arena, cause->op),
                      how_it_changed(arena, top->row), *odd != '\0' ? " " : "", odd);
}

static bool is_the_kernel(const void *name, const tl_operator *op,
                          const struct tl_kernel_total *kernel)
{
    (void)op;
    return strcmp(kernel->name, name) == 0;
}

void tl_locate_kernel(struct tl_arena *arena, const struct tl_profile_view *run, const char *kernel,
                      tl_cause *cause)
{
    if (run->operator_traces.count == 0)
        return;
    struct tl_attribution found = tl_attribute_view(
        arena, run,
        &(struct tl_launch_filter){.takes = is_the_kernel, .user = kernel, .names_kernels = true});
    struct tl_operator_groups groups =
        tl_operator_groups_of(arena, found.calls, found.count,
                              TL_OPERATORS_BY_NAME | TL_OPERATORS_BY_MODULE | TL_OPERATORS_BY_LINE);
    if (groups.count == 0 || groups.items[0]->inferred_ns > 0)
        return;
    tl_operator_row shown =
        *(cause->op = tl_operator_group_row(arena, groups.items[0], found.gpu_ns));
    shown.name = strcmp(shown.name, kernel) == 0 ? "" : shown.name;
    const char *where = tl_operator_text_with_shape(arena, &shown);
    if (*where != '\0')
        cause->text =
            SAY("%s It is launched %sby %s.", cause->text, groups.count > 1 ? "most " : "", where);
}
