"""A job over three hosts, which are network namespaces on a bridge, through TCP."""

import contextlib
import os
import shutil
import signal
import subprocess

import pytest
from program import summary
from runs import Job, digest, evaluate

NETWORK = "10.213.7"

# mpirun starts its daemons through this in place of ssh.
AGENT = """#!/bin/sh
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
"""


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


class Cluster:
    """The bridge has a namespace of its own, where mpirun runs, so the real host is untouched."""

    def __init__(self, directory):
        self.hub, *self.hosts = (f"dlrm{os.getpid()}{letter}" for letter in "habc")
        self.agent = directory / "agent"
        self.agent.write_text(AGENT)
        self.agent.chmod(0o755)

    def connect(self):
        ip(f"-n {self.hub} link add bridge0 type bridge")
        ip(f"-n {self.hub} address add {NETWORK}.254/24 dev bridge0")
        for number, host in enumerate(self.hosts, 1):
            ip(f"netns add {host}")
            ip(f"-n {self.hub} link add {host} type veth peer name eth0 netns {host}")
            ip(f"-n {self.hub} link set {host} master bridge0 up")
            ip(f"-n {host} address add {NETWORK}.{number}/24 dev eth0")
            ip(f"-n {host} link set eth0 up")
            ip(f"-n {host} link set lo up")
        ip(f"-n {self.hub} link set bridge0 up")
        ip(f"-n {self.hub} link set lo up")

    def cut(self, number):
        """mpirun waits for its lost daemon until TCP gives up, which is set to 13 s here."""
        setting = ["sh", "-c", "echo 5 > /proc/sys/net/ipv4/tcp_retries2"]
        subprocess.run(["ip", "netns", "exec", self.hub, *setting], check=True)
        ip(f"-n {self.hub} link set {self.hosts[number]} down")

    def remove(self):
        for name in self.hub, *self.hosts:
            listed = subprocess.run(["ip", "netns", "pids", name], capture_output=True, text=True)
            for pid in listed.stdout.split():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)

    def job(self, run, *keys):
        launcher = ["ip", "netns", "exec", self.hub, "mpirun", "--host", ",".join(self.hosts)]
        settings = {"plm_rsh_agent": self.agent, "plm_rsh_no_tree_spawn": 1, "btl": "tcp,self"}
        for name, value in (settings | {"routed": "direct", "rtc": "^hwloc"}).items():
            launcher += ["--mca", name, str(value)]
        return Job(run, *keys, launcher=launcher)


@pytest.fixture
def cluster(tmp_path):
    version = subprocess.run(["mpirun", "--version"], capture_output=True, text=True).stdout
    if "Open MPI" not in version or not shutil.which("ip"):
        pytest.skip("this needs Open MPI and iproute2")
    hosts = Cluster(tmp_path)
    if subprocess.run(["ip", "netns", "add", hosts.hub]).returncode != 0:
        pytest.skip("network namespaces are not allowed here")
    try:
        if subprocess.run(["ip", "netns", "exec", hosts.hub, "true"]).returncode != 0:
            pytest.skip("network namespaces cannot be entered here, as in a chroot")
        hosts.connect()
        yield hosts
    finally:
        hosts.remove()


def test_three_hosts_give_the_result_of_one(tmp_path, cluster):
    with cluster.job(tmp_path / "hosts") as job:
        status, messages = job.end()
    assert status == 0, messages
    assert summary(tmp_path / "hosts")["digest"] == digest(tmp_path / "one", ranks=3)


def test_a_cut_link_ends_every_rank(tmp_path, cluster):
    keys = ["train.steps=1000000", "train.checkpoint_every=20", "train.timeout=2"]
    with cluster.job(tmp_path / "run", *keys) as job:
        job.wait_for_checkpoint()
        cluster.cut(1)
        status, messages = job.end(90)
    assert status != 0
    assert messages.count("dlrm: error:") == 1, messages
    assert "missing: rank 1 (no answer)" in messages
    assert evaluate(tmp_path / "run", "generated:criteo-kaggle,rows=9")["rows"] == 9
