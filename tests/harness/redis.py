"""A real database and its client, from Debian's redis-tools, in a folder that runs in any image."""

import re
import shutil
import subprocess
from pathlib import Path


def copy_redis(folder):
    """Fills `folder` with redis-server and redis-cli, and the libraries that they need."""
    (folder / "lib").mkdir(parents=True)
    # The checker is the server under another name. The package redis-server adds that name, and a service.
    for name, installed in (("redis-server", "redis-check-rdb"), ("redis-cli", "redis-cli")):
        program = shutil.which(installed)
        assert program, "install redis-tools: scripts/deps test"
        libraries = [Path(path) for path in re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True))]
        for library in libraries:
            shutil.copy(library, folder / "lib")
        shutil.copy(program, folder / "lib" / name)
        loader = next(library.name for library in libraries if library.name.startswith("ld-"))
        script = f'#!/bin/sh\nlib=${{0%/*}}/lib\nexec "$lib/{loader}" --library-path "$lib" "$lib/{name}" "$@"\n'
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    return folder


# Open to other addresses than loopback, and with nothing saved.
SERVER_OPTIONS = ["--protected-mode", "no", "--save", ""]
