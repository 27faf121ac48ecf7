import asyncio
import hmac
import json

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

CLIENT = ("fakelan", "fakelan")


@pytest.fixture
def cloud(lan):
    return lan.add("cloud", state={"limit": {"requests": 6}})


@pytest.fixture
async def api(cloud):
    async with httpx.AsyncClient(base_url=cloud.url) as client:
        yield client


async def grant(api, grant_type="client_credentials", **form):
    """Asks for a token, and uses it from then on."""
    answer = (await api.post("/oauth/token", data={"grant_type": grant_type, **form}, auth=CLIENT)).json()
    if "access_token" in answer:
        api.headers["Authorization"] = f"Bearer {answer['access_token']}"
    return answer


async def test_a_token_expires_on_the_clock_and_refreshes_once(clock, api):
    assert (await api.get("/v1/devices")).status_code == 401
    query = {"response_type": "code", "client_id": "fakelan", "redirect_uri": "app:/"}
    code = httpx.URL((await api.get("/oauth/authorize", params=query)).headers["Location"]).params["code"]
    first = await grant(api, "authorization_code", code=code, redirect_uri="app:/")
    await clock.advance(first["expires_in"] - 1)
    assert (await api.get("/v1/devices")).status_code == 200
    await clock.advance(1)
    assert 'error="invalid_token"' in (await api.get("/v1/devices")).headers["WWW-Authenticate"]
    second = await grant(api, "refresh_token", refresh_token=first["refresh_token"])
    assert (await api.get("/v1/devices")).status_code == 200
    assert await grant(api, "refresh_token", refresh_token=first["refresh_token"]) == {
        "error": "invalid_grant"
    }
    await api.post("/oauth/revoke", data={"token": second["access_token"]}, auth=CLIENT)
    assert (await api.get("/v1/devices")).status_code == 401


async def test_a_code_works_once_and_for_its_redirect(api):
    back = "http://127.0.0.1:1/back?a=1"
    query = {"response_type": "code", "client_id": "fakelan", "redirect_uri": back, "state": "x&y z"}
    answer = httpx.URL((await api.get("/oauth/authorize", params=query)).headers["Location"]).params
    assert (answer["a"], answer["state"]) == ("1", "x&y z")
    for code, uri, works in [
        ("guess", back, False),
        (answer["code"], "other", False),
        (answer["code"], back, True),
    ]:
        assert (
            "access_token" in await grant(api, "authorization_code", code=code, redirect_uri=uri)
        ) == works
    again = await grant(api, "authorization_code", code=answer["code"], redirect_uri=back)
    assert again == {"error": "invalid_grant"}


async def test_token_refusals(api):
    form = {"grant_type": "client_credentials", "client_id": "fakelan"}
    assert (await api.post("/oauth/token", data={**form, "client_secret": "fakelan"})).status_code == 200
    for bad in (form, {**form, "client_secret": "wrong"}):
        assert (await api.post("/oauth/token", data=bad)).json() == {"error": "invalid_client"}
    assert await grant(api, "password") == {"error": "unsupported_grant_type"}
    for grant_type in ("", "refresh_token", "authorization_code", ["client_credentials"] * 2):
        assert await grant(api, grant_type) == {"error": "invalid_request"}
    assert (await api.post("/oauth/token", auth=CLIENT)).json() == {"error": "invalid_request"}
    assert await grant(api, client_secret="fakelan") == {"error": "invalid_request"}


async def test_client_credentials_get_no_refresh_token(cloud, api):
    assert (await grant(api)).keys() == {"token_type", "access_token", "expires_in"}
    assert cloud.state["refresh_tokens"] == {}


@pytest.mark.parametrize(("sent", "status"), [("a+b%2Bc%3A%25", 200), ("a b+c:%", 200), ("a+b+c:%", 401)])
async def test_a_basic_secret_may_be_form_encoded(cloud, api, sent, status):
    cloud.state["client"]["secret"] = "a b+c:%"
    response = await api.post(
        "/oauth/token", data={"grant_type": "client_credentials"}, auth=("fakelan", sent)
    )
    assert response.status_code == status


async def test_pages(api):
    await grant(api)
    pages, url = [], "/v1/devices"
    while url:
        page = (await api.get(url)).json()
        pages.append([item["id"] for item in page["items"]])
        url = page["next"]
    assert pages == [["d1", "d2"], ["d3", "d4"], ["d5"]]
    assert (await api.get("/v1/devices?page=9")).json()["items"] == []
    assert (await api.get("/v1/devices?page=x")).status_code == 400
    assert (await api.get("/v1/devices/d9")).status_code == 404


async def test_waiting_for_retry_after_ends_the_rate_limit(clock, api):
    await grant(api)
    assert [(await api.get("/v1/devices/d1")).status_code for _ in range(7)] == [200] * 6 + [429]
    await clock.advance(20.5)
    assert (await api.get("/v1/devices")).headers["Retry-After"] == "40"
    await clock.advance(40)
    assert (await api.get("/v1/devices")).status_code == 200


async def test_webhooks_are_signed_with_their_own_secret(cloud, api):
    calls = asyncio.Queue()

    async def receive(request):
        calls.put_nowait((request.path, request.headers["X-Signature"], await request.read()))
        return web.Response()

    await grant(api)
    async with RawTestServer(receive) as server, asyncio.timeout(20):
        hooks = {
            path: (await api.post("/v1/webhooks", json={"url": str(server.make_url(path))})).json()
            for path in ("/a", "/b")
        }
        assert (await api.patch("/v1/devices/d2", json={"on": True})).json()["on"] is True
        for _ in hooks:
            path, signature, body = await calls.get()
            assert signature == "sha256=" + hmac.digest(hooks[path]["secret"].encode(), body, "sha256").hex()
            assert json.loads(body)["device"] == {"id": "d2", "name": "Garage", "on": True}
        assert (await api.delete(f"/v1/webhooks/{hooks['/a']['id']}")).status_code == 204
        assert (await api.get("/v1/webhooks")).json()["items"] == [
            {"id": "hook-2", "url": hooks["/b"]["url"]}
        ]
        del cloud.state["devices"][0]
        path, _, body = await calls.get()
        assert (path, json.loads(body)["event"]) == ("/b", "device.removed")
        assert await cloud.wait_for_subscriber() == 1
