"""A real S3 server on loopback, which rclone knows as the remote "s3"."""

import os
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

from bench.measure import ROOT

TOOLS = ROOT / ".deps/storage/bin"
USER, SECRET = "trainer", "hunter2hunter2"


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


class S3Server:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.process: subprocess.Popen[bytes] | None = None
        (folder / "data/bucket").mkdir(parents=True)
        remote = {"TYPE": "s3", "PROVIDER": "Minio", "ACCESS_KEY_ID": USER, "SECRET_ACCESS_KEY": SECRET}
        remote["ENDPOINT"] = f"http://{self.address}"
        self.variables = {f"RCLONE_CONFIG_S3_{name}": value for name, value in remote.items()}
        self.variables |= {"RCLONE_CONFIG": "/dev/null", "PATH": f"{TOOLS}:{os.environ['PATH']}"}
        self.variables |= {"NO_PROXY": "127.0.0.1", "AWS_EC2_METADATA_DISABLED": "true", "AWS_CA_BUNDLE": ""}

    def start(self) -> None:
        settings = {"ROOT_USER": USER, "ROOT_PASSWORD": SECRET, "UPDATE": "off", "BROWSER": "off", "CI_CD": "on"}
        self.process = subprocess.Popen(
            [TOOLS / "minio", "server", "--quiet", "--address", self.address, self.folder / "data"],
            env={f"MINIO_{name}": value for name, value in settings.items()} | {"HOME": str(self.folder)},
            stdout=subprocess.DEVNULL,
        )
        while not self.is_ready():
            if self.process.poll() is not None:
                raise RuntimeError("MinIO did not start")
            time.sleep(0.1)

    def is_ready(self) -> bool:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            direct.open(f"http://{self.address}/minio/health/cluster", timeout=5).close()
        except OSError:
            return False
        return True

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def rclone(self, *words: str | Path) -> str:
        return subprocess.check_output([TOOLS / "rclone", *words], env=os.environ | self.variables, text=True)
