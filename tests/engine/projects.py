"""What the tests of init, sidecar and doctor share."""

from harness import wait_until
from harness.redis import SERVER_OPTIONS, copy_redis

ALLOWED, REFUSED = "api.example.com", "other.example.com"
# In a sidecar's workload, which has no helper of its own.
MOUNTED_HELPER = "/run/snigate-host/snigate-setup"


def greeter(*ports):
    """A shell line that plays a server which speaks first, as a database may."""
    return " ".join(f"while :; do echo greetings | nc -lN {port}; done &" for port in ports) + " wait"


def greeting(box, host, port):
    return box.run("nc", "-w", "10", host, port).stdout


def await_greeting(box, host, port):
    wait_until(lambda: greeting(box, host, port) == "greetings\n", f"{host}:{port} to answer")


def database_service(engine, workspace):
    """A compose service that runs Redis. A workload that has the same volume finds the client in it."""
    volume = f"{copy_redis(workspace.root / 'redis')}:/redis:ro"
    return {"image": engine.image, "command": ["/redis/redis-server", *SERVER_OPTIONS], "volumes": [volume]}


def assert_database_works(box, host):
    client = "/redis/redis-cli", "-h", host
    wait_until(lambda: box.run(*client, "set", "key", host).stdout == "OK\n", f"the database at {host}")
    assert box.run(*client, "get", "key").stdout == f"{host}\n"


def assert_gated(box, internet, helper="snigate-setup", allowed=ALLOWED, refused=REFUSED):
    """Both names have origins that a container with no filter would reach."""
    assert box.fetch(f"https://{allowed}/", status=0).stdout == f"hello from {allowed}\n"
    assert "access denied" in box.fetch(f"https://{refused}/").stderr
    assert "403" in box.fetch(f"http://{internet.dns.addresses(refused)[0]}/").stderr
    box.run(helper, "verify", status=0)
