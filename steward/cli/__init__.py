"""The command line: parse, call, render. Commands import what they need when they run."""
