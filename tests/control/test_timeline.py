import requests


def targets(api, **query):
    return [entry["request"]["target"] for entry in api.get("/timeline", params=query).json()["entries"]]


def test_words_are_found_in_any_part_of_an_entry(served, api):
    requests.post(f"{served.url}/echo?1", data=f"{'x' * 50_000} Küche".encode())
    requests.get(f"{served.url}/status?2", headers={"X-Key": "needle"})
    requests.get(f"{served.url}/statu?3")
    assert targets(api, text="KÜCHE post") == ["/echo?1"]
    assert targets(api, text="needle") == ["/status?2"]
    assert targets(api, problems=True) == ["/statu?3"]
    assert targets(api, text="needle post") == targets(api, device="other") == []


def test_a_cursor_divides_the_old_from_the_new(served, api):
    requests.get(f"{served.url}/statu?old")
    cursor = api.get("/timeline?text=nothing").json()["cursor"]
    for number in range(3):
        requests.get(f"{served.url}/status?{number}")
    assert targets(api, until=cursor) == ["/statu?old"]
    assert targets(api, after=cursor, limit=2) == ["/status?1", "/status?2"]
    assert api.get("/timeline", params={"after": cursor, "limit": 0}).json()["total"] == 3


def test_a_problem_outlasts_its_journal_and_its_device(served, api):
    requests.get(f"{served.url}/statu")
    api.delete("/devices/plug/journal")
    api.delete("/devices/plug")
    assert (targets(api), api.get("/timeline").json()["problems"]) == (["/statu"], {"plug": 1})


def test_a_cleared_problem_is_still_counted(served, api):
    requests.get(f"{served.url}/statu?old")
    version = api.get("/timeline").json()["version"]
    api.delete("/timeline")
    requests.get(f"{served.url}/statu?new")
    timeline = api.get("/timeline").json()
    assert (timeline["problems"], timeline["cleared_problems"]) == ({"plug": 1}, 1)
    assert timeline["version"] != version
    assert (targets(api), targets(api, cleared=True)) == (["/statu?new"], ["/statu?old", "/statu?new"])
    assert len(api.get("/problems").json()["entries"]) == 2
