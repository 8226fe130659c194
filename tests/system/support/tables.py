"""A database, driven through the command line; and a cluster of etcd."""

import base64
import json
import socket
import subprocess
from pathlib import Path

import launch


def json_lines(items):
    return "".join(json.dumps(item) + "\n" for item in items)


def cell(row, column, value, time=1):
    return {"row": row, "column": column, "time": time, "value": value}


class Database:
    """With a store it is in that, and every command runs on the store's nodes."""

    def __init__(self, store=None, *options):
        self.store = store
        self.path = "store:/db" if store else Path("db").absolute()
        self.options = ["--db", self.path, *options]

    def run(self, program, *arguments, **options):
        return (self.store or launch).run(program, *arguments, *self.options, **options)

    def table(self, *arguments, **options):
        return self.run("mrapp", "table", *arguments, **options)

    def scan(self, name="t", *arguments, **options):
        return list(map(json.loads, self.table("scan", name, *arguments, **options).stdout.split("\n")[:-1]))

    def counters(self, name="t"):
        """The newest value of each row, which must be a counter."""
        return {each["row"]: counter(each) for each in self.scan(name)}

    def load(self, cells, name="t", *arguments, **options):
        Path("cells.jsonl").write_text(json_lines(cells))
        return self.table("load", name, "cells.jsonl", *arguments, **options)

    def describe(self, name="t"):
        return json.loads(self.table("describe", name, "--json").stdout)

    def sstables(self):
        return sorted(self.path.glob("data/*/*.sst"))


def counter(printed):
    data = printed["value"].encode() if "value" in printed else base64.b64decode(printed["value_base64"])
    assert len(data) == 8
    return int.from_bytes(data, "big", signed=True)


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def make_certificate(name, authority=None):
    signed = ["-CA", f"{authority}.crt", "-CAkey", f"{authority}.key", "-addext", "basicConstraints=CA:FALSE",
              "-addext", "subjectAltName=IP:127.0.0.1"] if authority else []
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                    "-nodes", "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt",
                    *signed], check=True, capture_output=True)


class Etcd:
    """Members on loopback. With `secure` they want a client certificate from the authority `ca`."""

    def __init__(self, members, secure=False):
        ports = free_ports(2 * members)
        self.clients = [f"http{'s' * secure}://127.0.0.1:{port}" for port in ports[:members]]
        self.peers = [f"http://127.0.0.1:{port}" for port in ports[members:]]
        self.urls = ",".join(self.clients)
        self.flags = []
        self.processes = {}
        if secure:
            make_certificate("ca")
            make_certificate("server", "ca")
            self.flags = ["--cert-file", "server.crt", "--key-file", "server.key",
                          "--trusted-ca-file", "ca.crt", "--client-cert-auth"]

    def __enter__(self):
        self.start(*range(len(self.clients)))
        launch.wait_until(lambda: all("serving" in Path(f"etcd-{member}.log").read_text()
                                      for member in self.processes))
        return self

    def __exit__(self, *_):
        self.kill(*self.processes)

    def start(self, *members):
        cluster = ",".join(f"m{member}={url}" for member, url in enumerate(self.peers))
        for member in members:
            client, peer = self.clients[member], self.peers[member]
            with open(f"etcd-{member}.log", "w") as log:
                self.processes[member] = subprocess.Popen(
                    ["etcd", "--name", f"m{member}", "--data-dir", f"etcd-{member}",
                     "--initial-cluster", cluster,
                     "--listen-client-urls", client, "--advertise-client-urls", client,
                     "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, *self.flags],
                    stdout=log, stderr=log)

    def kill(self, *members):
        for member in members:
            self.processes[member].kill()
            self.processes.pop(member).wait()
