"""The suites, by their names on the command line.

A suite is a module with `rows(workload)`; the first line of its docstring captions its tables.
To add one, write that module, list it here, and put any new timed loop in `benchmarks.timings`.
"""

from benchmarks.suites import decode, first_pass, long_run, short_call, startup, two_cores, warm

SUITES = {
    "first-pass": first_pass,
    "warm": warm,
    "startup": startup,
    "short-call": short_call,
    "decode": decode,
    "long-run": long_run,
    "two-cores": two_cores,
}
