"""Measures the peers for the suite: a line of JSON in, a line of JSON out.

Each library is imported once, in a process of its own, which forks for each measurement. So peak
memory counts one library and one piece of work.
"""

import importlib
import json
import multiprocessing
import os
import resource
import sys
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any

from protocol import Request, time_calls

MODULES = {"torch": ["torch_flows", "torch_ops"], "jax": ["jax_flows"]}
processes = multiprocessing.get_context("fork")


def measure(request: Request, modules: list[ModuleType]) -> dict[str, Any]:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: request.threads])  # JAX obeys this
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(request.threads)
    prepare = next(getattr(m, request.kind) for m in modules if hasattr(m, request.kind))
    work = prepare(request)
    if work is None:
        return {}
    times = time_calls(work, request.seconds)
    return {
        "seconds": times[len(times) // 2],
        "slowest_seconds": times[len(times) * 999 // 1000],
        "check": work.check,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def host(names: list[str], connection: Connection) -> None:
    """Serves one library's requests."""
    modules = [importlib.import_module(name) for name in names]
    connection.send("ready")
    while True:
        request = connection.recv()
        child = processes.Process(target=lambda: connection.send(measure(request, modules)))
        child.start()
        child.join()
        if child.exitcode:
            connection.send({})


def main() -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints is no reply
    hosts = {}
    try:
        for library, names in MODULES.items():
            hosts[library], far_end = processes.Pipe()
            processes.Process(target=host, args=(names, far_end)).start()
            far_end.close()
        for connection in hosts.values():
            connection.recv()
        print("ready", file=replies)
        for line in sys.stdin:
            request = Request(**json.loads(line))
            connection = hosts["jax" if request.peer == "jax" else "torch"]
            connection.send(request)
            print(json.dumps(connection.recv()), file=replies)
    finally:
        for child in multiprocessing.active_children():
            child.terminate()


if __name__ == "__main__":
    main()
