"""From trial records to rows, answers and tables."""
