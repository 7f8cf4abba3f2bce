/* Sums each kernel's time under the traits that its name shows. See model/traits.h. */
#include "analysis/cause_evidence.h"

#include <string.h>

static void keep_costliest(const struct tl_view_kernel **kept, const struct tl_view_kernel *kernel)
{
    if (*kept == NULL || kernel->typical_ns > (*kept)->typical_ns)
        *kept = kernel;
}

static void add_kernel(struct tl_evidence *e, const struct tl_view_kernel *kernel, double time_ns,
                       double launches)
{
    const struct tl_traits *traits = &kernel->type.traits;
    enum tl_class class = kernel->type.class;
    bool multiplies = class == TL_CLASS_MATMUL || class == TL_CLASS_ATTENTION;
    e->class_ns[class] += time_ns;
    if (class != TL_CLASS_ATTENTION)
        (multiplies ? e->matmul_ns : e->other_ns)[traits->precision] += time_ns;
    e->no_tensor_cores_ns += traits->no_tensor_cores * time_ns;
    e->conversion_ns += traits->converts_layout * time_ns;
    e->channels_last_ns += (traits->channels_last && !multiplies) * time_ns;
    e->softmax_ns += traits->softmax * time_ns;
    e->launches += launches;
    e->matmuls += (class == TL_CLASS_MATMUL) * launches;
    e->backward_launches += (traits->backward && !traits->chosen_by_size) * launches;
    if (class == TL_CLASS_ATTENTION)
        keep_costliest(&e->attention, kernel);
    if (class == TL_CLASS_MATMUL && traits->alignment > 0) {
        e->unaligned_ns += time_ns;
        keep_costliest(&e->unaligned, kernel);
    }
}

struct tl_evidence tl_evidence_of(const struct tl_profile_view *view, double work, double passes)
{
    struct tl_evidence e = {0};
    for (size_t i = 0; i < view->n_kernels; i++) {
        const struct tl_view_kernel *kernel = view->kernels[i];
        double time_ns = work * kernel->typical_ns;
        double launches = passes * (kernel->launches + kernel->untimed);
        if (kernel->role == TL_ROLE_COMPUTE && kernel->count > 0) {
            add_kernel(&e, kernel, time_ns, launches);
        } else if (kernel->role == TL_ROLE_COPY) {
            e.pageable_ns += strstr(kernel->name, "Pageable") != NULL ? time_ns : 0;
            e.read_backs += strstr(kernel->name, "DtoH") != NULL ? launches : 0;
        }
    }
    return e;
}

enum tl_precision tl_main_precision(const double *times_ns)
{
    double all_ns = 0;
    for (size_t i = 0; i < TL_PRECISIONS; i++)
        all_ns += times_ns[i];
    for (enum tl_precision precision = 0; precision < TL_PRECISIONS; precision++)
        if (times_ns[precision] > all_ns / 2)
            return precision;
    return TL_PRECISION_UNKNOWN;
}
