"""The deployment's sources, as git would check them out elsewhere."""

from tests.deploy.programs import ROOT, run

SOURCES = (
    *(".dockerignore", ".gitattributes", "Dockerfile.*", "docker-compose.yml", "deploy", "helm"),
    *("LICENSE", "README.md", "migrations", "pyproject.toml", "services"),
)


def awkward_checkout(folder):
    """With the defaults of Git for Windows, and under a umask that shuts out all other users."""

    def git(*arguments, **options):
        run("git", f"--git-dir={folder}.git", *arguments, **options)

    folder.mkdir()
    git("init", "--bare")
    git("--work-tree=.", "add", *SOURCES, cwd=ROOT)
    windows = ("-c", "core.autocrlf=true", "-c", "core.symlinks=false")
    git(*windows, "--work-tree=.", "checkout-index", "--all", cwd=folder, umask=0o077)
    return folder
