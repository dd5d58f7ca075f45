"""Tests that install a large framework or cross-build. `make test-ecosystem` runs them."""
