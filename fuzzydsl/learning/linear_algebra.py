"""A truncated singular value decomposition."""

from functools import cached_property

import numpy as np

from fuzzydsl.arrays import Array


class TruncatedSVD:
    """The singular value decomposition `matrix = left * singular_values @ right`, in ascending order.

    It keeps at most `max_rank` components, whose squared singular values exceed `tolerance` times the
    largest. It is computed from the smaller Gram matrix, because LAPACK's SVD fails to converge on some
    matrices with repeated columns.
    """

    def __init__(self, matrix: Array, tolerance: float = 1e-12, max_rank: int | None = None) -> None:
        self._matrix, self._is_wide = matrix, matrix.shape[1] > len(matrix)
        eigenvalues, eigenvectors = np.linalg.eigh(matrix @ matrix.T if self._is_wide else matrix.T @ matrix)
        retained_indices = np.flatnonzero(eigenvalues > tolerance * eigenvalues[-1])[
            -max_rank if max_rank else None :
        ]
        #: The squares of `singular_values`.
        self.eigenvalues: Array = eigenvalues[retained_indices]
        self.singular_values: Array = np.sqrt(self.eigenvalues)
        self._eigenvectors: Array = eigenvectors[:, retained_indices]

    @cached_property
    def left(self) -> Array:
        """The left singular vectors, shaped (row_count, rank)."""
        return self._eigenvectors if self._is_wide else self._project(self._matrix)

    @cached_property
    def right(self) -> Array:
        """The right singular vectors, shaped (rank, column_count)."""
        return (self._project(self._matrix.T) if self._is_wide else self._eigenvectors).T

    def _project(self, matrix: Array) -> Array:
        vectors: Array = matrix @ self._eigenvectors
        vectors /= self.singular_values
        return vectors
