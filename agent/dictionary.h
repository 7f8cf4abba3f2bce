/* agent/dictionary.h: turns the numbers in a connection's frames into codes and tags.
 *
 * A job describes each kernel and scope once, and its launches then refer to them by number. The
 * dictionary remembers those descriptions, and owns all that it returns. Each function that returns
 * a bool returns false if the frame is malformed.
 * Threading: one caller at a time. */
#ifndef TL_AGENT_DICTIONARY_H
#define TL_AGENT_DICTIONARY_H
#include "agent/framing.h"
#include "model/codes.h"

/* A zeroed struct is an empty dictionary. */
struct tl_dictionary {
    struct tl_codes codes;
    TL_VEC(struct tl_numbered_code) numbered_codes;
    TL_VEC(struct tl_numbered_scope) numbered_scopes;
    TL_VEC(tl_collective *) numbered_collectives;
    bool has_nccl_kernel;
    struct tl_map tag_ids; /* A cache, keyed by a hash of a launch's tag fields. */
};

/* These three add the payload of a CODE, a SCOPE or a COLLECTIVE frame under the next number. */
bool tl_dictionary_take_code(struct tl_dictionary *dictionary, struct tl_cursor payload);
bool tl_dictionary_take_scope(struct tl_dictionary *dictionary, struct tl_cursor payload);
bool tl_dictionary_take_collective(struct tl_dictionary *dictionary, struct tl_cursor payload);
/* Converts a launch as it was sent, filling in the ids of its code and its tag. */
bool tl_dictionary_read(struct tl_dictionary *dictionary, const struct tl_frame_launch *sent,
                        struct tl_launch *launch);
/* The name of the code with this number, or "" if there is none. */
char *tl_dictionary_name(const struct tl_dictionary *dictionary, uint32_t code);
void tl_dictionary_free(struct tl_dictionary *dictionary);

#endif
