"""Numba's cache of machine code on disk, made safe against damaged files and a full disk."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize


class CodeCache(caching.FunctionCache):  # type: ignore[misc]
    """Whatever cannot be loaded is compiled again, and whatever cannot be saved is only used."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _VerifiedCacheFile(vars(self)["_cache_file"])

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(sig, data)


class _VerifiedCacheFile:
    """Store each entry of Numba's `cache_file` with its key and a checksum, and verify both on load.

    Numba writes the index before the data file, and reuses data file names. After a failed or concurrent
    write, the index can therefore map a key to code for another CPU, signature or Numba version.
    """

    def __init__(self, cache_file: Any) -> None:
        self._cache_file, self.flush = cache_file, cache_file.flush

    def save(self, key: Any, data: Any) -> None:
        """Write `data` under `key`: (signature, (target triple, CPU name, CPU features), code hashes)."""
        # Level 0 adds only zlib's checksum. Corrupt machine code would crash or give wrong results.
        self._cache_file.save(key, zlib.compress(serialize.dumps((self._extend_key(key), data)), level=0))

    def load(self, key: Any) -> Any:
        """Return the data saved under `key`, or None if the entry is absent or was saved under another."""
        payload = self._cache_file.load(key)
        if payload is None:
            return None
        stored_key, data = pickle.loads(zlib.decompress(payload))
        return data if stored_key == self._extend_key(key) else None

    def _extend_key(self, key: Any) -> tuple[Any, ...]:
        """Return `key` with the Numba version and the source stamp, which Numba stores in the index only."""
        return key, self._cache_file._version, self._cache_file._source_stamp
