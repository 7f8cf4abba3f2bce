/* tests/unit/unit.h: what all unit tests share: cmocka, macros that declare tests, and for each
 * test an arena, a scratch folder and repeatable random numbers. */
#ifndef TL_TESTS_UNIT_UNIT_H
#define TL_TESTS_UNIT_UNIT_H
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/arena.h"
#include "base/err.h"
#include "base/mem.h"

/* Each test gets these afresh, and the same random numbers every time. */
extern struct tl_arena unit_arena;
extern struct tl_err unit_err;
uint64_t unit_random(uint64_t below);
const char *unit_path(const char *name); /* In a scratch folder. */
const char *unit_file(const char *name, const char *text);

#define TEST(name) static void name(void **state __attribute__((unused)))
#define CASE(name) cmocka_unit_test_setup_teardown(name, unit_setup, unit_teardown)
#define MAIN(...) \
    int main(void) \
    { \
        const struct CMUnitTest tests[] = {__VA_ARGS__}; \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

#define assert_ok(call) assert_string_equal((call) == TL_OK ? "" : unit_err.msg, "")
#define assert_holds(text, part) assert_string_equal(strstr(text, part) ? (part) : (text), part)

int unit_setup(void **state);
int unit_teardown(void **state);
#endif
