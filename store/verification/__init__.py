"""The checks behind `onrecord verify`. They read, and mend nothing."""
