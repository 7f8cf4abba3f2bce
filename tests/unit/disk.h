/* tests/unit/disk.h: a disk that fails and loses power. The linker sends our calls for files here,
 * and they go on to real files, so the code under test is the code that ships. */
#ifndef TL_TESTS_UNIT_DISK_H
#define TL_TESTS_UNIT_DISK_H
#include <stdbool.h>

enum disk_loss {
    DISK_LOSES_NOTHING, /* Only the process was killed. */
    DISK_TEARS_DATA,    /* Names are kept, and what files were not synced with is cut in half. */
    DISK_LOSES_ALL,     /* That was not synced: data, and changes to folders. */
    DISK_LOSSES,
};

/* Fails the nth call from now and, if `lasting`, all after it, as a power cut does. */
void disk_fail_at(unsigned nth, bool lasting);
/* Ends the faults, and undoes what was not synced. Returns whether any call had failed. */
bool disk_restart(enum disk_loss loss);

#endif
