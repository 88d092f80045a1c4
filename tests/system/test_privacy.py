"""tprof shows nobody what they could not have read themselves."""

import pytest


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("options, mode", [((), 0o600), (("--no-values",), 0o644)])
def test_a_dump_with_values_is_private(tprof, start, folder, exists, options, mode):
    if exists:
        (folder / "dump").touch()
        (folder / "dump").chmod(0o644)
    tprof.output("dump", "-o", "dump", *options, "-p", start("sleep", 100).pid, umask=0o022)
    assert (folder / "dump").stat().st_mode & 0o777 == mode
