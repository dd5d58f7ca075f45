"""Other processors, systems and interpreters. These builds are slow: run `make platforms`."""
