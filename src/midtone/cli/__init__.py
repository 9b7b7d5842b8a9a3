"""The command line: parse, call a task, show the result. Heavy imports wait until a command runs."""
