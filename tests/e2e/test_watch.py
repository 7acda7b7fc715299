import json
import signal

from harness import steps_log


def test_from_the_beginning_and_then_live(work):
    work.write("train.log", steps_log([2.5, 2.4, "nan", 2.3, 2.3, 2.3], total=100))
    watch = work.start("watch", "train.log", "--interval", "0.2")
    work.wait_for_text("out", "step 6 of 100 (6%)")
    assert "The loss is NaN at step 3" in work.read("out")
    work.append("train.log", steps_log([2.2, 0, 0, 0], first=7, total=100))
    work.wait_for_text("out", "critical loss_zero")
    watch.send_signal(signal.SIGINT)
    assert watch.wait() == 2
    assert "disk " in work.read("out")


def test_a_stall_is_told_despite_chatter_and_then_cleared(work):
    work.start("watch", "late.log", "--stall-timeout", "1s", "--interval", "0.2")
    work.wait_for_text("out", "not there yet")
    work.spawn(["sh", "-c", "echo 'step 1 loss 2.5' >>late.log; while :; do echo alive >>late.log; sleep 0.1; done"])
    work.wait_for_text("out", "warning stall")
    work.append("late.log", "step 2 loss 2.4\n")
    work.wait_for_text("out", "cleared stall")


def test_with_a_pid_it_sees_the_tree_and_ends_with_it(work):
    script = work.script("print('step 1/9 loss 2.5', flush=True); wait_for('go'); {}['key']")
    job = work.spawn(["sh", "-c", " ".join(script) + " >train.log 2>&1; true"])
    watch = work.start("watch", "train.log", "--pid", str(job.pid), "--interval", "0.2", "--json")
    work.wait_for_text("out", '"processes":2')
    work.write("go", "")
    assert watch.wait() == 2
    assert json.loads(work.read("out").splitlines()[-1])["failure"]["cause"] == "user_code"


def test_a_nan_on_a_bar_is_told_before_the_bar_is_drawn_again(work):
    job = work.script("os.write(2, b'\\r 10%|#  | 1/10 [00:01<00:09, 1it/s, loss=nan]'); wait_for('go')")
    work.start("run", "--", *job)
    work.wait_for_text("err", "loss=nan]\ntrainsitter: critical non_finite")


def test_run_follows_a_metrics_file_and_not_its_old_content(work):
    work.write("metrics.csv", "step,loss\n1,nan\n2,nan\n")
    job = work.script(
        "wait_for('runs/job_1/events.jsonl'); time.sleep(1); open('metrics.csv', 'a').write('3,2.5\\n4,2.25\\n')"
    )
    work.call("check", "metrics.csv")
    work.spawn(["touch", "-d", "1 minute ago", "metrics.csv"]).wait()
    assert work.call("run", "--metrics", "metrics.csv", "--", *job).returncode == 0
    verdict = work.check("runs/job_1")
    assert verdict["status"] == "ok"
    assert verdict["progress"]["loss_points"] == 2
    assert verdict["progress"]["loss"] == 2.25
