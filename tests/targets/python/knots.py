"""Ways to be stuck or idle, chosen by sys.argv[1]."""

import concurrent.futures
import ctypes
import gc
import multiprocessing
import queue
import re
import sys
import threading
import time

from target import ready, spawn

ink, paper = threading.RLock(), threading.RLock()


class Press:
    def __init__(self):
        self.guard = threading.Lock()

    def use(self):
        with self.guard:  # mark: guard
            time.sleep(1000)


def take_both(first, second, both_have_one):
    with first:
        both_have_one.wait()
        second.acquire()  # mark: both


def deadlock():
    barrier = threading.Barrier(2)
    writer = spawn("the writer with a long name", take_both, ink, paper, barrier)
    spawn("drucker-ä", take_both, paper, ink, barrier)
    ready()
    writer.join()


def private_locks():
    barrier, locks = threading.Barrier(2), (threading.RLock(), threading.RLock())
    spawn("one", take_both, *locks, barrier)
    ready()
    take_both(*reversed(locks), barrier)


def notified():
    def notify():
        with news:
            news.notify()
            ink.acquire()

    news = threading.Condition()
    with ink, news:
        spawn("notifier", notify)
        ready()
        news.wait()


def ownerless():
    press = Press()
    for number in range(3):
        spawn(f"printer {number}", press.use)
    ready()
    time.sleep(1000)


def spin():
    while True:
        sum(range(1000))  # mark: spin


def greedy():
    spawn("spinner", spin)
    ready()
    while True:
        time.sleep(0.001)  # mark: starved


def two_loops():
    spawn("spinner", spin)
    ready()
    spin()


def doze():
    while True:
        time.sleep(0.01)


def backtracking():
    pattern = re.compile("(a+)+b")
    spawn("shut out", doze)
    ready()
    pattern.match("a" * 99)  # mark: match


def polling():
    ready()
    while not gc.garbage:
        time.sleep(0.02)  # mark: poll


def consume(jobs):
    jobs.get()


def borrow(connections):
    consume(connections)


def pools():
    executor = concurrent.futures.ThreadPoolExecutor(1, "executor")
    executor.submit(int).result()
    spawn("consumer", consume, queue.Queue())
    spawn("borrower", borrow, queue.Queue())
    ready()
    time.sleep(1000)


def family():
    child = multiprocessing.get_context("fork").Process(target=spin)
    child.start()
    ready()
    child.join()


def callbacks():
    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
    def called(_):
        sum(range(300000))  # mark: called

    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    ready()
    while True:
        libc.pthread_create(ctypes.byref(thread), None, called, None)
        libc.pthread_join(thread, None)


def descend(depth):
    if depth:
        descend(depth - 1)
    ready()
    spin()


def deep():
    sys.setrecursionlimit(5000)
    descend(2000)


def damaged():
    gc.disable()
    ready()
    ctypes.c_ulong.from_address(id(damaged.__code__) + object.__basicsize__ - 8).value = 8
    time.sleep(1000)


globals()[sys.argv[1]]()
