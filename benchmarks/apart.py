"""The peers that have no build for our Python. They run in a process of the older one that PEER_PYTHON names."""

import os
import pickle
import statistics
import subprocess
import sys
import time
import warnings
from functools import cache

PYTHON = os.environ.get("PEER_PYTHON")
PEERS = ("glum", "rustystats", "YDF")
_kept = []


def timed(job, repeats):
    """The median time after one run to warm up, and the answer."""
    answer, seconds = job(), []
    time.sleep(0.3)  # for the idle threads of whatever ran before to stop spinning
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), answer


def keep(job):
    """So that sending a job's table is no part of its time."""
    _kept[:] = [job]


def run_kept():
    _kept[0]()


@cache
def _process():
    command = [PYTHON, "-c", "import apart; apart.serve()"]
    return subprocess.Popen(command, cwd=os.path.dirname(__file__), stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def call(function, *arguments):
    """In the older Python, which cannot import deviance."""
    process = _process()
    try:
        pickle.dump((function, arguments), process.stdin)
        process.stdin.flush()
        answer = pickle.load(process.stdout)
    except BaseException:  # as when it has run out of time
        process.kill()
        process.wait()
        _process.cache_clear()
        raise
    if isinstance(answer, Exception):
        raise answer
    return answer


def serve():
    import peers
    from tables import make_table

    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # for whatever a peer prints
    warnings.simplefilter("ignore")
    peers.glum(make_table(200, 2, (3,), seed=0), "binomial")  # its imports and threads
    while sys.stdin.buffer.peek():
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = function(*arguments)
        except Exception as error:
            answer = error
        pickle.dump(answer, answers)
        answers.flush()
