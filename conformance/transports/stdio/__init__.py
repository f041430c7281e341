"""The protocol as lines of JSON-RPC on the stdin and stdout of a child process."""
