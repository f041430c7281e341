"""What a long job needs: workers, a hard stop, a corpus and a baseline."""
