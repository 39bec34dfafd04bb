import json
from base64 import b64decode

import pytest
import yaml
from cryptography import x509

from feddag.client import Client
from feddag.hub.folder import PASSWORDS, initialise
from feddag.lab.datasets import generate
from feddag.server.kit import make_kit
from feddag.site.keys import create_key
from feddag.spec.data import DataKeys
from tests.deploy.kubernetes import Kubelet, api_server, selects
from tests.deploy.monitoring import dashboard
from tests.deploy.programs import CONFIG, ROOT, run

MONITORING = [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}]
HUB = {"image": {"repository": "feddag-server"}, "gateway": {"host": "feddag-gateway"}}
EVERYTHING = HUB | {
    "results": {"enabled": True},
    "truth": {"configMap": "truth"},
    "api": {"env": {"FEDDAG_MAX_RUNNING": "1"}},
    "ingress": {"enabled": True, "host": "api.example.org", "tlsSecret": "api-tls"},
    "networkPolicy": {"apiFrom": MONITORING, "postgresFrom": MONITORING},
    "monitoring": {"serviceMonitor": True, "dashboards": True, "labels": {"release": "ours"}},
}
SITE = {
    "image": {"repository": "feddag-client"},
    "hub": {"address": "hub.example.org:443", "caCertificate": "text"},
    "data": {"existingClaim": "patients", "file": "site.csv"},
    "networkPolicy": {"cidrs": ["203.0.113.7/32"]},
}


def render(chart, values):
    text = json.dumps(values)
    done = run("helm", "template", "feddag", ROOT / "helm" / chart, "--values=-", input=text)
    items = filter(None, yaml.safe_load_all(done.stdout))
    return {(item["kind"], item["metadata"]["name"]): item for item in items}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chart", "values", "complaint"),
    [
        ("hub", HUB | {"gateway": {}}, "set gateway.host"),
        ("hub", HUB | {"gatway": {}}, "gatway"),
        ("hub", EVERYTHING | {"networkPolicy": {}}, "networkPolicy"),
        ("hub", HUB | {"externalDatabase": {"url": "postgresql://a:password@b/c"}}, "url"),
        ("site", SITE | {"networkPolicy": {}}, "set networkPolicy.cidrs"),
        ("site", SITE | {"data": {"file": "site.csv"}}, "set one of data.existingClaim"),
    ],
)
def test_bad_values_are_refused_by_name(chart, values, complaint):
    with pytest.raises(AssertionError, match=f"(?s)Error: .*{complaint}"):
        render(chart, values)


@pytest.mark.slow
@pytest.mark.parametrize("chart", ["hub", "site"])
def test_a_chart_passes_lint_without_values(chart):
    run("helm", "lint", "--strict", ROOT / "helm" / chart)


@pytest.mark.slow
def test_only_what_grafana_needs_goes_to_its_namespace():
    monitoring = EVERYTHING["monitoring"] | {"grafanaNamespace": "monitoring"}
    items = render("hub", EVERYTHING | {"monitoring": monitoring})
    moved = {key for key, item in items.items() if item["metadata"]["namespace"] == "monitoring"}
    assert moved == {("ConfigMap", "feddag-dashboards"), ("Secret", "feddag-datasource")}


@pytest.mark.slow
@pytest.mark.parametrize(("proxy", "port"), [("", 443), ("http://proxy.example.org:3128", 3128)])
def test_a_site_reaches_only_dns_and_one_address(proxy, port):
    items = render("site", SITE | {"proxy": proxy})
    policy = items["NetworkPolicy", "feddag-site"]["spec"]
    assert policy["policyTypes"] == ["Ingress", "Egress"] and "ingress" not in policy
    dns, hub = policy["egress"]
    assert dns["to"] and {entry["port"] for entry in dns["ports"]} == {53}
    assert hub == {"to": [{"ipBlock": {"cidr": "203.0.113.7/32"}}], "ports": [{"port": port}]}


@pytest.mark.slow
def test_the_charts_on_a_real_api_server(checkout, engine, tmp_path):
    with api_server(tmp_path) as cluster:
        define_operator_kinds(cluster)
        generated_secrets_outlast_every_change(cluster)
        monitoring_is_that_of_compose(cluster)
        kubelet = install_sites(cluster, engine, checkout, tmp_path)
        pods_are_restricted_and_services_find_them(cluster)
        own_secrets_and_database_resolve(cluster, tmp_path)
    the_pods_run_a_study(kubelet)


