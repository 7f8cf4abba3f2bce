/* fuzz --target=NAME --scratch=FOLDER [--batches=FOLDER] [LIBFUZZER'S ARGUMENTS]
 *
 * libFuzzer leaves options with two dashes alone. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(const int *count, char ***args);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

/* An import tells formats by content, so two targets differ in their seeds alone. */
static const struct {
    const char *name;
    fuzz_target_fn *run;
} TARGETS[] = {
    {"batch", fuzz_batch}, {"cache", fuzz_cache}, {"codecs", fuzz_codecs}, {"frames", fuzz_frames},
    {"http", fuzz_http},   {"ir", fuzz_ir},       {"json", fuzz_json},     {"log", fuzz_import},
    {"saved", fuzz_saved}, {"text", fuzz_text},   {"trace", fuzz_import},  {"tvz", fuzz_tvz},
};

static fuzz_target_fn *target;

static const char *option(char **args, const char *name)
{
    for (; *args != NULL; args++)
        if (tl_text_starts(*args, name))
            return *args + strlen(name);
    return NULL;
}

int LLVMFuzzerInitialize(const int *count, char ***args)
{
    (void)count;
    const char *name = option(*args, "--target=");
    fuzz_scratch = option(*args, "--scratch=");
    fuzz_batches = option(*args, "--batches=");
    for (size_t i = 0; name != NULL && i < TL_COUNT(TARGETS); i++)
        target = strcmp(name, TARGETS[i].name) == 0 ? TARGETS[i].run : target;
    if (target == NULL || fuzz_scratch == NULL) {
        fputs("fuzz: give a known --target=NAME and an empty --scratch=FOLDER\n", stderr);
        exit(2);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    target(tl_cursor_of(data, size_bytes));
    tl_arena_free(&fuzz_arena);
    return 0;
}
