"""Imports that count something other than time keep their weights and their unit in every export."""

import gzip
import json
import re

import pytest


def perf_script(event, *periods):
    stacks = zip(("heavy", "light"), periods)
    return "".join(
        f"app 7 5.0: {period} {event}:\n\t10 {name} (/app)\n\t20 main (/app)\n\n" for name, period in stacks
    ).encode()


def field(number, value):
    """One field of a protocol buffer. All numbers and lengths here fit a byte."""
    return (
        bytes([number << 3, value])
        if isinstance(value, int)
        else bytes([number << 3 | 2, len(value)]) + value
    )


def pprof(quantity, unit, *values):
    message = field(1, field(1, 1) + field(2, 2))
    for number, value in enumerate(values, 1):
        message += field(2, field(1, number) + field(2, value))
        message += field(4, field(1, number) + field(4, field(1, number)))
        message += field(5, field(1, number) + field(2, 2 + number))
    return message + b"".join(field(6, text.encode()) for text in ("", quantity, unit, "heavy", "light"))


def folded_weights(tprof, *files):
    return [
        float(line.split()[-1]) for line in tprof.output("export", "--format=folded", *files).splitlines()
    ]


def through_pprof(tprof):
    tprof.output("export", "-o", "again.pb.gz", "input")
    return "again.pb.gz"


def through_a_recording(tprof):
    screen = tprof.screen("open", "input")
    screen.wait_for("heavy")
    screen.keys("w", "C-u", "saved", "Enter", "q")
    assert screen.wait_for_exit() == 0
    return "saved"


@pytest.mark.parametrize("route", [lambda tprof: "input", through_pprof, through_a_recording])
@pytest.mark.parametrize(
    "content, weights, quantity, unit",
    [
        (perf_script("major-faults", 73, 4), [73, 4], "major-faults", "count"),
        (perf_script("cycles:u", 123456789012, 1), [123456789012, 1], "cycles:u", "count"),
        (pprof("inuse_space", "bytes", 96, 32), [96, 32], "inuse_space", "bytes"),
    ],
    ids=["faults", "cycles", "bytes"],
)
def test_weights_and_units_survive(tprof, folder, route, content, weights, quantity, unit):
    (folder / "input").write_bytes(content)
    name = route(tprof)
    assert folded_weights(tprof, name) == weights
    speedscope = json.loads(tprof.output("export", "--format=speedscope", name))
    (thread,) = speedscope["profiles"]
    assert sorted(thread["weights"], reverse=True) == weights and quantity in speedscope["name"]
    assert thread["unit"] == ("bytes" if unit == "bytes" else "none")
    callgrind = tprof.output("export", "--format=callgrind", name)
    assert f": {quantity} ({unit})\n" in callgrind and f"summary: {sum(weights)}\n" in callgrind
    label = quantity if unit == "count" else unit
    assert f"heavy ({weights[0]} {label}, " in tprof.output("export", "--format=svg", name)
    strings = gzip.decompress(tprof.output("export", "--format=pprof", name, text=False))
    assert field(6, quantity.encode()) + field(6, unit.encode()) in strings


def test_fractions_are_not_rounded_away(tprof, folder):
    (folder / "input").write_text("main;heavy 0.75\nmain;light 0.125\n")
    assert folded_weights(tprof, "input") == [0.75, 0.125]
    assert folded_weights(tprof, through_pprof(tprof)) == [750, 125]
    assert re.search(
        r"millicount(.*\n)*summary: 875\n", tprof.output("export", "--format=callgrind", "input")
    )


def test_times_stay_times_without_a_duration(tprof, folder):
    (folder / "input").write_bytes(pprof("cpu", "nanoseconds", 90, 30))
    (thread,) = json.loads(tprof.output("export", "--format=speedscope", "input"))["profiles"]
    assert (thread["unit"], sorted(thread["weights"])) == ("nanoseconds", [30, 90])


def test_merged_files_keep_a_unit_only_if_they_share_it(tprof, folder):
    (folder / "faults").write_bytes(perf_script("page-faults", 5, 2))
    (folder / "misses").write_bytes(perf_script("cache-misses", 30, 10))
    assert "heavy (10 page-faults, " in tprof.output("export", "--format=svg", "faults", "faults")
    assert "heavy (35 mixed, " in tprof.output("export", "--format=svg", "faults", "misses")
    assert "count different things" in tprof.output("report", "faults", "misses")


def test_a_unit_is_escaped(tprof, folder):
    (folder / "input").write_bytes(pprof("x", "<b>\n", 2, 1))
    assert "<b>" not in tprof.output("export", "--format=svg", "input")
