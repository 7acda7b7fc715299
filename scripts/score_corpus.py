"""Score the program on a labelled corpus of logs, and fail if it falls short.

usage: score_corpus.py PROGRAM CORPUS
"""

import re
import subprocess
import sys
from pathlib import Path

# Each figure that the corpus's own scorer prints, and the range that it must stay in.
TARGETS = {
    "logs": {"read": (45, 48), "total steps": (22, 26), "faults caught": (8, 8), "false alarms": (0, 1)},
    "failures": {"cause": (37, 38), "rank": (21, 23)},
    "hard": {"right": (39, 41)},
}


def shortfalls(program: str, corpus: Path, kind: str) -> list[str]:
    scorer = (
        [corpus / "verdicts.py", program, corpus / kind] if kind == "hard" else [corpus / "score.py", program, kind]
    )
    report = subprocess.run([sys.executable, *map(str, scorer)], stdout=subprocess.PIPE, text=True, check=False).stdout
    print(report, end="")
    figures = {name.strip(): int(count) for name, count in re.findall(r"([a-z ]+) (\d+)/\d+", report.splitlines()[-1])}
    return [
        f"{name} is {figures[name]}, outside {least} to {most}"
        for name, (least, most) in TARGETS[kind].items()
        if not least <= figures[name] <= most
    ]


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    missed = [line for kind in TARGETS for line in shortfalls(sys.argv[1], Path(sys.argv[2]), kind)]
    if missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
