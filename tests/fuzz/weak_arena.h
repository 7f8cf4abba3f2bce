/* tests/fuzz/weak_arena.h: read before base/arena.c, so that exact_arena.c can stand in for it. */
#pragma weak tl_arena_alloc
#pragma weak tl_arena_free
