"""`fuzzydsl serve`: a local web interface to the functions that the commands call.

`state` holds the session's data and needs no UI library. `widgets` and `pages` display it.
"""
