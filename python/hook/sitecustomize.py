"""Written by trainsitter: shows it this process's stack and requests to stop, and with --probe its optimizer steps."""

import os
import sys

_STACK_SIGNAL = 57
_here = os.path.dirname(os.path.abspath(__file__))
_node = os.environ.get("TRAINSITTER_NODE_DIR")
_notes = os.path.join(_node, "hook") if _node else _here

try:
    import faulthandler

    _fd = os.open(os.path.join(_notes, "stacks.txt"), os.O_WRONLY | os.O_APPEND)
    # Reading the other threads while they run could crash the process.
    faulthandler.register(_STACK_SIGNAL, file=_fd, all_threads=False)
except Exception:
    pass


def _count_family() -> int:
    """A launcher stops its other children when one has died, and that is no request from a person."""
    alive = 0
    threads = f"/proc/{os.getppid()}/task"
    for thread in os.listdir(threads):
        with open(f"{threads}/{thread}/children") as children:
            for child in children.read().split():
                alive += os.path.exists(f"/proc/{child}/exe")
    return alive


def _note_signal(number: int) -> None:
    import time

    try:
        family = _count_family()
    except OSError:
        family = 0
    line = f'{{"pid": {os.getpid()}, "signal": {number:d}, "time": {time.time()}, "family": {family}}}\n'
    with open(os.path.join(_notes, "signals.jsonl"), "ab", buffering=0) as file:
        file.write(line.encode())


class _NotingHandler:
    """Stands before a handler of SIGINT or SIGTERM, which may turn the request into an ordinary failure."""

    def __init__(self, handler: object) -> None:
        self.handler = handler
        self.pid = os.getpid()

    def __call__(self, number: int, frame: object) -> object:
        try:
            # A fork inherits the handler, and its parent is who stops it.
            if self.pid == os.getpid():
                _note_signal(number)
        except Exception:
            pass
        try:
            return self.handler(number, frame)  # type: ignore[operator]
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # Without this frame.
            raise


def _note_stop_signals() -> None:
    import _signal  # type: ignore[import-not-found]

    install, installed = _signal.signal, _signal.getsignal

    def jobs_own(handler: object) -> object:
        return handler.handler if isinstance(handler, _NotingHandler) else handler

    def signal(number: int, handler: object) -> object:
        is_noted = number in (_signal.SIGINT, _signal.SIGTERM) and callable(handler)
        return jobs_own(install(number, _NotingHandler(handler) if is_noted else handler))

    def getsignal(number: int) -> object:
        return jobs_own(installed(number))

    if callable(installed(_signal.SIGINT)):
        signal(_signal.SIGINT, installed(_signal.SIGINT))
    _signal.signal, _signal.getsignal = signal, getsignal


try:  # noqa: SIM105
    _note_stop_signals()
except Exception:
    pass


def _note_writes() -> None:
    """Only where another run saves in the same folder, since an audit hook is called often and cannot be removed."""
    with open(os.path.join(_here, "watched-folder"), "rb") as file:
        watched = file.read() + b"/"
    noted = {b""}

    def note(event: str, arguments: tuple) -> None:  # type: ignore[type-arg]
        if event not in {"open", "os.rename", "os.mkdir"}:
            return
        try:
            if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
                return
            path = os.path.realpath(os.fsencode(arguments[event == "os.rename"]))
            line = (b"d" if event == "os.mkdir" else b"f") + path + b"\n"
            if path.startswith(watched) and line not in noted and len(noted) < 100_000:
                noted.add(line)
                with open(os.path.join(_notes, "writes.txt"), "ab", buffering=0) as notes:
                    notes.write(line)
        except Exception:
            pass

    sys.addaudithook(note)


try:  # noqa: SIM105
    _note_writes()
except Exception:
    pass


class _TorchWatcher:
    """Starts the probe once torch has been imported, and costs a job without torch nothing more."""

    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "torch" or self._is_searching:
            return None
        self._is_searching = True
        try:
            import importlib.util

            spec = importlib.util.find_spec(name)
            loader = getattr(spec, "loader")  # noqa: B009
            execute = loader.exec_module

            def execute_and_probe(module: object) -> None:
                execute(module)
                if getattr(module, "__name__", None) == "torch":
                    self._start_probe(module)

            loader.exec_module = execute_and_probe
            return spec
        except Exception:
            return None
        finally:
            self._is_searching = False

    def _start_probe(self, torch: object) -> None:
        try:
            import runpy

            sys.meta_path.remove(self)  # type: ignore[arg-type]
            runpy.run_path(os.path.join(_here, "trainsitter_probe.py"))["start"](torch, _here, _notes)
        except Exception:
            pass


if os.path.exists(os.path.join(_here, "probe.json")):
    sys.meta_path.insert(0, _TorchWatcher())  # type: ignore[arg-type]

# Make way for the sitecustomize that this one hides.
sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _here]
_ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize  # noqa: F401
except ImportError as error:
    sys.modules["sitecustomize"] = _ours
    if error.name != "sitecustomize":
        raise
