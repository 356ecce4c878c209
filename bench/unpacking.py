"""Unpacks Debian's packages of a server into a folder. Installing them would start a system service."""

import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path


def unpack(folder: Path, packages: Sequence[str], adapt: Callable[[], None] | None = None) -> None:
    """Does nothing if that has been done."""
    done = folder / "unpacked"
    if done.exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    subprocess.run(["apt-get", "download", "-qq", "-oAPT::Sandbox::User=root", *packages], check=True, cwd=folder)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        package.unlink()
    if adapt:
        adapt()
    done.touch()
