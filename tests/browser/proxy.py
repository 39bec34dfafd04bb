"""nginx ending TLS before the API, as docs/operations.md asks of a hub."""

import socket
import subprocess
from contextlib import contextmanager, suppress

from feddag.server.certificates import create_authority, issue_certificate
from tests.api.hub import wait_until
from tests.deploy.programs import program

CONFIGURATION = """
daemon off;
master_process off;
user {owner};
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate server.pem;
        ssl_certificate_key server.key;
        location ~ ^/(internal|metrics) {{ return 404; }}
        location / {{ proxy_pass {upstream}; }}
    }}
}}
"""


@contextmanager
def tls_proxy(folder, port, upstream):
    """Yield the proxy's address."""

    def listens():
        assert process.poll() is None, "nginx ended"
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return True

    create_authority(folder)
    issue_certificate(folder, ["127.0.0.1"])
    owner = f"{folder.owner()} {folder.group()}"  # nginx's default group is not on Debian
    text = CONFIGURATION.format(port=port, upstream=upstream, owner=owner)
    (folder / "nginx.conf").write_text(text)
    command = [program("nginx"), "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(listens)
            yield f"https://127.0.0.1:{port}"
        finally:
            process.terminate()
