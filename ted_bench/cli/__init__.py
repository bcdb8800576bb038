"""The `ted-bench` command: argument parsing, terminal output and exit codes."""
