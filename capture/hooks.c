/* The entry points that the Python hooks call through ctypes. The hooks can be installed apart from
 * this library, so a change to a name or signature here or in builtins.c needs a new HOOKS_VERSION,
 * and the same change in agent/python/tlens/_capture.py.
 * Threading: any thread. */
#include "capture/controller.h"
#include "capture/host/python_counters.h"
#include "capture/host/sampler.h"
#include "capture/host/usage.h"
#include "capture/main_thread.h"
#include "capture/operators/python_stack.h"
#include "capture/operators/table.h"
#include "capture/operators/torch_ranges.h"
#include "capture/process.h"
#include "capture/scopes.h"
#include "capture/torch_steps.h"
#include "capture/variants.h"

enum { HOOKS_VERSION = 3 };

#define EXPORTED(declaration) \
    TL_EXPORT declaration; \
    declaration

/* Returns whether the hooks are of our version. If so, we stay subscribed to CUPTI, and the hooks
 * must call tlens_hand_over before the job starts a profiler of its own. */
EXPORTED(int tlens_attach(int version))
{
    if (version == HOOKS_VERSION)
        tl_controller_follow_calls();
    return version == HOOKS_VERSION;
}

/* For `tlens doctor`: returns the path of the CUPTI that this process would use, or NULL and
 * `why`. */
EXPORTED(const char *tlens_find_cupti(char *why, size_t why_bytes))
{
    return tl_process_backend()->find_library(why, why_bytes);
}

/* For `tlens doctor`, after tlens_find_cupti. As in cupti_releases.h, or 0 if it is not known. */
EXPORTED(unsigned tlens_cupti_version(void))
{
    return tl_process_backend()->library_version();
}

/* PyTorch has started CUDA. This matters only if the driver did not load us, so that the run says
 * why nothing was timed. */
EXPORTED(void tlens_cuda_started(void))
{
    tl_process_start_timing(false);
}

/* Returns the path of the CUPTI that was in use, or NULL. */
EXPORTED(const char *tlens_hand_over(bool to_proton))
{
    tl_sampler_suspend_probe(true); /* Its calls would show in the job's profile. */
    tl_controller_hand_over(to_proton ? "the job ran Proton" : "the job ran torch.profiler");
    return tl_process_backend()->library_path();
}

EXPORTED(void tlens_hand_over_to_jax(void))
{
    tl_controller_hand_over("the job ran JAX's profiler");
}

EXPORTED(void tlens_take_back(bool reset))
{
    tl_controller_take_back(reset);
    tl_sampler_suspend_probe(false);
}

/* A CUDA graph capture begins or ends. */
EXPORTED(void tlens_hold(bool begins))
{
    tl_sampler_suspend_probe(begins);
    tl_controller_graph_capture(begins);
}

EXPORTED(void tlens_allow_host_samples(const struct tl_python_layout *layout))
{
    tl_sampler_allow(layout);
}

EXPORTED(void tlens_use_probe(void))
{
    tl_sampler_use_probe();
}

EXPORTED(void tlens_suspend_probe(void))
{
    tl_sampler_suspend_probe(true);
}

EXPORTED(void tlens_repeat_on_main(tl_py_object *task))
{
    tl_main_thread_set_task(task);
}

EXPORTED(void tlens_note_allocator(uint64_t retries, uint64_t peak_bytes))
{
    tl_allocator_note(retries, peak_bytes);
}

EXPORTED(void tlens_set_workers(const pid_t *workers, size_t count))
{
    tl_usage_set_workers(workers, count);
}

EXPORTED(bool tlens_offer(enum tl_safe_point mark))
{
    return tl_controller_offer(mark);
}

EXPORTED(void tlens_init_torch_steps(tl_py_object *offer, tl_py_object *has_torch_function))
{
    tl_torch_steps_init(offer, has_torch_function);
}

EXPORTED(bool tlens_follow_torch_method(tl_py_object *type, const char *name))
{
    return tl_torch_steps_follow(type, name);
}

EXPORTED(int tlens_rest_wanted_ms(void))
{
    return tl_controller_rest_wanted_ms();
}

EXPORTED(bool tlens_may_call_main(void))
{
    return tl_main_thread_may_call();
}

EXPORTED(void tlens_cancel_main_call(void))
{
    tl_main_thread_cancel_call();
}

EXPORTED(int tlens_on_main(void *offers_rest))
{
    return tl_main_thread_run(offers_rest);
}

/* The hooks will trace operators. main_thread.h says when `poll` is called. */
EXPORTED(void tlens_allow_operators(tl_py_object *poll))
{
    tl_main_thread_set_poll(poll);
    tl_controller_allow_operators();
}

EXPORTED(void tlens_collect_call_sites(tl_py_object *new_sites, tl_py_object *module_call))
{
    tl_python_stack_init(new_sites, module_call);
}

EXPORTED(void tlens_describe_call_site(uint32_t number, const char *text))
{
    tl_call_site_describe(number, text);
}

EXPORTED(bool tlens_operators_are_requested(void))
{
    return tl_controller_operators_are_requested();
}

EXPORTED(bool tlens_begin_operators(enum tl_safe_point point, bool slows))
{
    return tl_controller_begin_operators(point, slows);
}

EXPORTED(bool tlens_should_end_operators(enum tl_safe_point point))
{
    return tl_controller_should_end_operators(point);
}

EXPORTED(void tlens_end_operators(void))
{
    tl_controller_end_operators();
}

EXPORTED(void tlens_follow_torch_ranges(bool on))
{
    tl_torch_ranges_follow(on);
}

EXPORTED(bool tlens_in_operator(void))
{
    return tl_torch_ranges_are_open();
}

/* CUDA graphs may take half of the table, so that there is room left for traces. */
EXPORTED(bool tlens_has_room_for_graph(void))
{
    return tl_operator_table_used() < 0.5;
}

EXPORTED(bool tlens_fault(struct tl_fault *fault, bool job_saw_error))
{
    return tl_controller_fault(fault, job_saw_error);
}

EXPORTED(void tlens_fact(const char *name, const char *value))
{
    struct tl_queue *queue = tl_process_queue();
    if (queue != NULL)
        tl_queue_add_fact(queue, name, value);
}

EXPORTED(void tlens_report(const void *report, size_t size_bytes, int wait_ms))
{
    struct tl_queue *queue = tl_process_queue();
    if (queue != NULL)
        tl_queue_add_report(queue, report, size_bytes, wait_ms);
}

EXPORTED(void tlens_bind(const void *function, const char *name, uint64_t triton_hash,
                         const char *widths))
{
    tl_variants_bind(function, name, triton_hash, widths);
    tl_controller_note_build();
}

EXPORTED(bool tlens_take_fresh(struct tl_variant *variant))
{
    return tl_variants_take_fresh(variant);
}

EXPORTED(unsigned tlens_count_variants(void))
{
    return tl_variants_count();
}

EXPORTED(void tlens_add_trial(int depth))
{
    tl_scopes_add_trial(depth);
}
