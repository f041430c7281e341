"""Jobs: the stages put together, with a time budget, workers, a corpus and a baseline."""
