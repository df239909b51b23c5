"""Output directories: file ownership, staging and replacement of results."""
