"""Runs the command line as `python -m homeact`."""

from homeact.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
