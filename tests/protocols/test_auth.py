import aiohttp
import httpx
import pytest
import requests

import fakelan


@pytest.fixture
def guarded(lan):
    def add(**auth):
        rules = [{"reply": {"text": "in"}}]
        return lan.add({"state": {"tokens": ["t1"]}, "http": {"auth": auth, "rules": rules}})

    return add


@pytest.mark.parametrize("password", ["secret", "pä:ss"])
def test_basic(guarded, password):
    url = guarded(scheme="basic", user="admin", password=password).url
    assert (
        requests.get(url, auth=("admin", password)).text
        == httpx.get(url, auth=("admin", password)).text
        == "in"
    )
    for wrong in (None, ("admin", "no"), ("other", password)):
        response = requests.get(url, auth=wrong)
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, 'Basic realm="fakelan"')
    assert requests.get(url, headers={"Authorization": "Basic ?"}).status_code == 401


@pytest.mark.parametrize("algorithm", ["MD5", "SHA-256"])
async def test_digest_with_a_new_cnonce_each_time(guarded, algorithm):
    url = guarded(scheme="digest", user="admin", password="secret", algorithm=algorithm).url + "/a?b=c,d"
    for password, status in [("secret", 200), ("secret", 200), ("wrong", 401)]:
        assert requests.get(url, auth=requests.auth.HTTPDigestAuth("admin", password)).status_code == status
        assert httpx.post(url, auth=httpx.DigestAuth("admin", password)).status_code == status
        middleware = aiohttp.DigestAuthMiddleware("admin", password)
        async with aiohttp.ClientSession(middlewares=[middleware]) as session, session.get(url) as response:
            assert response.status == status


def test_a_bearer_token_can_be_revoked(guarded):
    device = guarded(scheme="bearer", tokens="{{ state.tokens }}")
    headers = {"Authorization": "Bearer t1"}
    assert requests.get(device.url, headers=headers).text == "in"
    device.state["tokens"].remove("t1")
    assert "invalid_token" in requests.get(device.url, headers=headers).headers["WWW-Authenticate"]


def test_a_key_with_open_requests_and_its_own_refusal(guarded):
    device = guarded(scheme="key", header="X-Key", tokens=["k"], open=["GET /info"], reply={"status": 403})
    device.on("GET /mine").reply(text="a test's rules are guarded too")
    statuses = [requests.get(device.url + path).status_code for path in ("/info", "/", "/mine")]
    assert statuses == [200, 403, 403]
    assert requests.get(device.url, headers={"x-key": "k"}).text == "in"


def test_without_a_password_any_credential_passes(guarded):
    url = guarded(scheme="digest").url
    assert requests.get(url).status_code == 401
    assert requests.get(url, auth=requests.auth.HTTPDigestAuth("any", "thing")).text == "in"


def test_a_password_on_a_token_scheme_is_refused(guarded):
    with pytest.raises(fakelan.FixtureError, match=r"http.auth.password: the scheme bearer takes tokens"):
        guarded(scheme="bearer", password="oops")
