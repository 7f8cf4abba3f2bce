/* capture/torch_steps.h: hooks PyTorch methods to find a job's steps and their work: it detects
 * waits for the GPU, and counts the tokens in embedding lookups. It changes the C functions behind
 * a few methods, and leaves every Python object as it was. So torch.compile and tensor subclasses,
 * which know these methods by their identity, see no change. Threading: the caller holds Python's
 * interpreter lock. */
#ifndef TL_CAPTURE_TORCH_STEPS_H
#define TL_CAPTURE_TORCH_STEPS_H
#include "capture/python.h"

/* Keeps a reference to both. `offer` is called with a safe point, and `has_torch_function` is
 * PyTorch's test for whether a subclass or a mode would see a tensor being used. */
void tl_torch_steps_init(tl_py_object *offer, tl_py_object *has_torch_function);
/* Follows a method of a type that is written in C. False if `name` is not one that is known
 * here, or is not as expected. A method is followed once only. */
bool tl_torch_steps_follow(tl_py_object *type, const char *name);
/* Call it with the result of a wait for the GPU, which may be NULL, and return what it returns. If
 * the wait ends a step, it may offer a safe point. */
tl_py_object *tl_torch_steps_after_wait(tl_py_object *result);

#endif
