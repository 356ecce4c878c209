"""Runs the clients that the Makefile here installs: Debian's, or with WEIR_CLIENTS=current the latest releases."""

import os
import subprocess
import sys
from pathlib import Path

from serving import TIMEOUT_SECONDS

HERE = Path(__file__).resolve().parent
NAME = os.environ.get("WEIR_CLIENTS", "debian")
BUILT = HERE.parent.parent / "build" / "clients" / NAME
PYTHON, PSQL, NODE_PATH, NODE_OPTIONS = {
    "debian": ("/usr/bin/python3", "/usr/bin/psql", BUILT / "usr/share/nodejs", []),
    "current": (sys.executable, BUILT / "psql/bin/psql", BUILT / "node_modules", ["copy"]),
}[NAME]
TOOL_ENVIRONMENT = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "NODE_PATH": str(NODE_PATH)}

APPLICATIONS = {
    "psycopg": [PYTHON, HERE / "python/app.py"],
    "jdbc": ["java", "-cp", f"{BUILT}:{BUILT}/postgresql.jar", "App"],
    "node-postgres": ["node", HERE / "node/app.js", *NODE_OPTIONS],
    "pgx": [BUILT / "pgx"],
}


def environment(server):
    place = {"PGHOST": server.host, "PGPORT": str(server.port), "PGDATABASE": "weir"}
    login = {"PGUSER": server.user, "PGPASSWORD": server.password or ""}
    return TOOL_ENVIRONMENT | place | login


def run(server, command, stdin="", **env):
    assert BUILT.is_dir(), f"run `make -C tests/clients {NAME}`"
    env = environment(server) | env
    return subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


def psql(server, script, *options, fails=False):
    """The lines that it prints, without alignment; or those of its error."""
    done = run(server, [PSQL, "--no-psqlrc", "--no-align", "--set=ON_ERROR_STOP=1", *options], script)
    assert bool(done.returncode) == bool(done.stderr) == fails, done.stderr
    return (done.stderr if fails else done.stdout).splitlines()
