"""The benchmark that scripts/bench runs. docs/performance.md has the method."""
