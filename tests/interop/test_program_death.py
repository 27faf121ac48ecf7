"""What pytest shows when a program under test dies."""

import pytest

pytestmark = pytest.mark.posix_only("programs on the clock are not supported on Windows yet")


def test_a_death_fails_the_test_and_the_report_has_the_output(pytester):
    pytester.makepyfile("""
        import sys
        CRASHES = [sys.executable, "-c", "import time; print('ready'); time.sleep(60); print(1 / 0)"]

        def test_dies(clock, start_program):
            start_program(CRASHES, ready="ready", name="bridge")
            clock.advance(61)

        def test_ends_as_it_should(clock, start_program):
            assert start_program(CRASHES).wait() == 1
    """)
    result = pytester.runpytest_subprocess("-p", "no:hypothesispytest", timeout=60)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(
        ["*bridge exited with code 1 while the test needed it*", "*output of bridge*", "ZeroDivisionError*"]
    )
