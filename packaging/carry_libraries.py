"""usage: carry_libraries.py TOOLCHAIN PREFIX

Makes the program installed under PREFIX independent of the conda-forge toolchain that built it.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from elf import needed_libraries
from licences import gather_licences

# Not under lib, which `pip install --target` drops.
CARRIED = "libexec/trainsitter"
LOADED_AT_RUN_TIME = ["libcurl.so.4"]
SYSTEM_TERMINFO = b"/etc/terminfo:/lib/terminfo:/usr/share/terminfo"


def libraries_from(toolchain: Path, program: Path) -> list[Path]:
    found: set[Path] = set()
    waiting = needed_libraries(program) + LOADED_AT_RUN_TIME
    while waiting:
        library = toolchain / "lib" / waiting.pop()
        if library.exists() and library not in found:
            found.add(library)
            waiting += needed_libraries(library)
    return sorted(found)


def use_system_terminfo(library: Path, toolchain: Path) -> None:
    """conda's ncurses looks in its own folder, and there for 78/xterm where systems have x/xterm."""
    content = library.read_bytes()
    own_folder = bytes(toolchain / "share/terminfo")
    # conda leaves room after each path, for a longer prefix. The new texts move nothing that follows them.
    size = max(len(own_folder), len(SYSTEM_TERMINFO)) + 1
    changes = {own_folder.ljust(size, b"\0"): SYSTEM_TERMINFO.ljust(size, b"\0"), b"%02x/%s\0": b"%-1c/%s\0"}
    for old, new in changes.items():
        if old not in content:
            raise SystemExit(f"{library.name} no longer holds {old!r}, so it may not find the system's terminfo.")
        content = content.replace(old, new)
    library.write_bytes(content)


def forget_toolchain(library: Path, toolchain: Path) -> None:
    """Point the paths that conda wrote into a library to where nothing can be.

    OpenSSL and Kerberos load settings and plug-ins from them, and on another machine anyone might own that folder.
    """

    def disarmed(text: re.Match[bytes]) -> bytes:
        return text[0].replace(bytes(toolchain), b"/dev/null").ljust(len(text[0]), b"\0")

    library.write_bytes(re.sub(re.escape(bytes(toolchain)) + rb"[^\0]*", disarmed, library.read_bytes()))


def set_rpath(file: Path, rpath: str) -> None:
    # RPATH comes before the user's LD_LIBRARY_PATH, and RUNPATH after it.
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", rpath, file], check=True)


def carry(toolchain: Path, prefix: Path) -> None:
    program, folder = prefix / "bin/trainsitter", prefix / CARRIED
    libraries = libraries_from(toolchain, program)
    gather_licences(toolchain.resolve(), libraries, prefix / "share/licenses/trainsitter/third-party")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for library in libraries:
        copy = folder / library.name
        subprocess.run(["strip", "--strip-unneeded", "-o", copy, library], check=True)
        set_rpath(copy, "$ORIGIN")
        if library.name.startswith("libtinfo"):
            use_system_terminfo(copy, toolchain)
        forget_toolchain(copy, toolchain)
    set_rpath(program, f"$ORIGIN/../{CARRIED}")


if __name__ == "__main__":
    os.environ["PATH"] = f"{sys.argv[1]}/bin:{os.environ['PATH']}"
    carry(Path(sys.argv[1]), Path(sys.argv[2]))
