"""One folder for each study, with its run, its result and its report."""
