/* Files may be on a network, so a line is read once and kept until another needs its room. */
#include "capture/host/source_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "capture/ipc/mix.h"

enum { FILE_BYTES_MAX = 4 << 20, WAYS = 4 };

/* A script may have come through a pipe, which must not be read again. */
static FILE *open_source(const char *file)
{
    struct stat status;
    return stat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= FILE_BYTES_MAX
               ? fopen(file, "re")
               : NULL;
}

static void read_line(const char *file, uint32_t line, char *out, size_t size_bytes)
{
    FILE *source = open_source(file);
    char *text = NULL;
    size_t capacity = 0;
    *out = '\0';
    if (source == NULL)
        return;
    for (uint32_t at = 1; at <= line && getline(&text, &capacity, source) > 0; at++)
        if (at == line) {
            const char *code = text + strspn(text, " \t");
            snprintf(out, size_bytes, "%.*s", (int)strcspn(code, "#\r\n"), code);
        }
    free(text);
    fclose(source);
}

const char *tl_source_text(struct tl_source_texts *texts, const char *file, uint32_t line)
{
    uint64_t key = tl_mix(line, file, strlen(file)) | 1;
    struct tl_source_text *set = &texts->slots[WAYS * tl_mix_slot(key, TL_SOURCE_TEXTS_MAX / WAYS)];
    for (size_t i = 0; i < WAYS; i++)
        if (set[i].key == key)
            return set[i].text;
    memmove(set + 1, set, (WAYS - 1) * sizeof *set);
    set->key = key;
    read_line(file, line, set->text, sizeof set->text);
    return set->text;
}
