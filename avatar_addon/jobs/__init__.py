"""Commands, and the pipeline that they run."""
