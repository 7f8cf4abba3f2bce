/* tlens token */
#include <openssl/rand.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "proto/messages.h"
#include "proto/tokens.h"

enum { SECRET_BYTES = 32 };

struct keeper {
    struct tl_arena *arena;
    const char *dir, *name, *roles;
    struct tl_tokens tokens;
    const struct tl_token *named; /* NULL if there is none of that name. */
};

/* Keeps every line but those of the name, with the operator's comments. */
static enum tl_status rewrite(const struct keeper *k, const char *added, struct tl_err *err)
{
    struct tl_buf text = {0};
    for (size_t i = 0; i < k->tokens.count; i++)
        if (strcmp(k->tokens.items[i].name, k->name) == 0)
            k->tokens.lines.items[k->tokens.items[i].line] = NULL;
    for (size_t i = 0; i < k->tokens.lines.count; i++)
        if (k->tokens.lines.items[i] != NULL)
            tl_buf_printf(&text, "%s\n", k->tokens.lines.items[i]);
    tl_buf_text(&text, added);
    enum tl_status rc = tl_file_publish(k->dir, TL_TOKENS_FILE, text.data, text.size, err);
    tl_buf_free(&text);
    return rc;
}

static enum tl_status add(const struct keeper *k, struct tl_err *err)
{
    uint8_t secret[SECRET_BYTES];
    const char *host = tl_token_host(k->name);
    if (tl_run_name_check(host != NULL ? host : k->name, err) != TL_OK)
        return tl_err_set(
            err, TL_INVALID,
            "a token's name takes letters, digits and ._-, also after " TL_NODE_PREFIX);
    if (host != NULL && tl_roles_parse(k->arena, k->roles) != TL_ROLE_INGEST)
        return tl_err_set(err, TL_INVALID, "a node's token takes --role ingest");
    if (k->named != NULL)
        return tl_err_set(err, TL_INVALID, "%s has a token; revoke that first", k->name);
    if (tl_roles_parse(k->arena, k->roles) == 0 || strpbrk(k->roles, " \t\r\n") != NULL)
        return tl_err_set(err, TL_INVALID, "--role takes ingest, read or admin, or ingest,read");
    if (RAND_bytes(secret, sizeof secret) != 1)
        return tl_err_set(err, TL_IO, "the system gives no random bytes");
    const char *token = tl_arena_printf(
        k->arena, "tlens_%s", tl_token_hash(k->arena, tl_cursor_of(secret, sizeof secret)));
    const char *hash = tl_token_hash(k->arena, tl_cursor_of(token, strlen(token)));
    enum tl_status rc =
        rewrite(k, tl_arena_printf(k->arena, "%s %s %s\n", k->name, k->roles, hash), err);
    if (rc == TL_OK)
        puts(token);
    return rc;
}

static enum tl_status act(struct keeper *k, const char *action, struct tl_err *err)
{
    enum tl_status rc = tl_tokens_read(k->dir, k->arena, &k->tokens, err);
    for (size_t i = 0; rc == TL_OK && i < k->tokens.count; i++) {
        const struct tl_token *token = &k->tokens.items[i];
        if (k->name == NULL)
            printf("%s %s\n", tl_text_defuse(tl_arena_strdup(k->arena, token->name), ""),
                   token->roles_text);
        else if (strcmp(token->name, k->name) == 0)
            k->named = token;
    }
    if (rc != TL_OK || k->name == NULL)
        return rc;
    if (strcmp(action, "add") == 0)
        return add(k, err);
    return k->named != NULL ? rewrite(k, "", err)
                            : tl_err_set(err, TL_INVALID, "%s has no token in %s", k->name, k->dir);
}

int tl_command_token(char **args, struct tl_arena *arena)
{
    struct keeper k = {arena, .roles = "read"};
    struct tl_strings words = {0};
    const struct tl_option table[] = {
        {"tls", "DIR", "the collector's folder of credentials", "TLENS_TLS", .text = &k.dir},
        {"role", "ROLES", "ingest, read or admin, or several with commas (read)", .text = &k.roles},
        {0}};
    const struct tl_options options = {
        "tlens token",
        "--tls DIR add NAME | revoke NAME | list",
        "Keeps the collector's tokens. `add` prints the token, of which only a hash is kept.",
        {table},
        .operands = &words};
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err = {"write `tlens token --tls DIR` and add NAME, revoke NAME or list"};
    if (k.dir == NULL || words.count == 0 || words.count > 2 ||
        !tl_text_among(words.items[0], words.count == 2 ? " add revoke " : " list "))
        return tl_command_fail(&err);
    k.name = words.count == 2 ? words.items[1] : NULL;
    int lock_fd;
    if (tl_lock_wait(tl_arena_printf(arena, "%s/.lock", k.dir), &lock_fd, &err) != TL_OK)
        return tl_command_fail(&err);
    enum tl_status rc = act(&k, words.items[0], &err);
    close(lock_fd);
    return rc == TL_OK ? 0 : tl_command_fail(&err);
}
