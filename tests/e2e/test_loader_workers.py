"""A loader's workers outlast a SIGTERM until the save is made, and otherwise end as they would alone."""

import re
import signal

import pytest
from harness import PYTHON, causes
from test_one_flag import JOB, RUN, start_and_reach, steps

STUCK_WITH_THE_GIL = """
    import itertools, lightning, torch

    class Rows(torch.utils.data.IterableDataset):
        def __iter__(self):
            yield torch.ones(1)
            wait_for("stepped")
            open("stuck", "w").close()
            sum(itertools.repeat(1))

    class Model(lightning.LightningModule):
        def training_step(self, batch, _):
            open("stepped", "w").close()
            wait_for("stuck")
            raise ValueError("the job's own bug")

        def configure_optimizers(self):
            return torch.optim.SGD([torch.nn.Parameter(torch.ones(1))])

    class Sized(Rows):
        def __len__(self):
            return 9

    lightning.Trainer(accelerator="cpu").fit(Model(), torch.utils.data.DataLoader(Sized(), num_workers=1))
"""


@pytest.mark.parametrize(
    ("framework", "ranks"),
    [("trainer", "1"), pytest.param("lightning", "2", marks=pytest.mark.long)],
)
def test_a_sigterm_to_every_process_loses_no_step(work, framework, ranks):
    work.env |= {"ROWS": "16000", "STEPS": "1000", "SAVE_STEPS": "5000", "PACE": "0.1", "WORKERS": "2"}
    work.env["DEVICES"] = ranks
    run = start_and_reach(work, [PYTHON, JOB, framework], 13)
    for process in work.processes():
        process.send_signal(signal.SIGTERM)
    run.wait()
    said = work.read("run-err")
    saved = work.call("ckpt", "latest", "out/a").stdout.decode()
    assert re.findall(r"\d+", saved)[-1:] == [steps(work)[-1][2:]], said
    assert work.record()["state"] == "stopped", said
    assert "does not understand" not in said
    assert work.processes() == []


def test_a_trainer_ends_its_own_workers_quietly(work):
    work.env |= {"STEPS": "5", "WORKERS": "2", "PERSISTS": "1"}
    done = work.call(*RUN, PYTHON, JOB, "trainer")
    assert causes(work) == [None], done.stderr
    assert b"DataLoader worker" not in done.stderr


def test_a_worker_that_is_stuck_with_the_gil_does_not_keep_its_trainer_from_ending(work):
    done = work.call(*RUN, *work.script(STUCK_WITH_THE_GIL))
    assert causes(work) == ["user_code"], done.stderr
