def names(hub, role="researcher", **params):
    page = hub.get("/v1/runs", role=role, params=params).raise_for_status().json()
    return [run["name"] for run in page["items"]]


def test_runs_are_found_by_their_words_in_any_case_and_script(hub):
    first = hub.submit(name="Étude 100% ΣΉΨΗ")
    hub.submit(name="敗血症 a_b", strategy="GS_FedDAG")
    hub.submit("admin", name="axb 1000", analysis="describe")
    assert names(hub, search="σήψη  ÉTUDE") == names(hub, search=first[:12]) == ["Étude 100% ΣΉΨΗ"]
    assert names(hub, search="%") == ["Étude 100% ΣΉΨΗ"]
    for words in ("a_b", "血", "gs_feddag"):
        assert names(hub, search=words) == ["敗血症 a_b"]
    assert names(hub, search="admin") == ["axb 1000"]
    assert names(hub, search="étude admin") == names(hub, search="' OR \\") == []
    for bad in ("\0", "x" * 201):
        assert hub.get("/v1/runs", params={"search": bad}).status_code == 422


def test_filters_combine_and_page(hub):
    for name in ("one", "two", "three"):
        last = hub.submit(name=name)
        hub.submit("admin", name=f"table {name}", analysis="describe")
    hub.post(f"/v1/runs/{last}/cancel")
    assert names(hub, mine=True) == names(hub, analysis="discover") == ["three", "two", "one"]
    assert names(hub, mine=True, status="queued", search="t w") == ["two"]
    assert names(hub, "admin", mine=True, analysis="discover") == []
    cursor = hub.get("/v1/runs", params={"search": "table", "limit": 2}).json()["next"]
    assert names(hub, search="table", cursor=cursor) == ["table one"]
    about = hub.get("/v1/audit", params={"about": "site"}).json()["items"]
    assert [entry["subject"] for entry in about] == ["south", "north"]
