"""Pure logic: the answer record, grading, statistics and the gate's decision."""
