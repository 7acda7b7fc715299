"""Records the job's own modules, so that a later run can tell whether it is the same job."""

from __future__ import annotations

import os
import sys
import zlib

from .files import HOOK, SETTINGS, is_within, write_json
from .journal import journal
from .progress import progress

MOST_FILES = 500
is_recorded = False


def record() -> None:
    global is_recorded
    path = os.path.join(HOOK, "sources.json")
    if is_recorded or progress.thread is None or journal.rank != 0:
        return
    is_recorded = True
    if os.path.exists(path):
        return
    # A lazy module would import something if it were asked for an attribute.
    names = [
        object.__getattribute__(one, "__dict__").get("__file__")
        for one in list(sys.modules.values())
        if isinstance(one, type(sys))
    ]
    files = {os.path.abspath(name) for name in names if isinstance(name, str) and name.endswith(".py")}
    home = os.path.realpath(SETTINGS["directory"])
    others = sys.prefix, sys.base_prefix, HOOK
    own = [
        file
        for file in sorted(files)
        if is_within(file, home)
        and "-packages/" not in file
        and not any(is_within(file, one) and not is_within(home, one) for one in others)
    ]
    sums = {}
    for file in own[:MOST_FILES]:
        if os.path.isfile(file):
            with open(file, "rb") as source:
                sums[file] = zlib.crc32(source.read())
    write_json(path, sums)
