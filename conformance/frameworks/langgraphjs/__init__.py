"""LangGraph.js: its two suites, which use the models of LangGraph's, and the Node process that holds the store."""
