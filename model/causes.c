/* model/causes.c: tells causes apart by their kind or, where only text is sent, by its form. */
#include "model/causes.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"
#include "model/host_time.h"

#define KIND(name) TL_PB(CAUSE__KIND__##name)

bool tl_cause_is_waiting(const tl_cause *cause)
{
    switch (cause->kind) {
    case KIND(PAGEABLE):
    case KIND(COPIES):
    case KIND(SYNCHRONIZATION):
    case KIND(DATA_LOADER):
    case KIND(COMPILES):
    case KIND(COMMUNICATION):
    case KIND(ALGORITHM):
    case KIND(SLOWER_TRANSFER):
    case KIND(MORE_BYTES):
    case KIND(LOST_OVERLAP):
    case KIND(IDLE):
    case KIND(GARBAGE_COLLECTION):
    case KIND(IO):
    case KIND(ALLOCATOR):
    case KIND(CPU):
    case KIND(PYTHON):
    case KIND(LAUNCH_OVERHEAD):
        return true;
    default:
        return false;
    }
}

tl_idle_cause tl_idle_cause_of_kind(tl_cause_kind kind)
{
    static const tl_cause_kind KINDS[TL_IDLE_CAUSES] = {
        [TL_IDLE(PYTHON)] = KIND(PYTHON),
        [TL_IDLE(LAUNCHES)] = KIND(LAUNCH_OVERHEAD),
        [TL_IDLE(DATA_LOADER)] = KIND(DATA_LOADER),
        [TL_IDLE(SYNCHRONIZATION)] = KIND(SYNCHRONIZATION),
        [TL_IDLE(GARBAGE_COLLECTION)] = KIND(GARBAGE_COLLECTION),
        [TL_IDLE(COMPILES)] = KIND(COMPILES),
        [TL_IDLE(IO)] = KIND(IO),
        [TL_IDLE(ALLOCATOR)] = KIND(ALLOCATOR),
        [TL_IDLE(CPU)] = KIND(CPU),
    };
    size_t cause = TL_IDLE_CAUSES - 1;
    while (cause > 0 && KINDS[cause] != kind)
        cause--;
    assert(KINDS[cause] == kind);
    return (tl_idle_cause)cause;
}

/* Other texts with an arrow start with a signed time, or say why there is no verdict. */
bool tl_cause_is_of_setup(const char *text)
{
    return strstr(text, " → ") != NULL && *text != '+' && *text != '-' &&
           !tl_text_starts(text, "other hardware: ");
}

bool tl_regression_is_of_gpu_time(const tl_regression *regression)
{
    for (size_t i = 0; i < regression->n_costs; i++)
        if (tl_cause_is_waiting(regression->costs[i]) ||
            regression->costs[i]->kind == KIND(UNKNOWN))
            return false;
    return regression->n_costs + regression->n_kernels > 0;
}
