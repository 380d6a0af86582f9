"""Where a job may write. Every file that Avaport writes for a user goes through `destination.py`."""
