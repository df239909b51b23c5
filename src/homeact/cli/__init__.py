"""The command line: argument parsing, help and sweeps."""
