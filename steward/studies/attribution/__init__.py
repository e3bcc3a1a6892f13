"""Where the return went: recorded decisions re-scored through later prices."""
