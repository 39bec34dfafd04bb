"""Images for `Engine`: really built, or stood in for by this machine's programs."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from tests.deploy.checkouts import awkward_checkout
from tests.deploy.programs import CONFIG, ROOT, TOOLS, program, run
from tests.postgres import find_programs, require

OURS = {"feddag-server": "Dockerfile.server", "feddag-client": "Dockerfile.client"}
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/usr/sbin:/bin"


@dataclass(frozen=True)
class Image:
    files: dict[str, Path]
    """What the container sees, read-only, and where that lies on this machine."""
    user: str = "0:0"
    environment: dict[str, str] = field(default_factory=dict)
    entrypoint: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    health: tuple[str, ...] = ()
    owned: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The owner and mode of the folders that a new volume takes them from."""


def image_name(reference):
    return reference.rpartition("/")[2].partition(":")[0]


def _system():
    names = ("usr", "bin", "sbin", "lib", "lib64", "etc/passwd", "etc/group", "etc/alternatives")
    more = ("etc/ld.so.cache", "etc/nsswitch.conf", "etc/ssl/certs", "etc/ssl/openssl.cnf")
    return {f"/{name}": Path("/", name) for name in names + more if Path("/", name).exists()}


def system_image():
    return Image(_system(), environment={"PATH": SYSTEM_PATH})


def foreign_images():
    """Debian's and conda-forge's programs, in place of the public images."""
    here, busybox = Path(__file__).parent, Path(program("busybox"))
    files = _system() | {"/opt/bin/wget": busybox}
    path = f"/opt/bin:{require(find_programs(), 'PostgreSQL')}:{SYSTEM_PATH}"
    nginx = Path(program("nginx")).parent
    return {
        "postgres": Image(
            files | {"/opt/start": here / "postgres-stand-in.sh", "/etc/passwd": here / "passwd"},
            environment={"PATH": path, "PGDATA": "/var/lib/postgresql/data"},
            entrypoint=("sh", "/opt/start"),
            command=("postgres",),
            owned={
                "/var/lib/postgresql/data": (999, 0o700),
                "/docker-entrypoint-initdb.d": (0, 0o755),
            },
        ),
        "nginx-unprivileged": Image(
            files | {str(TOOLS): TOOLS}, environment={"PATH": f"{nginx}:{path}"}
        ),
        "prometheus": Image(
            files,
            environment={"PATH": path},
            entrypoint=(program("prometheus"),),
            owned={"/prometheus": (65534, 0o755)},
        ),
        # There is no Grafana. Its queries are run with its user, files and networks.
        "grafana": system_image(),
    }


def last_stage(dockerfile):
    """The instructions of a Dockerfile's last stage; of several of one kind, the last."""
    text = re.sub(r"\\\n", "", (ROOT / dockerfile).read_text()).rpartition("\nFROM ")[2]
    return dict(re.findall(r"^([A-Z]+) (.*)$", text, re.MULTILINE))


def checkout_images(kernels, folder):
    """This checkout and its environment, with the settings that the Dockerfiles give."""
    shutil.copytree(CONFIG, config := folder / "config")
    python = {sys.prefix, sys.base_prefix, str(Path(sys.prefix).resolve())}
    files = (
        _system()
        | {path: Path(path) for path in python if not path.startswith("/usr")}
        | {str(ROOT / name): ROOT / name for name in ("services", "migrations")}
        | {"/opt/entrypoint": ROOT / "deploy/images/entrypoint", "/opt/kernels": kernels}
        | {"/opt/configure": ROOT / "deploy/images/configure", "/opt/config": config}
    )
    ours = {"PATH": f"{sys.prefix}/bin:{SYSTEM_PATH}", "PYTHONPATH": str(ROOT / "services")}
    warm = [ROOT / "deploy/images/entrypoint", sys.executable, ROOT / "deploy/images/warm.py"]
    subprocess.run(["sh", *warm], env=ours | {"NUMBA_CACHE_DIR": str(kernels)}, check=True)
    run("chmod", "-R", "a+rX", kernels, config)
    images = {}
    for name, dockerfile in OURS.items():
        stage = last_stage(dockerfile)
        mode, *folders = stage["RUN"].partition(" -m ")[2].split()
        images[name] = Image(
            files,
            stage["USER"],
            dict(pair.split("=") for pair in shlex.split(stage["ENV"])) | ours,
            tuple(json.loads(stage["ENTRYPOINT"])),
            tuple(json.loads(stage["CMD"])),
            tuple(json.loads(stage["HEALTHCHECK"].partition("CMD")[2])),
            {str(Path("/hub", folder)): (10001, int(mode, 8)) for folder in folders},
        )
    return images


def built_images(folder):
    """Build both Dockerfiles on a Debian base, with buildah's storage in `folder`."""
    sources = awkward_checkout(folder / "sources")

    def buildah(*arguments):
        storage = ("--root", folder / "storage", "--runroot", folder / "run")
        return run("buildah", *storage, *arguments, cwd=sources).stdout.strip()

    base = Path(os.environ.get("FEDDAG_TEST_BASE") or folder / "base")
    if not base.exists():
        include = "--include=python3,python3-venv,ca-certificates"
        run("debootstrap", "--variant=minbase", include, "bookworm", base)
    scratch = buildah("from", "scratch")
    buildah("add", "-q", scratch, base, "/")
    buildah("config", "--env", f"PATH={SYSTEM_PATH}", scratch)
    buildah("commit", "-q", "--rm", scratch, "base")

    options = ["--isolation=chroot", "--pull-never", "--format=docker", "--build-arg=BASE=base"]
    for name in ("PIP_CERT", "PIP_FIND_LINKS"):
        if (path := os.environ.get(name)) and Path(path).exists():
            options += [f"--build-arg={name}=/mnt/{name}", f"--volume={path}:/mnt/{name}:ro"]
    if "PIP_FIND_LINKS" in os.environ:
        options.append("--build-arg=TORCH_INDEX=")
    images = {}
    for name, dockerfile in OURS.items():
        buildah("bud", *options, "-f", dockerfile, "-t", name, ".")
        config = json.loads(buildah("inspect", "--type=image", name))["Docker"]["config"]
        root = Path(buildah("mount", buildah("from", "--pull-never", name)))
        images[name] = _mounted(root, config)
    return images, lambda: buildah("rm", "--all")


def _mounted(root, config):
    # These are taken apart, so that volumes and /etc's files can be mounted within them.
    opened = [root, *(root / name for name in ("etc", "hub", "config", "demo", "var", "var/lib"))]
    skipped = [*opened, *(root / name for name in ("dev", "proc", "tmp"))]
    paths = [path for part in opened if part.exists() for path in part.iterdir()]
    files = {f"/{p.relative_to(root)}": p for p in paths if p not in skipped and p.exists()}
    states = {name: path.stat() for name, path in files.items()}
    return Image(
        files,
        config["User"],
        dict(pair.split("=", 1) for pair in config["Env"]),
        tuple(config["Entrypoint"]),
        tuple(config["Cmd"]),
        tuple(config["Healthcheck"]["Test"][1:]),
        {name: (s.st_uid, s.st_mode & 0o777) for name, s in states.items() if s.st_uid},
    )
