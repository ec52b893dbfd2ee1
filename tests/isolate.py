"""Runs a command in namespaces of its own, where the system allows them: `python tests/isolate.py COMMAND...`.

The network has only loopback, so Ray can reach nothing whatever its defaults are. The process namespace ends every
process with the command. `PROOFMILL_NAMESPACES` tells the command which it got.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

VARIABLE = "PROOFMILL_NAMESPACES"
CHOICES = {
    "net,mount,pid": ["--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"],
    "net": ["--map-root-user", "--net"],
}
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def outside(command):
    for name, flags in CHOICES.items() if shutil.which("unshare") else ():
        unshare = ["unshare", *flags, sys.executable, __file__]
        env = os.environ | {VARIABLE: name}
        if subprocess.run([*unshare, "true"], env=env, capture_output=True).returncode == 0:
            os.execvpe("unshare", unshare + command, env)
    os.execvpe(command[0], command, os.environ | {VARIABLE: "none"})


def inside(command):
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    # As the namespace's first process, this one collects the orphans.
    child = os.posix_spawnp(command[0], command, os.environ)
    while (ended := os.wait())[0] != child:
        pass
    sys.exit(os.waitstatus_to_exitcode(ended[1]))


if __name__ == "__main__":
    (inside if VARIABLE in os.environ else outside)(sys.argv[1:])
