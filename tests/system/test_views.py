"""The views of `tprof report`, on real processes."""

import csv
import re

import pytest


@pytest.fixture
def ledger(build, start):
    return start(build("ledger.c", "-O0"))


@pytest.fixture
def recorded(ledger, tprof):
    """Runs reports on one recording of the ledger, so that they can be compared exactly."""
    tprof.output("record", "-o", "ledger.tprof", "-p", ledger.pid, "-d", 1)
    return lambda *arguments: tprof.report("ledger.tprof", *arguments)


def test_the_views_agree_with_each_other(ledger, recorded):
    share = pytest.approx(recorded().at(ledger.place("holding")), abs=0.001)
    assert recorded("--view=functions").of("audit") == pytest.approx(share.expected, abs=1)
    audit = pytest.approx(recorded("--view=functions").of("audit"), abs=0.001)

    stacks = recorded("--view=stacks")["rows"]
    assert sum(row["percent"] for row in stacks if "audit" in [f["function"] for f in row["frames"]]) == audit
    assert recorded("--view=tree").of("audit") == audit
    assert recorded("--view=tree", "--bottom-up").of("audit") == audit
    callers = recorded("--view=callers", "--function=audit")["rows"]
    assert (callers[0]["role"], callers[0]["function"], callers[0]["percent"]) == ("caller", "hold", audit)
    assert recorded("--view=source", "--function=ledger.c").at(ledger.place("holding")) == share
    call = max(recorded("--view=instructions", "--function=hold")["rows"], key=lambda row: row["percent"])
    assert re.fullmatch(r"call\w* 0x\w+ <audit>", call["text"]) and call["percent"] == audit
    assert recorded("--focus=audit")["kept_percent"] == audit
    assert recorded("--without=audit")["speedup"] == pytest.approx(100 / (100 - audit.expected), rel=0.001)


def test_a_wait_names_its_lock_and_what_the_owner_did(ledger, recorded):
    wait = recorded("--view=waits", "--metric=sync")["rows"][0]
    assert (wait["line"], wait["syscall"], wait["object"]) == (ledger.line("waiting"), "futex", "ledger_lock")
    assert wait["sync_wait_count"] > 5
    assert wait["owner_lines"][0]["function"] == "spin_us"


def test_threads_and_ranges_of_time_choose_the_samples(ledger, recorded):
    threads = {row["name"]: row for row in recorded("--view=threads")["rows"]}
    assert threads["holder"]["cpu_seconds"] > threads["ledger"]["cpu_seconds"]
    holder = recorded("--threads=hold*")
    assert (holder["threads"], holder.of("main")) == (1, 0)

    place = ledger.place("holding")
    parts = [recorded(option, "300ms").at(place, "seconds") for option in ("--to", "--from")]
    assert sum(parts) == pytest.approx(recorded().at(place, "seconds"), abs=0.005)
    assert recorded("--last=250ms")["seconds"] == pytest.approx(0.25, abs=0.05)


def test_snapshots_show_the_arguments_of_their_moment(ledger, tprof, engine):
    report = tprof.report(
        "-p", ledger.pid, "-d", 1.5, "--view=snapshots", "--threads=holder", "--engine", engine
    )
    audits = [frame for row in report["rows"] for frame in row["frames"] if frame["function"] == "audit"]
    assert len(report["rows"]) == 20
    assert "account=4711" in [frame.get("arguments") for frame in audits]


def test_the_metrics_of_er_print_stand_under_a_total(ledger, recorded, tprof):
    columns = "self_cpu_seconds,cpu_seconds,sync_wait_seconds,sync_wait_count,function,place"
    text = tprof.output("report", "ledger.tprof", "--columns", columns, "--sort=sync_wait_seconds", "--top=0")
    assert re.search(r"^ +([\d.]+) +\1 +[\d.]+ +~\d+  <Total>$", text, re.MULTILINE)
    assert re.search(rf"~\d+  main +{ledger.place('waiting')}$", text, re.MULTILINE)


def test_the_source_view_annotates_the_whole_file(recorded, tprof):
    text = tprof.output("report", "ledger.tprof", "--view=source", "--function=ledger.c")
    assert re.search(r"^ +2  #include <pthread.h>$", text, re.MULTILINE)
    assert re.search(r"^ +\d+\.\d .* audit\(4711\);", text, re.MULTILINE)


def test_csv_has_the_rows_of_json(recorded, tprof):
    rows = list(
        csv.DictReader(tprof.output("report", "ledger.tprof", "--format=csv", "--top=0").splitlines())
    )
    wanted = recorded()["rows"]
    assert [(row["function"], int(row["line"])) for row in rows] == [
        (r["function"], r["line"]) for r in wanted
    ]
    assert list(rows[0]) == list(wanted[0])


def test_a_short_run_says_how_many_more_would_settle_it(build, tprof):
    text = tprof.output("report", "--", build("phases.c"), 2)
    more, total = map(int, re.search(r"(\d+) more runs? would settle .*--repeat (\d+)", text).groups())
    assert total == more + 1


def test_the_source_view_takes_a_function_by_its_name(tprof, start, build):
    target = start(build("phases.c"))
    report = tprof.report("-p", target.pid, "-d", 0.3, "--view=source", "--function=main")
    assert report.at(target.place("heavy")) > 0
