"""Claims as providers send them."""

import pytest

from ctxledger.policies.http import Grant, Oidc
from ctxledger.server.serve.claims import guest_for

SETTINGS = {"issuer": "https://id.example", "audience": "https://tools.example/mcp"}


def guest(claims, **settings):
    return guest_for({"sub": "ann"} | claims, Oidc(**SETTINGS | settings))


@pytest.mark.parametrize(
    ("claim", "value", "claims"),
    [
        ("realm_access.roles", "eng", {"realm_access": {"roles": ["user", "eng"]}}),  # Keycloak
        ("resource_access.my.app.roles", "eng", {"resource_access": {"my.app": {"roles": ["eng"]}}}),
        ("scope", "git", {"scope": "openid git"}),
        ("scp", "git", {"scp": "mail git"}),  # Entra
        ("scp", "git", {"scp": ["mail", "git"]}),  # Okta
        ("groups", "Data Team", {"groups": "Data Team"}),
        ("https://example.com/roles", "eng", {"https://example.com/roles": ["eng"]}),  # Auth0
        ("https://example.com/app.roles", "eng", {"https://example.com/app": {"roles": ["eng"]}}),
        ("email_verified", "true", {"email_verified": True}),
    ],
)
def test_a_grant_finds_its_claim(claim, value, claims):
    assert guest(claims, grants=[Grant(claim, value)]) is not None


@pytest.mark.parametrize("groups", ["not admins", ["Admins"], ["admins2"], {"admins": 1}, [["admins"]], None])
def test_a_value_must_match_whole(groups):
    assert guest({"groups": groups}, grants=[Grant("groups", "admins")]) is None


def test_people_have_different_names_even_in_lower_case():
    people = [guest({}), guest({"sub": "Ann"}), guest({"sub": "../\ud800"}), guest({}, issuer="https://other.example")]
    assert len({person.name.lower() for person in people}) == len(people)


def test_a_persons_name_is_as_the_manual_says():
    assert guest({}).name == "oidc.f3b66f5b720039e5eafca517f8f5801d"


def test_an_author_is_one_line():
    assert guest({"name": "Ann\nLee"}).author == "Ann Lee"
