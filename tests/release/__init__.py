"""What holds a later version to the releases: their public names, and what users stored with them.

`python -m tests.release.record`, run with a release's omnitok, writes that release's files.
"""
