"""The suites of LangGraph: its checkpointers and its stores."""
