"""Holds this version to its two promises.

A program that follows the last release's manual keeps working, unless the changelog says what to
change. What users stored with any release still opens.

`python -m tests.release.record`, run with a release's omnitok, writes that release's files.
"""
