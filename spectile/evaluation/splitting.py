"""Rows for training, validation and test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from spectile.arrays import Array, Ints, Mask

FOLDS = ("train", "val", "test")
HELD_OUT_SHARE = 0.15  # for each of validation and test, as in the nearest-neighbour paper


@dataclass(frozen=True, eq=False)
class Split:
    """The order of `train` breaks ties."""

    train: Ints
    val: Ints
    test: Ints

    @classmethod
    def of_folds(cls, folds: Array) -> "Split":
        """From each row's fold name. Any other value leaves the row unused."""
        return cls(*(np.flatnonzero(folds == fold) for fold in FOLDS))

    @classmethod
    def of_ids(cls, listed: Mapping[str, Sequence[str]], ids: pl.Series) -> "Split":
        """From lists of ids. Every row with a listed id is taken; unknown ids are passed over."""
        rows = ids.rename("id").to_frame().with_row_index("row")
        joined = (
            pl.DataFrame({"id": listed[fold]}, {"id": pl.String}).join(
                rows, "id", maintain_order="left_right"
            )
            for fold in FOLDS
        )
        return cls(*(frame["row"].to_numpy().astype(np.int64) for frame in joined))

    def listed(self, ids: pl.Series) -> dict[str, list[str]]:
        """The inverse of `of_ids`."""
        return {fold: ids[getattr(self, fold)].to_list() for fold in FOLDS}

    @classmethod
    def of_groups(
        cls, groups: Array, usable: Mask, seed: int, share: float = HELD_OUT_SHARE
    ) -> "Split":
        """Deal the usable rows' groups, whole and in random order, to test and validation.

        A group too large for half of a held-out set trains, so that none dominates one.
        """
        _, group_of, sizes = np.unique(groups[usable], return_inverse=True, return_counts=True)
        quota = max(round(share * len(group_of)), 1)
        room = {"test": quota, "val": quota}
        fold_of = np.full(len(sizes), "train")
        for group in np.random.default_rng(seed).permutation(len(sizes)):
            fold = max(room, key=room.__getitem__)
            if sizes[group] <= min(room[fold], max(quota / 2, sizes.min())):
                fold_of[group] = fold
                room[fold] -= sizes[group]
        folds = np.full(len(usable), "", fold_of.dtype)
        folds[usable] = fold_of[group_of]
        return cls.of_folds(folds)

    @property
    def rows(self) -> Ints:
        return np.concatenate((self.train, self.val, self.test))

    def keep(self, usable: Mask) -> "Split":
        return Split(*(rows[usable[rows]] for rows in (self.train, self.val, self.test)))
