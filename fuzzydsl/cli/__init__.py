"""The command-line interface: file access, printing and exit codes on top of the Python API."""
