"""The work behind the `cisbwe` command: which files to read, and which to write."""
