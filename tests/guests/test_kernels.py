"""tprof on Debian's kernels, with the settings that only a machine of one's own can try.

Each guest boots once and runs the whole script. Emulation is slow and uneven, so the tolerances are wide,
and the rate is fixed where shares are compared.
"""

import re

import pytest
from guest import RELEASES, boot
from harness import TARGETS, Program
from harness.tracing import FAULTS

PHASES = Program(TARGETS / "phases", TARGETS / "phases.c")
USERS = ["root", "user"]

# A Yama scope of 3 lasts until the next boot, so it comes last.
SCRIPT = r"""
profile() { # NAME WHO OPTIONS: of the present target
    tallies $1_before
    section $1 $2 "tprof report --format json --top 0 $3 -p $target"
    tallies $1_after
}

section paranoia root 'cat /proc/sys/kernel/perf_event_paranoid'
for who in root user; do
    section doctor_$who $who 'tprof doctor'

    start $who phases
    profile shares_$who $who '-F 100 -d 5'
    stop

    start $who 'transfers writev'
    profile writes_$who $who '-d 2 --engine ptrace'
    stop

    start $who 'knots ring'
    sleep 1
    section deadlock_$who $who "tprof dump --format json -p $target"
    stop

    start $who waiters
    sleep 1
    section waits_$who $who "tprof dump --format json -p $target"
    section waits_again_$who $who "tprof dump --format json -p $target"
    tallies waiters_$who
    killall holder
    stop

    section counts_$who $who \
        'tprof report --format json --view calls --count crunch --count tidy -- phases 50'
    section children_$who $who "tprof report --format json --top 0 -- sh -c 'phases 200; true'"
done

start user phases
section perf_denied user "tprof report -d 1 --engine perf -p $target"
echo 1 >/proc/sys/kernel/perf_event_paranoid
profile perf_allowed user '-F 100 -d 5'
echo 3 >/proc/sys/kernel/perf_event_paranoid
stop

start user 'taskset 1 phases'
tallies one_processor_before
section one_processor user "taskset 1 tprof report --format json --top 0 -F 100 -d 5 -p $target"
tallies one_processor_after
stop

echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/limited
echo 20000 100000 >/sys/fs/cgroup/limited/cpu.max
for who in root user; do
    start $who 'knots contention'
    echo $target >/sys/fs/cgroup/limited/cgroup.procs
    section limited_dump_$who $who "timeout -s KILL 60 tprof dump --format json -p $target"
    profile limited_threads_$who $who '-d 4'
    stop
    start $who phases
    echo $target >/sys/fs/cgroup/limited/cgroup.procs
    profile limited_$who $who '-F 100 -d 8'
    stop
done

# The stop that the search for loops asks for comes only when the limit is lifted.
start user untouched
echo $target >/sys/fs/cgroup/limited/cgroup.procs
echo 1000 1000000 >/sys/fs/cgroup/limited/cpu.max
sleep 0.5
(sleep 2.3; echo max >/sys/fs/cgroup/limited/cpu.max) &
section starved_dump user "tprof dump --format json -p $target"
stop

su user -c 'exec sleep 1000' &
stranger=$!
for scope in 1 2 3; do
    echo $scope >/proc/sys/kernel/yama/ptrace_scope
    for who in root user; do
        section yama_doctor_${scope}_$who $who 'tprof doctor'
        section yama_attach_${scope}_$who $who "tprof report --format json -d 0.5 -p $stranger"
        section yama_dump_${scope}_$who $who "tprof dump --format json -p $stranger"
        section yama_start_${scope}_$who $who "tprof report --format json --top 0 -- sh -c 'phases 200; true'"
    done
    start user phases
    section yama_invited_$scope user "tprof report --format json --top 0 -d 1 -p $target"
    stop
done
"""


@pytest.fixture(scope="module", params=RELEASES)
def kernel(request):
    return request.param


@pytest.fixture(scope="module")
def guest(build, kernel):
    return boot(
        build, kernel, "amd64", ["phases.c", "transfers.c", "knots.c", "waiters.c", "untouched.c"], SCRIPT
    )


def growth(guest, name):
    return guest[f"{name}_after"].tallies - guest[f"{name}_before"].tallies


def assert_true_shares(guest, name, engine):
    report, spent = guest[name].json, growth(guest, name)
    marks = "heavy", "asleep", "light"
    truth = {mark: 100 * spent[mark] / sum(spent[each] for each in marks) for mark in marks}
    assert {mark: report.at(PHASES.place(mark)) for mark in marks} == pytest.approx(truth, abs=12)
    assert report["engine"] == engine and report.complete_percent > 98


def finding(section, topic):
    """The verdict of doctor on a topic, and its text."""
    found = re.search(rf"^(\w+) +{topic} +(.*(\n +.*)*)", section.output, re.M)
    return found[1], " ".join(found[2].split())


@pytest.mark.parametrize("who, engine", [("root", "perf"), ("user", "ptrace")])
def test_shares_are_true(guest, who, engine):
    assert_true_shares(guest, f"shares_{who}", engine)


@pytest.mark.parametrize("who", USERS)
def test_long_writes_are_whole(guest, who):
    assert guest[f"writes_{who}"].json.of("move_for_ever") > 0
    done = growth(guest, f"writes_{who}")
    assert done["calls"] and not any(done[fault] for fault in FAULTS), done


