/* Tests which OpenID Connect ID tokens are accepted. tests/e2e/test_teams_sign_in.py has a provider
 * that signs with RSA. */
#include <cjose/cjose.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "collector/id_token.h"
#include "tests/unit/unit.h"

#define TEXT(...) tl_arena_printf(&unit_arena, __VA_ARGS__)
#define FOR_US "\"iss\":\"https://id\",\"aud\":\"tlens\","
#define GOOD "{" FOR_US "\"sub\":\"1\",\"exp\":2000}"
#define NOW_NS (1000 * TL_SECOND)

static const struct tl_id_token_rules RULES = {
    .issuer = "https://id", .audience = "tlens", .user_claim = "email", .groups_claim = "groups"};

static cjose_jwk_t *own;
static struct tl_signing_keys keys;
static struct tl_id_token taken;

static const char *json_of(const cjose_jwk_t *key, bool with_secret)
{
    char *json = cjose_jwk_to_json(key, with_secret, NULL);
    const char *copy = TEXT("%s", json);
    free(json);
    return copy;
}

static enum tl_status publish(const char *list)
{
    const char *set = TEXT("{\"keys\":[%s]}", list);
    tl_signing_keys_free(&keys);
    return tl_signing_keys_parse(tl_cursor_of(set, strlen(set)), &keys, &unit_err);
}

static void start(void)
{
    own = cjose_jwk_create_EC_random(CJOSE_JWK_EC_P_256, NULL);
    assert_ok(publish(TEXT("7,{\"kty\":\"EC\"},%s", json_of(own, false))));
}

static void finish(void)
{
    cjose_jwk_release(own);
    tl_signing_keys_free(&keys);
}

static char *sign(const cjose_jwk_t *key, const char *algorithm, const char *extra,
                  const char *claims)
{
    const char *compact = "";
    cjose_header_t *header = cjose_header_new(NULL);
    cjose_header_set(header, "alg", algorithm, NULL);
    cjose_header_set(header, extra, "x", NULL);
    cjose_jws_t *signature =
        cjose_jws_sign(key, header, (const uint8_t *)claims, strlen(claims), NULL);
    assert_true(cjose_jws_export(signature, &compact, NULL));
    char *token = TEXT("%s", compact);
    cjose_jws_release(signature);
    cjose_header_release(header);
    return token;
}

static enum tl_status check(const char *token)
{
    return tl_id_token_check(&keys, &RULES, tl_cursor_of(token, strlen(token)), NOW_NS, &unit_arena,
                             &taken, &unit_err);
}

TEST(a_good_token_gives_its_user_groups_and_expiry)
{
    start();
    assert_ok(check(sign(own, "ES256", "typ", GOOD)));
    assert_string_equal(taken.user, "1");
    assert_int_equal(taken.expires_ns, 2000 * TL_SECOND);
    assert_ok(check(sign(own, "ES256", "kid",
                         "{\"iss\":\"https://"
                         "id\",\"aud\":[\"z\",\"tlens\"],\"email\":\"a@b\",\"exp\":1e300,\"nbf\":"
                         "1059,\"groups\":[\"y\",7,\"x\"]}")));
    assert_string_equal(taken.user, "a@b");
    assert_string_equal(tl_text_join(&unit_arena, taken.groups.items, taken.groups.count, ","),
                        "x,y");
    finish();
}

TEST(a_token_with_a_wrong_or_missing_claim_is_refused)
{
    static const char *const CASES[][2] = {
        {"{\"iss\":\"https://id/\",\"aud\":\"tlens\",\"sub\":\"1\",\"exp\":2000}", "not from"},
        {"{\"iss\":\"https://id\",\"aud\":[\"other\"],\"sub\":\"1\",\"exp\":2000}", "audience"},
        {"{\"iss\":\"https://id\",\"sub\":\"1\",\"exp\":2000}", "audience"},
        {"{" FOR_US "\"sub\":\"1\"}", "no expiry"},
        {"{" FOR_US "\"sub\":\"1\",\"exp\":\"2000\"}", "no expiry"},
        {"{" FOR_US "\"sub\":\"1\",\"exp\":-1}", "no expiry"},
        {"{" FOR_US "\"exp\":2000}", "names nobody"},
        {"{" FOR_US "\"sub\":\"1\",\"exp\":2000,\"nbf\":1061}", "not valid yet"},
        {"{" FOR_US "\"sub\":\"1\",\"exp\":2000,\"sub\":\"2\"}", "not from"},
        {"[]", "not from"}};
    start();
    for (size_t i = 0; i < TL_COUNT(CASES); i++) {
        assert_int_equal(check(sign(own, "ES256", "typ", CASES[i][0])), TL_INVALID);
        assert_holds(unit_err.msg, CASES[i][1]);
    }
    finish();
}

TEST(only_a_published_key_of_a_pair_can_sign)
{
    start();
    cjose_jwk_t *other = cjose_jwk_create_EC_random(CJOSE_JWK_EC_P_256, NULL),
                *secret = cjose_jwk_create_oct_random(256, NULL),
                *weak = cjose_jwk_create_RSA_random(1024, NULL, 0, NULL);
    assert_int_equal(check(sign(other, "ES256", "typ", GOOD)), TL_NOT_FOUND);
    assert_int_equal(check(sign(secret, "HS256", "typ", GOOD)), TL_INVALID);
    assert_int_equal(check(sign(own, "ES256", "crit", GOOD)), TL_INVALID);
    const char *claims = strchr(sign(own, "ES256", "typ", GOOD), '.');
    /* The header is {"alg":"none"}. */
    assert_int_equal(
        check(TEXT("eyJhbGciOiJub25lIn0%.*s", (int)(strrchr(claims, '.') + 1 - claims), claims)),
        TL_INVALID);
    assert_int_equal(publish(TEXT("%s,%s", json_of(secret, true), json_of(weak, false))),
                     TL_INVALID);
    cjose_jwk_release(other);
    cjose_jwk_release(secret);
    cjose_jwk_release(weak);
    finish();
}

TEST(a_token_that_is_cut_or_changed_anywhere_is_refused)
{
    start();
    const char *good = sign(own, "ES256", "typ", GOOD);
    /* The last letter has spare bits, which some changes would only touch. */
    for (size_t at = 0; at + 1 < strlen(good); at++) {
        char *changed = TEXT("%s", good);
        changed[at] = (char)(changed[at] == 'A' ? 'z' : 'A');
        assert_int_not_equal(check(changed), TL_OK);
        assert_int_not_equal(check(TEXT("%.*s", (int)at, good)), TL_OK);
    }
    finish();
}

MAIN(CASE(a_good_token_gives_its_user_groups_and_expiry),
     CASE(a_token_with_a_wrong_or_missing_claim_is_refused),
     CASE(only_a_published_key_of_a_pair_can_sign),
     CASE(a_token_that_is_cut_or_changed_anywhere_is_refused))
