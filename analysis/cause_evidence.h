/* analysis/cause_evidence.h: sums up one side of a diff into the totals that cause_rules.c looks
 * at, such as the time in unaligned matmuls.
 *
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_CAUSE_EVIDENCE_H
#define TL_ANALYSIS_CAUSE_EVIDENCE_H
#include "analysis/profile_view.h"

struct tl_evidence {
    double class_ns[TL_CLASSES];
    double matmul_ns[TL_PRECISIONS], other_ns[TL_PRECISIONS]; /* Attention is in neither. */
    double no_tensor_cores_ns, unaligned_ns, softmax_ns;
    double conversion_ns;    /* In kernels that convert between NCHW and NHWC. */
    double channels_last_ns; /* In NHWC kernels other than convolutions. */
    double pageable_ns;      /* In copies from or to pageable memory. */
    double launches, matmuls, backward_launches;
    double read_backs;                                  /* Copies from the GPU to the host. */
    const struct tl_view_kernel *attention, *unaligned; /* The costliest of each kind, or NULL. */
};

/* Times are multiplied by `work` and counts by `passes`, to scale a base to the run's work. */
struct tl_evidence tl_evidence_of(const struct tl_profile_view *view, double work, double passes);
/* The precision that has over half of `times_ns`, or TL_PRECISION_UNKNOWN. */
enum tl_precision tl_main_precision(const double *times_ns);

#endif
