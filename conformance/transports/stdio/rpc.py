"""What the client and the server share: the error codes of JSON-RPC 2.0, and one notification."""

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
NO_SUCH_METHOD = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

RENEWAL = "statecert/renew"
"""The notification by which a served store says that it has begun another of the calls that a request stands for."""
