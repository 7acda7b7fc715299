"""Written by trainsitter: shows it this process's stack and requests to stop, and starts the probe."""

import _signal  # type: ignore[import-not-found]
import os
import sys

_STACK_SIGNAL = 57
_here = os.path.dirname(os.path.abspath(__file__))
_node = os.environ.get("TRAINSITTER_NODE_DIR")
_notes = os.path.join(_node, "hook") if _node else _here


def _answer_stack_signal() -> None:
    import faulthandler

    faulthandler.unregister(_STACK_SIGNAL)
    # Reading the other threads while they run could crash the process.
    faulthandler.register(_STACK_SIGNAL, file=_fd, all_threads=False)


try:
    _fd = os.open(os.path.join(_notes, "stacks.txt"), os.O_WRONLY | os.O_APPEND)
    _answer_stack_signal()
except Exception:
    pass


def _allow_sampling(tracer: int) -> None:
    """Yama lets only ancestors read a process. This comes before MPI and its like, which allow more and need to."""
    ancestor = os.getppid()
    while ancestor != tracer:
        with open(f"/proc/{ancestor}/stat", "rb") as status:
            ancestor = int(status.read().rpartition(b")")[2].split()[1])
    import ctypes

    prctl = ctypes.PyDLL(None).prctl
    arguments = [ctypes.c_ulong(number) for number in (0x59616D61, tracer, 0, 0, 0)]  # PR_SET_PTRACER
    prctl(*arguments)
    os.register_at_fork(after_in_child=lambda: prctl(*arguments))


try:  # noqa: SIM105
    _allow_sampling(int(os.environ["TRAINSITTER_TRACER"]))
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


_install, _installed = _signal.signal, _signal.getsignal


def _note_stop_signals() -> None:
    def jobs_own(handler: object) -> object:
        while type(handler).__name__ in ("_NotingHandler", "DeferredSigterm"):
            handler = handler.handler  # type: ignore[attr-defined]
        return handler

    def signal(number: int, handler: object) -> object:
        is_noted = number in (_signal.SIGINT, _signal.SIGTERM) and callable(handler)
        before = jobs_own(_install(number, _NotingHandler(handler) if is_noted else handler))
        # Lightning's teardown resets every signal, and ours would then kill the process.
        if number == _STACK_SIGNAL and handler == _signal.SIG_DFL and "_fd" in globals():
            _answer_stack_signal()
        return before

    def getsignal(number: int) -> object:
        return jobs_own(_installed(number))

    if callable(_installed(_signal.SIGINT)):
        signal(_signal.SIGINT, _installed(_signal.SIGINT))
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


# For each module: its library's name, and the function of the probe that adapts it.
_ADAPTERS = {
    "torch": ("PyTorch", "for_torch.attach"),
    "torch.distributed.checkpoint.state_dict_saver": ("torch.distributed.checkpoint", "for_torch.attach_distributed"),
    "torch.distributed": ("torch.distributed", "for_collectives.attach"),
    "torch.distributed.elastic.multiprocessing.api": ("torchrun", "for_collectives.attach_launcher"),
    "safetensors.torch": ("safetensors", "for_torch.attach_safetensors"),
    "transformers.trainer": ("Transformers", "for_transformers.attach"),
    "lightning.pytorch.trainer.trainer": ("Lightning", "for_lightning.attach"),
    "pytorch_lightning.trainer.trainer": ("Lightning", "for_lightning.attach"),
    "keras.src.callbacks.callback_list": ("Keras", "for_keras.attach"),
    "keras.src.saving.saving_api": ("Keras", "for_keras.attach_saving"),
    "torch.utils.tensorboard.writer": ("SummaryWriter", "for_trackers.attach_tensorboard"),
    "tensorboardX.writer": ("tensorboardX", "for_trackers.attach_tensorboard"),
    "wandb.sdk.wandb_run": ("W&B", "for_trackers.attach_wandb"),
    "hydra._internal.callbacks": ("Hydra", "for_hydra.attach"),
    "mlflow.tracking.fluent": ("MLflow", "for_trackers.attach_mlflow"),
}
_options: "dict[str, bool]" = {}


def _note_options(argparse: object) -> None:
    """So that we can suggest how to pass the job its checkpoint."""
    container = argparse._ActionsContainer  # type: ignore[attr-defined]
    add = container._add_action

    def add_and_note(self: object, action: object) -> object:
        for option in getattr(action, "option_strings", ()):
            _options[option] = getattr(action, "nargs", None) != 0
        return add(self, action)

    container._add_action = add_and_note
    parser = argparse.ArgumentParser  # type: ignore[attr-defined]
    parse = parser.parse_known_args

    def parse_known_args(self: object, *arguments: object, **options: object) -> object:
        try:
            parsed = parse(self, *arguments, **options)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # Without this frame.
            raise
        try:  # noqa: SIM105
            _probe_module("setup_notes").note_arguments(parsed[0])
        except Exception:
            pass
        return parsed

    parser.parse_known_args = parse_known_args


def _probe_module(name: str):  # type: ignore[no-untyped-def]
    import importlib.util

    if "trainsitter_probe" not in sys.modules:
        spec = importlib.util.spec_from_file_location("trainsitter_probe", f"{_here}/trainsitter_probe/__init__.py")
        sys.modules["trainsitter_probe"] = importlib.util.module_from_spec(spec)  # type: ignore[arg-type]
    return importlib.import_module(f"trainsitter_probe.{name}")


def _adapt(name: str, module: object) -> None:
    if name == "argparse":
        return _note_options(module)
    is_first = "trainsitter_probe.adapters" not in sys.modules
    adapters = _probe_module("adapters")
    if is_first:
        adapters.take_from_hook(_install, _installed, _options)
    adapters.attach(module, *_ADAPTERS[name])


def _note_python() -> None:
    with open(os.path.join(_here, "setup", "0-python.jsonl"), "xb", buffering=0) as file:
        file.write(b'{"versions": {"python": "%d.%d.%d"}}\n' % sys.version_info[:3])


class _ImportWatcher:
    """Adapts each library once the job has imported it, and costs a job without one nothing more."""

    def __init__(self) -> None:
        self._awaited = {*_ADAPTERS, "argparse"}

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in self._awaited:
            return None
        try:
            finders = sys.meta_path[sys.meta_path.index(self) + 1 :]  # type: ignore[arg-type]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)))  # type: ignore[arg-type]
            loader = getattr(spec, "loader")  # noqa: B009
            execute = loader.exec_module

            def execute_and_adapt(module: object) -> None:
                try:
                    execute(module)
                except BaseException as error:
                    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # Without this frame.
                    raise
                if getattr(module, "__name__", None) == name and name in self._awaited:
                    self._awaited.remove(name)
                    try:  # noqa: SIM105
                        _adapt(name, module)
                    except Exception:
                        pass

            loader.exec_module = execute_and_adapt
            return spec
        except Exception:
            return None


if os.path.exists(os.path.join(_here, "probe.json")):
    sys.meta_path.insert(0, _ImportWatcher())  # type: ignore[arg-type]
    try:  # noqa: SIM105
        _note_python()
    except OSError:
        pass

# Make way for the sitecustomize that this one hides.
sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _here]
_ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize  # noqa: F401
except ImportError as error:
    sys.modules["sitecustomize"] = _ours
    if error.name != "sitecustomize":
        raise
