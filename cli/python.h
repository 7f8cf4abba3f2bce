/* cli/python.h: brings tlens's hooks to the user's Python. */
#ifndef TL_CLI_PYTHON_H
#define TL_CLI_PYTHON_H
#include "base/arena.h"
#include "base/err.h"
#include <stdbool.h>

/* Puts their folder, which has a sitecustomize, first on PYTHONPATH. */
enum tl_status tl_python_export_hooks(struct tl_arena *arena, struct tl_err *err);
/* Runs a module of the hooks to its end. With `python` NULL, in python or else python3. */
enum tl_status tl_python_run(struct tl_arena *arena, const char *python, const char *module,
                             const struct tl_strings *args, bool *failed, struct tl_err *err);
#endif
