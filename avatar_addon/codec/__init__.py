"""The compressed streams. docs/format.md is their specification."""
