/* base/dynamic.h: functions of libraries that are loaded at run time. */
#ifndef TL_BASE_DYNAMIC_H
#define TL_BASE_DYNAMIC_H
#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

/* Looks a function up into the pointer at `function`. False if it or the library is absent. */
static inline bool tl_dynamic_bind(void *library, const char *name, void *function)
{
    void *address = library != NULL ? dlsym(library, name) : NULL;
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

#endif
