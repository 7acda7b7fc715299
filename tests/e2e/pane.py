"""A terminal to test in."""

import shlex
import subprocess

from harness import PROGRAM, wait_for


class Pane:
    def __init__(self, work, socket):
        self.work, self.socket = work, socket

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments]
        return subprocess.check_output(
            command, cwd=self.work.path, env=self.work.env | {"LC_ALL": "C.UTF-8"}, text=True
        )

    def open(self, *arguments, variables=""):
        top = f"env {variables} {shlex.join([PROGRAM, 'top', *arguments])}"
        script = f"echo before; stty -g >was; {top}; echo status $?; stty -g >is; exec sleep 999"
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)

    def showing(self, *texts):
        def screen_with_all():
            screen = self.tmux("capture-pane", "-p")
            return all(text in screen for text in texts) and screen

        return wait_for(screen_with_all, every=0.1)

    def press(self, *keys):
        self.tmux("send-keys", *keys)
