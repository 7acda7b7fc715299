import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import wait_for

HOSTILE = "print('step 1 loss nan'); raise ValueError('<!channel> @everyone $(touch pwned) ' + 'x' * 9000)"


@pytest.fixture
def server(work):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            refuses = self.path == "/busy" and not listener.got
            listener.got.append((self.path, body, time.monotonic()))
            self.send_response(429 if refuses else 404 if self.path == "/gone" else 200)
            self.send_header("Retry-After", "3")
            self.end_headers()
            self.wfile.write(b"OK (not found)" if self.path == "/unknown" else b"OK")

        do_GET = do_POST

        def log_message(self, *_):
            pass

    work.env["no_proxy"] = "127.0.0.1"
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.got, listener.url = [], f"http://127.0.0.1:{listener.server_port}"
        listener.last = lambda path: [body for where, body, _ in listener.got if where == path][-1]
        threading.Thread(target=listener.serve_forever).start()
        yield listener
        listener.shutdown()


def test_each_service_gets_the_jobs_text_as_text(work, server):
    hooks = [f"--webhook={name}+{server.url}/{name}" for name in ("json", "slack", "discord", "ntfy")]
    done = work.call("run", *hooks, "--alert-command", "cat >>alerts", "--", *work.script(HOSTILE))
    slack, discord = json.loads(server.last("/slack"))["text"], json.loads(server.last("/discord"))
    assert "&lt;!channel&gt;" in slack
    assert "@everyone" not in slack + discord["content"]
    assert len(discord["content"]) <= 2000
    assert discord["allowed_mentions"] == {"parse": []}
    assert "Cause user_code" in server.last("/ntfy")
    assert json.loads(server.last("/json"))["alerts"][-1]["kind"] == "end"
    kinds = [alert["kind"] for line in work.read("alerts").splitlines() for alert in json.loads(line)["alerts"]]
    assert kinds == ["non_finite", "end"]
    assert not (work.path / "pwned").exists()
    stored = b"".join(path.read_bytes() for path in (work.path / "runs/job_1").rglob("*") if path.is_file())
    assert server.url.encode() not in stored + done.stderr


def test_a_retry_respects_retry_after(work, server):
    work.start("run", "--webhook", server.url + "/busy", "--", *work.script("print('step 1 loss nan'); wait_for('go')"))
    wait_for(lambda: len(server.got) == 2)
    (_, first, refused), (_, again, accepted) = server.got
    assert first == again
    assert accepted - refused >= 3


def test_a_storm_of_findings_makes_few_messages(work, server):
    job = work.script("[print(f'step {n} loss', 'nan' if n % 5 == 0 else 2) or time.sleep(0.001) for n in range(2000)]")
    assert work.call("run", "--webhook", server.url + "/json", "--", *job).returncode == 0
    assert 1 <= len(server.got) <= 7


def test_the_heartbeat_waits_for_a_step(work, server):
    work.call("run", "--heartbeat", server.url + "/beat", "sleep", "1.5")
    assert server.got == []
    work.start("run", "--heartbeat", server.url + "/beat", "--", *work.script("print('step 1 loss 2'); wait_for('go')"))
    assert wait_for(lambda: server.got)[0][0] == "/beat"


def test_a_test_alert(work, server):
    done = work.call("alert-test", "--webhook", server.url + "/fine", "--webhook", server.url + "/gone")
    assert done.returncode == 2, done.stderr
    assert done.stdout == b"webhook 1: delivered\nwebhook 2: failed: it answered with status 404\n"


def test_an_error_in_the_body_of_a_reply_is_a_failure(work, server):
    done = work.call("alert-test", "--heartbeat", server.url + "/unknown")
    assert done.stdout == b'the heartbeat: failed: it answered "OK (not found)"\n'
