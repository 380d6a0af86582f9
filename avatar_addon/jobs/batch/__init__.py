"""A batch's workers, ledger and report page."""