def define_operator_kinds(cluster):
    """Without their schemas, which only the Prometheus operator has."""
    for kind in ("ServiceMonitor", "PrometheusRule"):
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True}
        spec = {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        }
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        name = f"{kind.lower()}s.monitoring.coreos.com"
        cluster.create(head | {"metadata": {"name": name}, "spec": spec})


def secret(cluster, name="feddag-secrets"):
    data = cluster.objects("secrets")[name]["data"]
    return {key: b64decode(value) for key, value in data.items()}


def generated_secrets_outlast_every_change(cluster):
    cluster.helm("lint", "--strict", "helm/hub", values=EVERYTHING)
    assert "feddag-gateway:8443" in cluster.helm("install", "feddag", "helm/hub", values=HUB)
    first, pods = secret(cluster), cluster.pods()
    assert set(PASSWORDS) - first.keys() == {"grafana-password"}
    cluster.helm("upgrade", "feddag", "helm/hub", values=EVERYTHING)
    assert secret(cluster) == first
    cluster.helm("rollback", "feddag", "1")
    assert secret(cluster) == first and cluster.pods() == pods

    # The restore of the guide, which also shows that uninstalling keeps the Secret.
    cluster.helm("uninstall", "feddag")
    saved = cluster.kubectl("get", "secret", "feddag-secrets", "-o", "yaml")
    cluster.kubectl("delete", "secret", "feddag-secrets")
    cluster.kubectl("create", "--filename=-", input=saved)
    cluster.helm("install", "feddag", "helm/hub", "--set=api.replicas=0", values=HUB)
    assert secret(cluster) == first

    renewal = "--set=certificates.renewal=2,gateway.extraHosts={203.0.113.7}"
    cluster.helm("upgrade", "feddag", "helm/hub", renewal, "--force-conflicts", values=EVERYTHING)
    renewed = secret(cluster)
    changed = {name for name in first if renewed[name] != first[name]}
    assert changed == {"gateway.pem", "gateway.key", "superlink.pem", "superlink.key"}
    certificate = x509.load_pem_x509_certificate(renewed["gateway.pem"])
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert list(map(str, names.get_values_for_type(x509.IPAddress))) == ["203.0.113.7"]
    for name in ("feddag-gateway", "feddag-superlink"):
        assert cluster.pods()[name] != pods[name], "it would keep the old certificate"


def monitoring_is_that_of_compose(cluster):
    boards = cluster.objects("configmaps")["feddag-dashboards"]["data"]
    assert {name: json.loads(text) for name, text in boards.items()} == {
        f"feddag-{name}.json": dashboard(name) for name in ("run", "operations")
    }
    alerts = yaml.safe_load((CONFIG / "prometheus/alerts.yml").read_text())
    assert cluster.objects("prometheusrules")["feddag-alerts"]["spec"] == alerts
    (source,) = yaml.safe_load(secret(cluster, "feddag-datasource")["feddag.yaml"])["datasources"]
    assert source["url"] == "feddag-postgres.feddag.svc:5432"
    assert source["secureJsonData"]["password"].encode() == secret(cluster)["reader-password"]
    monitor = cluster.objects("servicemonitors")["feddag-api"]["spec"]
    service = cluster.objects("services")["feddag-api"]
    (endpoint,) = monitor["endpoints"]
    credentials = endpoint["authorization"]["credentials"]
    assert credentials["key"] in secret(cluster, credentials["name"])
    assert selects(monitor["selector"]["matchLabels"], service)
    assert endpoint["port"] == service["spec"]["ports"][0]["name"]


def install_sites(cluster, engine, images, folder):
    """North makes its key in the pod; south brings its own."""
    data = generate(DataKeys(num_nodes=4, num_clients=2, num_samples=200))
    edges = "".join(f"X{i},X{j}\n" for i, j in zip(*data.truth.nonzero(), strict=True))
    cluster.kubectl(
        "create", "configmap", "truth", f"--from-literal=edges.csv=cause,effect\n{edges}"
    )
    (authority := folder / "hub.crt").write_bytes(secret(cluster)["ca.crt"])
    kit = make_kit("feddag-gateway:8443", authority)
    create_key(folder / "node.key")
    cluster.kubectl("create", "secret", "generic", "own-key", f"--from-file={folder}/node.key")
    gateway = {"podSelector": {"matchLabels": {"app.kubernetes.io/component": "gateway"}}}
    for name, frame, key in zip(("north", "south"), data.frames(), ("", "own-key"), strict=True):
        table = f"--from-literal=site.csv={frame.to_csv(index=False)}"
        cluster.kubectl("create", "secret", "generic", name, table)
        values = yaml.safe_load(kit["values.yaml"]) | {
            "image": SITE["image"],
            "existingSecret": key,
            "data": {"volume": {"secret": {"secretName": name}}, "file": "site.csv"},
            "policy": kit["policy.toml"].decode(),
            "networkPolicy": {"peers": [gateway]},
        }
        cluster.helm("install", name, "helm/site", values=values)
    cluster.helm("upgrade", name, "helm/site", values=values | {"policy": "paused = true"})
    assert cluster.objects("configmaps")["south-site"]["data"]["policy.toml"] == "paused = true"
    cluster.helm("rollback", name)
    return Kubelet(engine, images, cluster)


