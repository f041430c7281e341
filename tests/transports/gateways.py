"""What stands between the harness and a real service, on loopback: nginx, a chain of authorities, and a proxy."""

import datetime
import ipaddress
import select
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support import missing
from tests.transports.foreign_adapter import Handler, foreign

CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log access.log; log_format sizes '$status $gzip_ratio'; access_log sizes.log sizes;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path a; uwsgi_temp_path b; scgi_temp_path c;
    limit_req_zone $binary_remote_addr zone=rate:1m rate={rate}r/s;
    server {{ listen 127.0.0.1:{port} {tls}; location / {{ proxy_pass {upstream}; {settings} }} }}
}}
"""
TLS = """ssl;
    ssl_protocols TLSv1.2 TLSv1.3; ssl_certificate {0}/server.pem; ssl_certificate_key {0}/server.key;
    ssl_client_certificate {0}/root.pem; ssl_verify_client on; ssl_verify_depth 2"""
PASSPHRASE = "open sesame"


@contextmanager
def nginx(folder, upstream, settings="", certificates=None, rate=1):
    """With `certificates`, it takes only TLS, and only clients that have one."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin") or missing("nginx is not installed")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    tls = TLS.format(certificates) if certificates else ""
    (folder / "nginx.conf").write_text(
        CONFIG.format(port=port, upstream=upstream, settings=settings, tls=tls, rate=rate)
    )
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as process:
        try:
            # It listens before it writes this.
            while not (folder / "nginx.pid").exists():
                assert process.poll() is None
                time.sleep(0.02)
            yield f"http{'s' * bool(tls)}://127.0.0.1:{port}"
        finally:
            process.terminate()


def write_certificates(folder):
    """`root` signs `intermediate`, which signs `server` and `client`. `stranger` signs itself.

    Each has NAME.pem and NAME.key, and NAME.locked is its key under the passphrase.
    """
    now, day, pem = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1), serialization.Encoding.PEM
    issuers = {"root": "root", "intermediate": "root", "server": "intermediate", "client": "intermediate"}
    issuers["stranger"] = "stranger"
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in issuers}
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    for serial, (name, issuer) in enumerate(issuers.items(), 1):
        names = (x509.Name.from_rfc4514_string(f"CN={one}") for one in (issuer, name))
        builder = x509.CertificateBuilder(*names, keys[name].public_key(), serial, now - day, now + day)
        builder = builder.add_extension(x509.BasicConstraints(name in issuers.values(), None), True)
        chain = builder.add_extension(address, False).sign(keys[issuer], hashes.SHA256()).public_bytes(pem)
        if issuer == "intermediate":
            chain += (folder / "intermediate.pem").read_bytes()
        (folder / f"{name}.pem").write_bytes(chain)
        locks = {
            "key": serialization.NoEncryption(),
            "locked": serialization.BestAvailableEncryption(PASSPHRASE.encode()),
        }
        for suffix, lock in locks.items():
            (folder / f"{name}.{suffix}").write_bytes(
                keys[name].private_bytes(pem, serialization.PrivateFormat.PKCS8, lock)
            )
    return folder


def proxy_to(url, login):
    """A proxy that tunnels to this one server, for those who send this Proxy-Authorization."""
    place = url.partition("//")[2]

    class Tunnel(Handler):
        def do_CONNECT(self):
            self.close_connection = True
            if self.headers["Proxy-Authorization"] != login or self.path != place:
                return self.send(407, "who?")
            self.server.requests.append(("CONNECT", self.headers))
            with socket.create_connection(("127.0.0.1", int(place.partition(":")[2]))) as far:
                far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                others = {far: self.connection, self.connection: far}
                while data := (ready := select.select(others, [], [])[0][0]).recv(1 << 16):
                    others[ready].sendall(data)
            return None

    return foreign(Tunnel)