@pytest.mark.parametrize("who", USERS)
def test_a_deadlock_is_found(guest, who):
    assert [len(cycle) for cycle in guest[f"deadlock_{who}"].json["deadlocks"]] == [2]


@pytest.mark.parametrize("who", USERS)
@pytest.mark.parametrize("dump", ["waits", "waits_again"])
def test_waits_have_their_calls_and_far_ends(guest, who, dump):
    dumped, child = guest[f"{dump}_{who}"].json, guest[f"waiters_{who}"].tallies["child"]
    expected = {
        "mutex": ("futex", dumped["pid"]),
        "timed": ("futex", dumped["pid"]),
        "flock": ("flock", child),
        "range": ("fcntl", child),
        "child": ("wait4", child),
        "poll": ("poll", None),
        "sleep": ("clock_nanosleep", None),
    }
    threads = {thread["name"]: thread for thread in dumped["threads"]}
    assert {
        name: (threads[name]["syscall"], threads[name]["waiting_for"]["owner"]) for name in expected
    } == expected


@pytest.mark.parametrize("who", USERS)
def test_children_are_followed(guest, who):
    assert guest[f"children_{who}"].json.at(PHASES.place("heavy")) > 10


def test_debians_paranoia_denies_perf_to_a_user_and_the_advice_helps(guest):
    assert guest["paranoia"].output.strip() == "3"
    verdict, advice = finding(guest["doctor_user"], "perf engine")
    assert verdict == "limited" and re.search("paranoid is 3.*set it to 1", advice)
    assert finding(guest["doctor_root"], "perf engine")[0] == "ok"
    assert guest["perf_denied"].status == 1 and "perf_event_paranoid" in guest["perf_denied"].text
    assert_true_shares(guest, "perf_allowed", "perf")


@pytest.mark.parametrize("who", USERS)
def test_calls_are_counted_where_doctor_says_so(guest, kernel, who):
    verdict, advice = finding(guest[f"doctor_{who}"], "call counts")
    counted = guest[f"counts_{who}"]
    if kernel == "5.10" or who == "user":
        cause = "Linux 5.13" if kernel == "5.10" else "perf_event_paranoid"
        assert (verdict, counted.status) == ("no", 1) and cause in advice and cause in counted.text
    else:
        assert verdict == ("ok" if kernel == "6.12" else "limited")
        assert {row["function"]: row["calls"] for row in counted.json["rows"]} == {"crunch": 50, "tidy": 50}


def test_doctor_knows_what_the_kernel_lacks(guest, kernel):
    assert finding(guest["doctor_user"], "timing")[0] == ("ok" if kernel == "6.12" else "limited")
    assert finding(guest["doctor_root"], "timing")[0] == "ok"
    assert finding(guest["doctor_root"], "file locks")[0] == ("limited" if kernel == "5.10" else "ok")
    assert (
        finding(guest["doctor_user"], "sleepers")[0] == finding(guest["doctor_user"], "children")[0] == "ok"
    )


def test_a_user_shares_one_processor_with_the_target(guest):
    assert_true_shares(guest, "one_processor", "ptrace")


@pytest.mark.parametrize("who", USERS)
def test_a_throttled_target(guest, who):
    assert len(guest[f"limited_dump_{who}"].json["threads"]) == 6
    assert guest[f"limited_threads_{who}"].json["samples"] > 100
    assert growth(guest, f"limited_threads_{who}")["rounds"]
    assert_true_shares(guest, f"limited_{who}", "perf" if who == "root" else "ptrace")


def test_a_dump_waits_for_a_thread_that_is_throttled_for_long(guest):
    [thread] = guest["starved_dump"].json["threads"]
    assert (thread["state"], thread["frames"][0]["function"]) == ("running", "compute")


@pytest.mark.parametrize("scope", [1, 2, 3])
@pytest.mark.parametrize("who", USERS)
def test_yama_refuses_with_the_advice_of_doctor(guest, scope, who):
    verdict, advice = finding(guest[f"yama_doctor_{scope}_{who}"], "attaching")
    attached, dumped = guest[f"yama_attach_{scope}_{who}"], guest[f"yama_dump_{scope}_{who}"]
    if who == "root" and scope < 3:
        assert verdict == "ok" and attached.json["samples"] and dumped.json["threads"]
        return
    assert verdict == ("limited" if scope == 1 else "no") and f"ptrace_scope is {scope}" in advice
    for refused in attached, dumped:
        assert refused.status == 1 and advice in refused.text


@pytest.mark.parametrize("scope", [1, 2, 3])
@pytest.mark.parametrize("who", USERS)
def test_a_started_command_under_yama(guest, scope, who):
    started = guest[f"yama_start_{scope}_{who}"]
    if scope <= {"root": 2, "user": 1}[who]:
        assert started.json.at(PHASES.place("heavy")) > 10
    else:
        assert started.status == 1 and f"ptrace_scope is {scope}" in started.text


def test_a_target_may_invite_its_tracer_only_at_scope_1(guest):
    assert guest["yama_invited_1"].json.at(PHASES.place("heavy")) > 10
    assert guest["yama_invited_2"].status == guest["yama_invited_3"].status == 1
