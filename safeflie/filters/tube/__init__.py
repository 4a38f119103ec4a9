"""The linear tube filter. docs/guarantee.md states and proves its promise."""