def pods_are_restricted_and_services_find_them(cluster):
    pods = cluster.pods()
    everything = {"apiVersion": "v1", "kind": "List", "items": list(pods.values())}
    cluster.create(everything, "--dry-run=server", "--warnings-as-errors")
    for name, service in cluster.objects("services").items():
        assert [pod for pod in pods if selects(service["spec"]["selector"], pods[pod])] == [name]
        (port,), (container,) = service["spec"]["ports"], pods[name]["spec"]["containers"]
        assert port["targetPort"] == container["ports"][0]["containerPort"]
        assert (service["spec"]["type"] == "ClusterIP") == (name != "feddag-gateway")
    del pods["north-site"]["spec"]["securityContext"]["runAsNonRoot"]
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        cluster.create(pods["north-site"], "--dry-run=server")


def own_secrets_and_database_resolve(cluster, folder):
    initialise(folder / "own", ["hub.example.org"], ["other-superlink"])
    cluster.kubectl("create", "secret", "generic", "own", f"--from-file={folder}/own/authority")
    cluster.kubectl("create", "secret", "generic", "database", "--from-literal=password=secret")
    url = "postgresql://feddag@db.example.org:6432/feddag?sslmode=require"
    values = {
        "existingSecret": "own",
        "postgres": {"bundled": False},
        "externalDatabase": {"url": url, "existingSecret": "database"},
        "monitoring": {"dashboards": True},
    }
    cluster.helm("install", "other", "helm/hub", values=HUB | values)
    pods = {name: pod for name, pod in cluster.pods().items() if name.startswith("other-")}
    stored = cluster.objects("secrets")
    assert "other-postgres" not in pods and "other-secrets" not in stored
    for pod in pods.values():
        for source in filter(None, (volume.get("secret") for volume in pod["spec"]["volumes"])):
            wanted = {item["key"] for item in source.get("items", ())}
            assert wanted <= stored[source["secretName"]]["data"].keys()
    egress = cluster.objects("networkpolicies")["other-api"]["spec"]["egress"]
    assert [rule["ports"][0]["port"] for rule in egress] == [53, 9443, 6432]


def the_pods_run_a_study(kubelet):
    assert {(caller, callee) for caller, callee, _ in kubelet.calls} == {
        ("feddag-api", "feddag-postgres"),
        ("feddag-api", "feddag-superlink"),
        ("feddag-executor", "feddag-api"),
        ("feddag-executor", "feddag-superlink"),
        ("feddag-gateway", "feddag-superlink"),
        ("north-site", "feddag-gateway"),
        ("south-site", "feddag-gateway"),
    }
    hub = [f"feddag-{part}" for part in ("postgres", "superlink", "gateway", "executor", "api")]
    for name in (*hub, "north-site", "south-site"):
        kubelet.start(name)
    for name in hub:
        kubelet.wait(name)
    for name in ("north", "south"):
        key = kubelet.exec(f"{name}-site", "feddag", "site", "key").stdout.decode().strip()
        kubelet.exec("feddag-api", "feddag", "hub", "add-site", name, key)
    kubelet.wait("north-site")
    token = kubelet.exec("feddag-api", "cat", "/secrets/admin-token").stdout.decode()
    with kubelet.engine.inside("feddag-api"), Client("http://127.0.0.1:8000", token) as client:
        run = client.submit(form="linear", mechanisms="shared")
        assert client.result(run.id).summary.metrics.skeleton_f1 > 0.5
    results = kubelet.exec("feddag-executor", "ls", f"/results/{run.id}").stdout
    assert b"W_final.npy" in results
