"""A throw-away PostgreSQL server on loopback, for the tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HOW_TO_GET_ONE = (
    "needs PostgreSQL's server programs: apt-get install postgresql, or brew install postgresql, or conda-forge's "
    "postgresql. If pg_ctl is not on the PATH, name its folder in MOCRB_POSTGRES_BIN"
)


def programs() -> Path | None:
    """The folder of `initdb` and `pg_ctl`. Debian keeps them off the PATH."""
    if named := os.environ.get("MOCRB_POSTGRES_BIN"):
        return Path(named)
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    return Path(found).parent if found else None


class Server:
    def __init__(self, folder: Path, *settings: str) -> None:
        self.folder, self.password = folder, f"secret{os.urandom(8).hex()}"
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.url = f"postgresql://site:{self.password}@127.0.0.1:{self.port}/postgres"
        (folder / "password").write_text(self.password)
        self._as: dict[str, Any] = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to be root
        if self._as:
            shutil.chown(folder, "nobody")
        self._run(
            "initdb",
            "--no-sync",
            "--encoding=UTF8",
            "--locale=C",
            "--auth=scram-sha-256",
            "--username=site",
            "--pwfile=password",
        )
        own = "listen_addresses = '127.0.0.1'", f"port = {self.port}", "unix_socket_directories = ''", *settings
        with (folder / "data/postgresql.conf").open("a") as file:
            print(*own, sep="\n", file=file)

    def start(self) -> None:
        self._run("pg_ctl", "start", "--log=log")

    def crash(self) -> None:
        """Without a checkpoint, so that the next start must recover."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, program: str, *arguments: str) -> None:
        if not (folder := programs()):
            raise FileNotFoundError(HOW_TO_GET_ONE)
        command = [folder / program, "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._as)


@contextmanager
def running(*settings: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        (server := Server(Path(folder), *settings)).start()
        try:
            yield server
        finally:
            server.crash()
