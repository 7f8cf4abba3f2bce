#include "proto/rpc/tls.h"

#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"

enum { FILE_BYTES_MAX = 1 << 20 };

/* Each is NULL if its file is absent. */
struct folder {
    char *ca, *certificate, *key, *token;
};

/* Only gRPC's callback uses it, under a lock of gRPC's. */
struct served {
    const char *dir;
    bool takes_certificates;
    uint64_t hash;
};

static enum tl_status read_file(const char *dir, const char *name, struct tl_arena *arena,
                                char **text, struct tl_err *err)
{
    struct tl_buf file = {0};
    enum tl_status rc =
        tl_file_read(tl_arena_printf(arena, "%s/%s", dir, name), FILE_BYTES_MAX, &file, err);
    char *whole = tl_buf_finish(&file, arena);
    *text = rc == TL_OK ? whole + tl_utf8_mark_bytes(whole) : NULL;
    return rc == TL_NOT_FOUND ? TL_OK : rc;
}

static X509 *parse_certificate(const char *pem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, "");
    BIO_free(text);
    return certificate;
}

/* What is wrong with the folder's own identity, or NULL. */
static const char *fault_of_pair(const struct folder *f)
{
    if (f->certificate == NULL || f->key == NULL)
        return "it needs both " TL_TLS_CERTIFICATE " and " TL_TLS_KEY;
    BIO *text = BIO_new_mem_buf(f->key, -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, "");
    X509 *certificate = parse_certificate(f->certificate);
    const char *fault = certificate == NULL ? TL_TLS_CERTIFICATE " is no certificate in PEM"
                        : key == NULL       ? TL_TLS_KEY " is no key in PEM without a password"
                        : X509_check_private_key(certificate, key) != 1 ? TL_TLS_KEY
                            " is not the key of " TL_TLS_CERTIFICATE
                        : X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0
                            ? TL_TLS_CERTIFICATE " has expired"
                            : NULL;
    X509_free(certificate);
    EVP_PKEY_free(key);
    BIO_free(text);
    return fault;
}

static enum tl_status read_folder(const char *dir, bool needs_pair, struct tl_arena *arena,
                                  struct folder *f, struct tl_err *err)
{
    struct stat info;
    if (stat(dir, &info) != 0)
        return tl_err_errno(err, "read the credentials in %s", dir);
    if (read_file(dir, TL_TLS_CA, arena, &f->ca, err) != TL_OK ||
        read_file(dir, TL_TLS_CERTIFICATE, arena, &f->certificate, err) != TL_OK ||
        read_file(dir, TL_TLS_KEY, arena, &f->key, err) != TL_OK ||
        read_file(dir, "token", arena, &f->token, err) != TL_OK)
        return TL_IO;
    X509 *ca = f->ca != NULL ? parse_certificate(f->ca) : NULL;
    const char *fault = f->ca != NULL && ca == NULL ? TL_TLS_CA " is no certificate in PEM"
                        : needs_pair || f->certificate != NULL || f->key != NULL ? fault_of_pair(f)
                                                                                 : NULL;
    X509_free(ca);
    return fault == NULL
               ? TL_OK
               : tl_err_set(err, TL_INVALID, "%s: %s; `tlens certs` makes a new one", dir, fault);
}

static grpc_channel_credentials *with_token(grpc_channel_credentials *tls, const char *token)
{
    grpc_call_credentials *bearer = grpc_access_token_credentials_create(token, NULL);
    grpc_channel_credentials *both = grpc_composite_channel_credentials_create(tls, bearer, NULL);
    grpc_call_credentials_release(bearer);
    grpc_channel_credentials_release(tls);
    return both;
}

enum tl_status tl_tls_client(grpc_channel_credentials **out, struct tl_err *err)
{
    struct tl_arena arena = {0};
    struct folder f = {0};
    const char *dir = getenv("TLENS_CREDENTIALS"), *given = getenv("TLENS_TOKEN");
    enum tl_status rc =
        dir != NULL && *dir != '\0' ? read_folder(dir, false, &arena, &f, err) : TL_OK;
    char *token = given != NULL && *given != '\0' ? tl_arena_strdup(&arena, given) : f.token;
    grpc_ssl_pem_key_cert_pair pair = {f.key, f.certificate};
    *out = rc == TL_OK ? grpc_ssl_credentials_create(f.ca, f.key != NULL ? &pair : NULL, NULL, NULL)
                       : NULL;
    if (rc == TL_OK && token != NULL)
        *out = with_token(*out, tl_text_trim(token));
    tl_arena_free(&arena);
    return rc;
}

/* gRPC keeps what it has unless it is given something new. */
static grpc_ssl_certificate_config_reload_status reload(void *user,
                                                        grpc_ssl_server_certificate_config **config)
{
    struct served *served = user;
    struct tl_arena arena = {0};
    struct folder f = {0};
    struct tl_err err;
    bool sound = read_folder(served->dir, true, &arena, &f, &err) == TL_OK;
    if (sound && served->takes_certificates && f.ca == NULL)
        sound = tl_err_set(&err, TL_INVALID, TL_TLS_CA " has gone, which needs a restart") == TL_OK;
    uint64_t hash = sound ? tl_hash_text(tl_hash_text(0, f.certificate), f.ca != NULL ? f.ca : "")
                          : tl_hash_text(0, err.msg);
    bool changed = hash != served->hash;
    served->hash = hash;
    if (changed && !sound)
        tl_log("still serving the certificate that was read before: %s", err.msg);
    if (changed && sound) /* gRPC aborts without roots, even where it never uses them. */
        *config = grpc_ssl_server_certificate_config_create(
            f.ca != NULL ? f.ca : f.certificate,
            &(grpc_ssl_pem_key_cert_pair){f.key, f.certificate}, 1);
    tl_arena_free(&arena);
    return changed && sound ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW
                            : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
}

enum tl_status tl_tls_server(const char *dir, struct tl_arena *arena, grpc_server_credentials **out,
                             struct tl_err *err)
{
    struct folder f = {0};
    *out = NULL;
    enum tl_status rc = read_folder(dir, true, arena, &f, err);
    if (rc == TL_OK)
        *out = grpc_ssl_server_credentials_create_with_options(
            grpc_ssl_server_credentials_create_options_using_config_fetcher(
                f.ca != NULL ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY
                             : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
                reload,
                tl_arena_copy(arena, &(struct served){dir, f.ca != NULL}, sizeof(struct served))));
    return rc;
}
