"""The `onrecord` command: parse, call, render."""
