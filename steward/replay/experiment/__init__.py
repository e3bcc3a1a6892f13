"""Tests a candidate against a baseline on recorded days. docs/architecture.md lists the steps."""
