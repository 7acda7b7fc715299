"""Runs clang-tidy on each translation unit of a build, except those that have passed as they now stand.

usage: tidy.py BUILD_FOLDER CACHE_FOLDER PATTERN
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIDY = shutil.which("clang-tidy-19") or "clang-tidy"


def fingerprint(unit: dict[str, str], rules: bytes) -> str:
    """Cover the flags and every file that the unit includes, wherever the checkout is."""
    words = shlex.split(unit["command"])
    del words[words.index("-o") : words.index("-o") + 2]
    listing = subprocess.check_output([*words, "-M"], cwd=unit["directory"], text=True)
    included = [Path(unit["directory"], name) for name in shlex.split(listing.replace("\\\n", ""))[1:]]
    digest = hashlib.sha256(rules)
    for part in [unit["command"].encode(), *(file.read_bytes() for file in included)]:
        digest.update(part.replace(bytes(ROOT), b""))
    return digest.hexdigest()


def main() -> None:
    build, cache, pattern = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    cache.mkdir(parents=True, exist_ok=True)
    options = ["-p", str(build), "--quiet", "--config-file=.clang-tidy", "--extra-arg=-Wno-unknown-warning-option"]
    rules = subprocess.check_output([TIDY, "--version"]) + (ROOT / ".clang-tidy").read_bytes() + repr(options).encode()

    def passes(unit: dict[str, str]) -> bool:
        receipt = cache / fingerprint(unit, rules)
        if receipt.exists():
            return True
        done = subprocess.run([TIDY, *options, unit["file"]], cwd=ROOT, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            receipt.touch()
        else:
            print(done.stdout + done.stderr, flush=True)
        return done.returncode == 0

    units = {unit["file"]: unit for unit in json.loads((build / "compile_commands.json").read_text())}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(passes, (units[file] for file in sorted(units)[::-1] if re.search(pattern, file))))
    sys.exit(0 if outcomes and all(outcomes) else "clang-tidy failed.")


if __name__ == "__main__":
    main()
