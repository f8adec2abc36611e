"""The host keeps its threads, processes, signals and memory."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from crewlog import KnowledgeBase, LimitError, TimeLimitError

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork or /proc")


def engines():
    with KnowledgeBase(sandbox=False) as kb:
        return len(kb.query("thread_property(_, status(_))"))


def test_eight_threads_ask_and_tell_in_shared_and_own_kbs(kb):
    def work(number):
        with KnowledgeBase() as own:
            for step in range(10):
                for each in (kb, own):
                    each.tell(f"Robot r{number}x{step} completed docking")
                    each.tell(f"at(r{number}x0, place{step})")
                    assert each.query("at(R, P)", R=f"r{number}x0") == [{"P": f"place{step}"}]
                assert len(list(own.solutions("score(process(R, docking), _)"))) == step + 1
            with pytest.raises(TimeLimitError):
                own.query("repeat, fail", seconds=0.01)

    with pytest.raises(TimeLimitError):  # The ticker takes an engine when it is first needed.
        kb.query("repeat, fail", seconds=0.01)
    before = engines()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert len(kb.query("process(R, docking)")) == 80
    assert engines() <= before


def test_a_thread_has_the_stack_limit_and_can_continue_anothers_solutions(kb):
    numbers = kb.solutions("between(1, inf, N), score(process(uav1, moving), _)")
    with ThreadPoolExecutor(1) as pool:
        assert [next(numbers), pool.submit(next, numbers).result()] == [{"N": 1}, {"N": 2}]
        with pytest.raises(LimitError, match="512 MB"):
            pool.submit(kb.query, "length(_, 30000000)").result()


def test_threads_may_take_turns_at_solutions(host):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        kb = KnowledgeBase()
        numbers = kb.solutions("between(1, 6, N), \\\\+ count(process(N, N), _)")
        with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as two:
            pools = [None, one, two] * 2
            found = [p.submit(next, numbers).result() if p else next(numbers) for p in pools]
            print([answer["N"] for answer in found], list(numbers))
    """
    assert host(script) == ["[1, 2, 3, 4, 5, 6] []"]


def test_tables_are_never_stale(kb):
    kb.tell(":- table way/2. way(A, C) :- way(A, B), link(B, C). way(A, B) :- link(A, B).")
    with ThreadPoolExecutor(1) as pool:
        for number in range(3):
            pool.submit(kb.tell, f"link({number}, {number + 1})").result()
            assert len(kb.query("way(0, X)")) == number + 1
            assert len(pool.submit(kb.query, "way(0, X)").result()) == number + 1


def test_abandoned_solutions_give_their_engines_back(kb):
    before = engines()
    for _ in range(50):
        next(kb.solutions("repeat"))
    assert engines() <= before + 2


def test_prolog_may_start_in_a_thread_and_the_host_exit_amid_answers(host):
    script = """
        import threading
        kb = KnowledgeBase()
        thread = threading.Thread(target=kb.query, args=["true"])
        thread.start(); thread.join()
        numbers = kb.solutions("between(1, inf, N)")
        print(next(numbers), kb.query("atom_length(abc, N)"))
    """
    assert host(script) == ["{'N': 1} [{'N': 3}]"]


@linux_only
def test_the_host_is_left_as_it_was_and_ctrl_c_stops_a_goal(host):
    script = """
        import locale, logging, os, re, signal, sys, threading
        def state():
            caught = re.search(r"SigCgt:\\s*(\\w+)", open("/proc/self/status").read())[1]
            handlers = [signal.getsignal(number) for number in signal.valid_signals()]
            return (int(caught, 16) % 2**31, handlers, sys.exit, logging.root.handlers[:],
                    locale.setlocale(locale.LC_ALL))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGUSR2, lambda *_: sys.exit("own handler"))
        kb, before = KnowledgeBase(), state()
        kb.query("true")
        for number in (signal.SIGINT, signal.SIGUSR2):
            threading.Timer(0.1, os.kill, [os.getpid(), number]).start()
            try:
                kb.query("catch((repeat, fail), _, true)", seconds=None)
            except (KeyboardInterrupt, SystemExit) as error:
                print(repr(error))
        print(state() == before, kb.query("X = 1"))
    """
    assert host(script, env={**os.environ, "LC_ALL": "C.UTF-8"}) == [
        "KeyboardInterrupt()",
        "SystemExit('own handler')",
        "True [{'X': 1}]",
    ]


@linux_only
def test_children_by_fork_and_by_spawn_can_ask(host, path):
    script = """
        import multiprocessing, sys
        def ask(kb):
            try:
                kb.query("repeat, fail", seconds=0.01)
            except TimeLimitError:
                kb.query("between(1, 50000, N), atom_concat(a, N, _), fail")
                [answer] = kb.query("statistics(agc, Collections)")
                print(kb.query("process(R, flying)"), answer["Collections"] > 0, flush=True)
        if __name__ == "__main__":
            kb = KnowledgeBase(sys.argv[1])
            kb.query("process(R, P)")
            for method in ("fork", "spawn"):
                child = multiprocessing.get_context(method).Process(target=ask, args=[kb])
                child.start(); child.join()
    """
    assert host(script, path) == ["[{'R': 'uav1'}] True"] * 2


@linux_only
def test_memory_stays_flat(host, path):
    script = """
        import sys
        kb = KnowledgeBase(sys.argv[1])
        def megabytes(start):
            for n in range(start, start + 3000):
                kb.query(f"atom_length(goal{n}{'é' * 1000}, N)")
                kb.query("Copy = Names", Names=[f"{n} {part} {'é' * 1000}" for part in range(4)])
            return int(open("/proc/self/statm").read().split()[1]) / 256
        settled = max(megabytes(0), megabytes(3000))
        print(megabytes(6000) - settled)
    """
    assert float(host(script, path)[0]) < 8  # Keeping the names would take 15.


@pytest.mark.parametrize(
    ("prelude", "message"),
    [
        ("os.environ['SWI_HOME_DIR'] = os.path.dirname(__file__)", "SWI_HOME_DIR is"),
        (
            "os.environ['PATH'] = ''; os.path.exists = ctypes.util.find_library = lambda _: None",
            "apt install swi-prolog-nox",
        ),
    ],
)
def test_without_prolog_one_line_says_what_to_do(host, prelude, message):
    script = f"""
        import ctypes.util, os
        kb = KnowledgeBase()
        {prelude}
        try:
            kb.query("true")
        except SetupError as error:
            print(error)
    """
    [line] = host(script)
    assert message in line


def test_plunit():
    suite = Path(__file__).with_name("test_library.plt")
    command = ["swipl", "--on-warning=status", "-g", "run_tests", "-t", "halt", suite]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's stack_t")
def test_no_engine_leaves_a_signal_stack_behind(host):
    """Once the engine had freed it, the host's next signal would be written over the heap."""
    kept = host(
        """
        import ctypes, threading

        def signal_stack():
            stack = (ctypes.c_size_t * 3)()
            ctypes.CDLL(None).sigaltstack(None, stack)
            return stack[0]

        def ask():
            before = signal_stack()
            for _ in range(2):
                answers = kb.solutions("between(1, 3, N)")
                print(next(answers) and signal_stack() == before, end=" ")
                print(list(answers) and signal_stack() == before)

        kb = KnowledgeBase()
        kb.query("true")
        ask()
        threading.Thread(target=ask).start()
        """
    )
    assert kept == ["True True"] * 4
