"""Runs the dashboards' queries as Grafana would, with the data sources that it is given."""

import json
import re

import httpx
import psycopg
import pytest
import yaml

from tests.deploy.programs import CONFIG

GRAFANA = CONFIG / "grafana"
ADMIN_PASSWORD = "GF_SECURITY_ADMIN_PASSWORD__FILE"


def dashboard(name):
    return json.loads((GRAFANA / f"dashboards/{name}.json").read_text())


def query(connection, panel, run_id):
    (target,) = panel["targets"]
    return connection.execute(target["rawSql"].replace("${run:sqlstring}", f"'{run_id}'"))


def check_dashboards(project, run_id):
    sources = yaml.safe_load((GRAFANA / "provisioning/datasources/feddag.yaml").read_text())
    postgres, prometheus = sources["datasources"]
    path = re.fullmatch(r"\$__file\{(.*)\}", postgres["secureJsonData"]["password"])[1]
    password = project.exec("grafana", "cat", path).stdout.decode()
    project.exec("grafana", "cat", project.services["grafana"]["environment"][ADMIN_PASSWORD])
    for name in ("GF_PATHS_PROVISIONING", "GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"):
        project.exec("grafana", "grep", "-r", ".", project.services["grafana"]["environment"][name])
    with project.engine.inside("grafana"):
        _check_run_dashboard(project.engine, postgres, password, run_id)
        _check_operations_dashboard(project.engine, prometheus)


def _resolved(engine, text):
    names = engine.neighbours("grafana")
    return re.sub(r"([a-z]+)(?=:\d)", lambda found: names[found[1]], text)


def _check_run_dashboard(engine, source, password, run_id):
    url = f"postgresql://{_resolved(engine, source['url'])}/{source['jsonData']['database']}"
    board, named = dashboard("run"), {"type": source["type"], "uid": source["uid"]}
    with psycopg.connect(url, user=source["user"], password=password, autocommit=True) as reader:
        (variable,) = board["templating"]["list"]
        assert variable["datasource"] == named
        assert run_id in dict(reader.execute(variable["query"]).fetchall())
        for panel in board["panels"]:
            assert panel["datasource"] == named
            assert query(reader, panel, run_id).fetchone()[1] is not None, panel["title"]
        for statement in (
            *(f"SELECT * FROM {name}" for name in ("tokens", "journal", "claims", "files")),
            "DELETE FROM runs",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(statement)


def _check_operations_dashboard(engine, source):
    url = f"{_resolved(engine, source['url'])}/api/v1"
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as prometheus:

        def wait_for_rows(query):
            def rows():
                answer = prometheus.get("/query", params={"query": query}).raise_for_status()
                return [row for row in answer.json()["data"]["result"] if row["value"][1] != "NaN"]

            engine.until(rows, query, 40)

        for panel in dashboard("operations")["panels"]:
            (target,) = panel["targets"]
            wait_for_rows(target["expr"].replace("$__rate_interval", "5m"))
        # promtool feeds the alerts invented series, so it cannot tell a misspelt metric.
        (group,) = prometheus.get("/rules").json()["data"]["groups"]
        queries = " ".join(rule["query"] for rule in group["rules"])
        selectors = set(re.findall(r"feddag_\w+(?:\{.*?\})?", queries))
        assert selectors
        for selector in selectors:
            wait_for_rows(selector)
