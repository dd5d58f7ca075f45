"""omnitok against its peers: `python -m benchmarks --help`.

A suite (`suites/`) lists rows. `rounds` measures each row for every library in turn, each time in
a fresh process (`processes`, `worker`) that times (`timings/`) the library's cheapest calls
(`devkit.adapters`) on real text. `checks` remembers whose ids agree. The `results` are saved,
held against the `targets`, and shown as a `scoreboard`, a full `report` or a `chart`.

Timed processes import this file, so it imports nothing.
"""
