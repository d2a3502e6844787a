"""The rating table that users hold."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swar._common.model_file import StoredModel
from swar._common.options import check_float
from swar._common.paths import PathLike
from treed._arrays import Floats
from treed._data.columns import TableLike
from treed._estimator.options import optional
from treed._reports.grids import for_notebook
from treed._reports.sql import Sql
from treed._storage.checks import expect, stored_floats
from treed._storage.schema import load_schema, save_model
from treed._sum.rating.display import tariff_html
from treed._sum.rating.expression import tariff_sql
from treed._sum.rating.sheet import is_sheet, read_sheet, sheet_of, write_sheet
from treed._sum.rating.tariff import Tariff

if TYPE_CHECKING:
    from narwhals.typing import IntoFrame


class RatingTable:
    """A base value and step functions: a model that is all there in its spreadsheet.

    A sum's `rating_table` makes one, and `from_frame` reads one back. Under a log link a row's mean
    is the base times one factor from each term, times its exposure. For two classes that product is
    the odds, and for a Gaussian response the effects add. A value that is in no band of a term,
    such as an unseen level, gets the factor 1 or the effect 0.

    Examples
    --------
    >>> policies = pd.DataFrame({"age": np.arange(2000) % 60 + 20})
    >>> claims = np.where(policies.age <= 30, 6, 2)
    >>> model = treed.TreedSumRegressor(family="poisson", random_state=0).fit(policies, claims)
    >>> sheet = model.rating_table(max_cells=3).to_frame()
    >>> sheet.band[1:].tolist()
    ['(-inf, 30]', '(30, inf]']
    >>> sheet.loc[1, "factor"] *= 1.5
    >>> treed.RatingTable.from_frame(sheet).predict(pd.DataFrame({"age": [25, 50]})).round()
    array([9., 2.])
    """

    def __init__(self, tariff: Tariff) -> None:
        self._tariff = tariff

    def __fitted__(self) -> Tariff:
        return self._tariff

    def __len__(self) -> int:
        return 1 + len(self._tariff.cells)

    def __repr__(self) -> str:
        loss = "" if self.deviance_loss is None else f", deviance_loss={self.deviance_loss:.2g}"
        return f"RatingTable(cells={len(self)}, terms={len(self._tariff.terms)}{loss})"

    def _repr_html_(self) -> str:
        return for_notebook(tariff_html(self._tariff))

    @property
    def deviance_loss(self) -> float | None:
        """How much more deviance to expect than the model has, as a share of the model's.

        It is the table's deviance from the model's predictions at the training rows, over the
        model's own deviance there. It is None for a table that was read from a sheet.
        """
        return self._tariff.deviance_loss

    @classmethod
    def from_frame(cls, frame: IntoFrame) -> RatingTable:
        """Read what `to_frame` gave, after any edits.

        Factors and bands may be changed, and rows added, reordered or removed. Bands that overlap,
        or that leave a gap in a number's own term, are refused. The table then finds its columns
        by name only.

        Parameters
        ----------
        frame : pandas, Polars or Arrow table
            It may have columns of your own.

        Returns
        -------
        RatingTable
        """
        return cls(read_sheet(frame))

    def to_frame(self) -> pd.DataFrame:
        """A row for the base, and one for each band, group of levels or cell of a pair.

        `feature`, `band`
            `(base)` in one row. In the others a column, and an interval such as `(18, 25]`, a JSON
            list of levels such as `["north", null]`, or `missing`.
        `feature_2`, `band_2`
            The same for a pair's second column.
        `factor`
            What the mean is multiplied by, or with classes or trials the odds. A Gaussian table
            has an `effect` that is added.
        `weight`
            The training rows in the cell. It changes no prediction.
        `family`, and any `exposure`, `offset`, `trials` and `classes`
            In the base row: what is predicted. With trials, the family is "successes" or
            "proportions".

        Returns
        -------
        DataFrame
        """
        return sheet_of(self._tariff)

    def predict(self, X: TableLike) -> NDArray[np.generic]:
        """Predict the mean response, or the likelier class.

        Parameters
        ----------
        X : array or data frame
            Rows with the columns that the table uses. A frame's are found by name.

        Returns
        -------
        array of shape (rows,)
        """
        means, classes = self._means(X), self._tariff.classes
        return means if classes is None else classes[means.argmax(axis=1)]

    def predict_proba(self, X: TableLike) -> Floats:
        """Predict the two classes' probabilities.

        Parameters
        ----------
        X : array or data frame
            Rows with the columns that the table uses. A frame's are found by name.

        Returns
        -------
        array of shape (rows, 2)
        """
        if self._tariff.classes is None:
            raise TypeError("predict_proba needs a classifier's table; use predict")
        return self._means(X)

    def to_sql(self, *, dialect: str | None = None) -> str:
        """An expression for `SELECT`: the mean, exposure included, or the second class's chance.

        Parameters
        ----------
        dialect : "duckdb", "postgres", "sqlite", "mysql", "spark" or None
            The database. None is for the first two, and compares text by the column's collation.
            The last two need the `sql` extra.

        Returns
        -------
        str
        """
        return tariff_sql(self._tariff, Sql(dialect))

    def save(self, path: PathLike) -> None:
        """Write the table to one file, atomically. `treed.load` reads it.

        Parameters
        ----------
        path : path
            A name that ends in .csv, .tsv or .xlsx gets the sheet, and any other a model file.
        """
        tariff = self._tariff
        if is_sheet(path):
            write_sheet(sheet_of(tariff), path)
            return
        header = {
            "model": "rating table",
            "sheet": sheet_of(tariff).astype(object).where(pd.notna, None).to_dict("list"),
            "deviance_loss": tariff.deviance_loss,
        }
        bare = replace(tariff, design=replace(tariff.design, features={}, split_on=[]))
        save_model(path, bare, {}, header, {"effects": tariff.effects})

    def _means(self, X: TableLike) -> Floats:
        return self._tariff.means(self._tariff.read(X, "RatingTable"))


def load_rating_table(stored: StoredModel) -> RatingTable:
    """The sheet has the bands. The effects are stored apart, as a factor's log loses a bit."""
    schema, sheet = load_schema(stored), read_sheet(pd.DataFrame(stored.header["sheet"]))
    expect(schema.family.name == sheet.family.name, "it has two families")
    base, *effects = stored_floats(stored, "effects", (len(sheet.cells) + 1,)).tolist()
    cells = [
        replace(cell, effect=effect) for cell, effect in zip(sheet.cells, effects, strict=True)
    ]
    loss = optional(check_float, stored.header, "deviance_loss")
    return RatingTable(Tariff.of(schema, base, cells, sheet.total_weight, loss))
