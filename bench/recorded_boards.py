"""Scripts the stand-in driver with what real boards have said, idle and under load.

The figures are from the captures of nvidia-smi in utkuozdemir/nvidia_gpu_exporter.
"""

from dataclasses import dataclass

from bench.stand_in import Machine

MIB = 1 << 20


@dataclass(frozen=True)
class Reading:
    used: int  # In MiB, as are the processes.
    busy: tuple[int, int] | None
    watts: int
    clock: int
    reasons: int = 0
    compute: tuple[int, ...] = ()


@dataclass(frozen=True)
class Board:
    name: str
    total: int
    reserved: int
    watt_limit: int
    idle: Reading
    load: Reading
    persists: bool = True
    graphics: tuple[int, ...] = ()
    compositor: int = 0  # In both lists.
    is_sliced: bool = False


H100, H200, RTX_2080 = "NVIDIA H100 80GB HBM3", "NVIDIA H200", "NVIDIA GeForce RTX 2080 SUPER"
# fmt: off
BOARDS = {
    "2080": Board(RTX_2080, 8192, 408, 250, Reading(214, (0, 9), 39, 765, 4),
                  Reading(819, (8, 3), 112, 2055, 0, (370, 230)), persists=False, graphics=(200, 4)),
    "2080, newer driver": Board(RTX_2080, 8192, 400, 250, Reading(211, (0, 0), 39, 765, 1),
                                Reading(815, (8, 3), 98, 2070, 0, (370, 230)), persists=False, graphics=(200, 4)),
    "4080": Board("NVIDIA GeForce RTX 4080 SUPER", 16376, 434, 320, Reading(596, (0, 23), 26, 210, 1),
                  Reading(1474, (7, 2), 84, 2805, 0, (503, 360)), False, (200, 4, 120, 3), compositor=25),
    "L40S": Board("NVIDIA L40S", 46068, 609, 350, Reading(0, (100, 9), 145, 2520),
                  Reading(1235, (9, 2), 110, 2520, 0, (538, 681)), persists=False),
    "H100": Board(H100, 81559, 479, 700, Reading(0, (0, 0), 70, 345, 1),
                  Reading(19818, (100, 11), 632, 1980, 0, (2566, 1542, 15690))),
    "H100, sliced": Board(H100, 81559, 479, 700, Reading(59, None, 71, 345, 1),
                          Reading(11125, None, 434, 1980, 0, (2296, 1272, 7484)), is_sliced=True),
    "H200": Board(H200, 143771, 614, 700, Reading(0, (0, 0), 78, 345, 1),
                  Reading(32362, (100, 7), 627, 1980, 0, (2566, 1542, 28234))),
    "H200, sliced": Board(H200, 143771, 614, 700, Reading(55, None, 78, 345, 1),
                          Reading(16959, None, 295, 1980, 0, (2194, 1170, 13526)), is_sliced=True),
}
# fmt: on


def processes(first_pid: int, mebibytes: tuple[int, ...]) -> list[int]:
    return [number for pid, size in enumerate(mebibytes, first_pid) for number in (pid, size * MIB)]


def script(machine: Machine, board: Board, reading: Reading) -> None:
    """A sliced board gets one slice, with all that is on the board. No process has any of these pids."""
    both = processes(5_000_000, (board.compositor,) if board.compositor else ())
    tenancy = {
        "memory": [size * MIB for size in (board.total, board.total - board.reserved - reading.used, board.reserved)],
        "processes": both + processes(5_000_100, reading.compute),
        "graphics": both + processes(5_000_200, board.graphics),
    }
    # Such a load is only what starting the driver has left in its first samples.
    is_stale = reading.used == 0 and reading.busy not in (None, (0, 0))
    machine.set(0, name=board.name, milliwatts=1000 * reading.watts, clock=reading.clock, reasons=reading.reasons)
    machine.set(0, milliwatt_limit=1000 * board.watt_limit, default_milliwatt_limit=1000 * board.watt_limit, **tenancy)
    machine.set(
        0, busy=(0, 0) if is_stale else reading.busy, busy_at_first=reading.busy, persistence=int(board.persists)
    )
    if board.is_sliced:
        machine.set(0, mig=[1, 1], most_slices=7)
        machine.set("0/0", handle="", uuid="MIG-0a", name=board.name, gpu_instance=1, compute_instance=0, **tenancy)
