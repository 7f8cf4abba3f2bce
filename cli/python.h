/* cli/python.h: brings tlens's hooks to the user's Python. */
#ifndef TL_CLI_PYTHON_H
#define TL_CLI_PYTHON_H
#include "base/arena.h"
#include "base/err.h"

/* Puts their folder, which has a sitecustomize, first on PYTHONPATH. */
enum tl_status tl_python_export_hooks(struct tl_arena *arena, struct tl_err *err);
#endif
