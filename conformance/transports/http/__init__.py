"""The protocol over HTTP: the client, and the server of `statecert serve`. Other targets never load these."""
