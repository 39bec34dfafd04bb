"""A real Kubernetes API server, and the pods that it stores as containers for `Engine`."""

import json
import os
import secrets
import socket
import subprocess
from base64 import b64decode
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import httpx

from feddag.server.certificates import create_authority, issue_certificate
from feddag.server.stack import free_port
from tests.deploy.engine import Container, Mount
from tests.deploy.images import image_name
from tests.deploy.programs import ROOT, program, run, until

NAMESPACE = "feddag"


@contextmanager
def api_server(folder):
    authority, certificate = create_authority(folder), issue_certificate(folder, ["127.0.0.1"])
    key, token, port = certificate.with_suffix(".key"), secrets.token_hex(), free_port()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    commands = {
        "etcd": f"--data-dir={folder}/etcd --listen-client-urls={store} "
        f"--advertise-client-urls={store} --listen-peer-urls={peer}",
        "kube-apiserver": f"--etcd-servers={store} --secure-port={port} --bind-address=127.0.0.1 "
        "--advertise-address=127.0.0.1 --endpoint-reconciler-type=none "
        f"--tls-cert-file={certificate} --tls-private-key-file={key} --authorization-mode=RBAC "
        f"--token-auth-file={folder}/tokens.csv --service-cluster-ip-range=10.96.0.0/24 "
        f"--service-account-key-file={certificate} --service-account-signing-key-file={key} "
        "--service-account-issuer=test",
    }
    with ExitStack() as cleanup:
        for name, arguments in commands.items():
            log = cleanup.enter_context((folder / f"{name}.log").open("w"))
            process = subprocess.Popen([program(name), *arguments.split()], stdout=log, stderr=log)
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
        cluster = Cluster(folder)
        server = f"--server=https://127.0.0.1:{port}", f"--certificate-authority={authority}"
        cluster.kubectl("config", "set-cluster", "test", *server)
        cluster.kubectl("config", "set-credentials", "test", f"--token={token}")
        context = "--cluster=test", "--user=test", f"--namespace={NAMESPACE}"
        cluster.kubectl("config", "set-context", "test", *context)
        cluster.kubectl("config", "use-context", "test")
        until(
            lambda: cluster.kubectl("get", "--raw=/readyz", check=False) == "ok", "kube-apiserver"
        )
        cluster.kubectl("create", "namespace", NAMESPACE)
        level = "pod-security.kubernetes.io/enforce=restricted"
        cluster.kubectl("label", "namespace", NAMESPACE, level)
        cluster.kubectl("create", "serviceaccount", "default")
        yield cluster


class Cluster:
    def __init__(self, folder):
        self._options = {"env": {"HOME": str(folder), "KUBECONFIG": f"{folder}/config"}}

    def kubectl(self, *arguments, **options):
        return run("kubectl", *arguments, **self._options, **options).stdout

    def helm(self, *arguments, values=None):
        given = ("--values", "-") if values else ()
        text = json.dumps(values)
        return run("helm", *arguments, *given, input=text, cwd=ROOT, **self._options).stdout

    def create(self, item, *options):
        self.kubectl("create", "--filename=-", *options, input=json.dumps(item))

    def objects(self, kinds):
        """Objects by name."""
        items = json.loads(self.kubectl("get", kinds, "--output=json"))["items"]
        return {item["metadata"]["name"]: item for item in items}

    def pods(self):
        """The pod that each workload's controller would create."""
        pods = {}
        for name, workload in self.objects("deployments,statefulsets").items():
            pod = pods[name] = {"apiVersion": "v1", "kind": "Pod"} | workload["spec"]["template"]
            pod["metadata"]["name"] = name
            for claim in workload["spec"].get("volumeClaimTemplates", ()):
                volume = claim["metadata"]["name"]
                source = {"claimName": f"{volume}-{name}-0"}
                pod["spec"]["volumes"].append({"name": volume, "persistentVolumeClaim": source})
        return pods


def selects(labels, pod):
    return labels.items() <= pod["metadata"]["labels"].items()


