"""The session state. It is held by the server, so it survives a page reload."""