def permitted_calls(policies, pods):
    """Each (caller, callee, port) that the NetworkPolicies allow among these pods."""

    def allows(own, other, port, direction, key):
        applying = [p for p in policies if selects(p["podSelector"]["matchLabels"], own)]
        assert all(direction.title() in policy["policyTypes"] for policy in applying)
        return not applying or any(
            port in [entry["port"] for entry in rule["ports"]]
            and (
                not rule.get(key)
                or any(
                    peer.keys() == {"podSelector"}
                    and selects(peer["podSelector"]["matchLabels"], other)
                    for peer in rule[key]
                )
            )
            for policy in applying
            for rule in policy.get(direction, ())
        )

    return {
        (caller, callee, port)
        for caller, source in pods.items()
        for callee, target in pods.items()
        for entry in target["spec"]["containers"][0].get("ports", ())
        if allows(source, target, port := entry["containerPort"], "egress", "to")
        and allows(target, source, port, "ingress", "from")
    }


class Kubelet:
    """Runs pods. Two share a network only where the policies let one call the other."""

    def __init__(self, engine, images, cluster):
        self.engine, self._images, self.pods = engine, images, cluster.pods()
        self._stored = {kind: cluster.objects(kind) for kind in ("secret", "configmap", "pvc")}
        policies = [policy["spec"] for policy in cluster.objects("networkpolicies").values()]
        self.calls = permitted_calls(policies, self.pods)
        for name in self.pods:
            engine.add_host(name, [call for call in self.calls if name in call[:2]])

    def start(self, name):
        spec = self.pods[name]["spec"]
        for first in spec.get("initContainers", ()):
            done = self.engine.run(self._container(name, first))
            assert done.returncode == 0, done.stderr.decode()
        self.engine.start(name, self._container(name, *spec["containers"]))

    def exec(self, name, *command, check=True):
        container = self._container(name, *self.pods[name]["spec"]["containers"])
        done = self.engine.run(replace(container, command=command))
        assert not (check and done.returncode), done.stderr.decode()
        return done

    def wait(self, name):
        (container,) = self.pods[name]["spec"]["containers"]
        probes = [probe for key, probe in container.items() if key.endswith("Probe")]
        assert "readinessProbe" in container
        for probe in probes:
            self.engine.until(lambda probe=probe: self._passes(name, probe), f"{name}: {probe}")

    def _passes(self, name, probe):
        if "exec" in probe:
            return self.exec(name, *probe["exec"]["command"], check=False).returncode == 0
        address = self.engine.addresses(name)[0]
        try:
            with self.engine.inside(name):
                if request := probe.get("httpGet"):
                    url = f"http://{address}:{request['port']}{request['path']}"
                    return httpx.get(url, trust_env=False).is_success
                socket.create_connection((address, probe["tcpSocket"]["port"])).close()
                return True
        except (OSError, httpx.TransportError):
            return False

    def _container(self, name, container):
        spec = self.pods[name]["spec"]
        image, who = self._images[image_name(container["image"])], spec["securityContext"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        folders = {v["name"]: self._volume(name, v, who["fsGroup"]) for v in spec["volumes"]}
        arguments = () if "command" in container else image.command
        return Container(
            name,
            image,
            (*container.get("command", image.entrypoint), *container.get("args", arguments)),
            f"{who['runAsUser']}:{who['runAsGroup']}",
            environment={entry["name"]: entry["value"] for entry in container.get("env", ())},
            mounts=tuple(
                Mount(folders[mount["name"]], mount["mountPath"], mount.get("readOnly", False))
                for mount in container["volumeMounts"]
            ),
        )

    def _volume(self, pod, volume, group):
        """A reference that does not resolve raises KeyError."""
        folder = self.engine.folder / "volumes" / pod / volume["name"]
        if folder.exists():
            return folder
        folder.mkdir(parents=True)
        os.chown(folder, 0, group)
        folder.chmod(0o2775)
        files = {}
        if source := volume.get("secret"):
            data = self._stored["secret"][source["secretName"]]["data"]
            items = source.get("items") or [{"key": key, "path": key} for key in data]
            files = {item["path"]: b64decode(data[item["key"]]) for item in items}
        elif source := volume.get("configMap"):
            data = self._stored["configmap"][source["name"]]["data"]
            files = {key: text.encode() for key, text in data.items()}
        elif claim := volume.get("persistentVolumeClaim", {}).get("claimName"):
            assert claim in self._stored["pvc"] or claim.endswith(f"-{pod}-0")
        for name, content in files.items():
            (folder / name).write_bytes(content)
            (folder / name).chmod(source["defaultMode"])
        return folder
