"""The real sets of outcomes and durations, and the peers that are fitted to them."""

import warnings
from functools import cached_property

import numpy as np
import pandas as pd
from harness import DATA
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

SETS = "strands", "frc2017", "frc2024", "graspa", "mapf", "Production"
FIELDS = "case", "robot", "process", "outcome", "start", "duration"
HALF_LIVES = 600, 7200, 86400, 7 * 86400, 60 * 86400
TREES = [
    {"n_estimators": trees, "num_leaves": leaves, "min_child_samples": 30}
    for trees, leaves in ((60, 7), (200, 7), (100, 31), (300, 31))
]


def load(name):
    """A set's rows in time order or, if it has no times, with its cases in a random order."""
    if name == "Production":
        log = pd.read_csv(DATA / "logs" / "Production.csv")
        log = log[log["Qty_Rejected"].str.isdigit()]
        start, end = (
            (pd.to_datetime(log[f"{which} Timestamp"]) - pd.Timestamp(0)).dt.total_seconds()
            for which in ("Start", "Complete")
        )
        columns = log["Case ID"], log["Resource"], log["Activity"], (log["Qty_Rejected"] == "0") * 1
        rows = pd.DataFrame(dict(zip(FIELDS, (*columns, start, end - start), strict=True)))
        rows["report_type"], rows["rework"] = log["Report_Type"], log["Rework"].fillna("no")
        rows["quantity"] = log["Qty_Completed"].astype(float)
    else:
        rows = pd.read_csv(DATA / "outcomes" / f"{name}.csv")
    if name == "frc2024":
        start = (pd.to_datetime(rows["start"]) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        rows = rows.assign(start=start, outcome=(rows["outcome"] == "success") * 1)
    if "start" in rows:
        return rows.sample(frac=1, random_state=0).sort_values("start", kind="stable")
    cases = pd.factorize(rows["case"])[0]
    order = np.random.default_rng(0).permutation(cases.max() + 1)[cases]
    return rows.iloc[np.argsort(order, kind="stable")]


class Split:
    """The first 70% of some rows to learn from, and the rest to predict."""

    def __init__(self, rows):
        self.rows = rows.reset_index(drop=True)
        self.keys = [key for key in rows if key not in FIELDS]
        self.cut = self._cut(len(rows))
        self.won = self.rows["outcome"].to_numpy() == 1

    def _cut(self, count):
        """Near 70% of the first rows, where it parts no case of an untimed set."""
        cut, cases = int(0.7 * count), self.rows["case"]
        while "start" not in self.rows and cases[cut] == cases[cut - 1]:
            cut += 1
        return cut

    @cached_property
    def known_at(self):
        """When each outcome can be told: at its end, and never before a later start."""
        return (self.rows["start"] + self.rows.get("duration", 0)).to_numpy()

    def events(self):
        """`(row, is_told)` in time order: each row is asked about, and later told."""
        count = len(self.rows)
        order = np.argsort(np.append(self.rows["start"], self.known_at), kind="stable")
        return zip((order % count).tolist(), (order >= count).tolist(), strict=True)

    @cached_property
    def labels(self):
        """The robot, process and pair of each row, and each category of its context, as numbers."""
        rows = self.rows.assign(pair=self.rows["robot"] + " " + self.rows["process"])
        texts = [key for key in self.keys if rows[key].dtype.kind not in "if"]
        keys = "robot", "process", "pair", *texts
        return {key: pd.factorize(rows[key].fillna(""))[0] for key in keys}

    @cached_property
    def faded(self):
        """Shape (rows, robot or process or pair, half-lives and then none, 2): wins and losses."""
        rates = np.append(np.log(2) / np.array(HALF_LIVES), 0)[:, None]
        labels = np.transpose([self.labels[key] for key in ("robot", "process", "pair")])
        sums, times = (
            np.zeros((3, labels.max() + 1, len(rates), 2)),
            np.zeros((3, labels.max() + 1)),
        )
        faded, starts = np.zeros((len(labels), 3, len(rates), 2)), self.rows["start"].to_numpy()
        for row, is_told in self.events():
            at, now = (np.arange(3), labels[row]), (self.known_at if is_told else starts)[row]
            sums[at] *= np.exp(-rates * (now - times[at])[:, None, None])
            times[at] = now
            if is_told:
                sums[*at, :, int(not self.won[row])] += 1
            else:
                faded[row] = sums[at]
        return faded

    def features(self, online):
        """For a linear model, and for trees with the positions of their categories."""
        numbers = self.rows[[key for key in self.keys if key not in self.labels]].to_numpy(float)
        numbers = np.log1p(numbers)
        numbers = (numbers - numbers[: self.cut].mean(0)) / (numbers[: self.cut].std(0) + 1e-9)
        if online:
            numbers = np.hstack([numbers, np.log1p(self.faded).reshape(len(numbers), -1)])
        count = len(numbers)
        hot = [
            sparse.csr_array((np.ones(count), (range(count), of))) for of in self.labels.values()
        ]
        linear = sparse.csr_matrix(sparse.hstack([*hot, sparse.csr_array(numbers)]))
        return linear, np.column_stack([*self.labels.values(), numbers]), [*range(len(hot))]

    def tuned(self, predictors, loss):
        """The loss on the later rows of the predictor that does best within the earlier ones."""
        inner, cut, rows = self._cut(self.cut), self.cut, np.arange(len(self.rows))
        with warnings.catch_warnings(action="ignore"):
            best = min(
                predictors, key=lambda p: loss(p(rows[:inner], rows[inner:cut]), rows[inner:cut])
            )
            return loss(best(rows[:cut], rows[cut:]), rows[cut:])

    def log_loss(self, chances, rows):
        return -np.log(np.where(self.won[rows], chances, 1 - chances).clip(1e-6)).mean()

    def peer_log_losses(self, online):
        """Of smoothed (if online, fading) counts, logistic regression and LightGBM."""
        linear, table, categories = self.features(online)
        won = self.won

        def counts(weight, fading):
            def predict(train, test):
                chance = won[train].mean()
                for scope, key in ((1, "process"), (2, "pair")):
                    labels = self.labels[key]
                    size = labels.max() + 1
                    wins, losses = (
                        np.bincount(labels[train], w[train], size)[labels[test]]
                        for w in (won, ~won)
                    )
                    if online:
                        wins, losses = self.faded[test, scope, fading].T
                    chance = (wins + weight * chance) / (wins + losses + weight)
                return chance

            return predict

        def fitted(model, features, **options):
            return lambda train, test: model.fit(
                features[train], won[train], **options
            ).predict_proba(features[test])[:, 1]

        fadings = range(len(HALF_LIVES) + 1 if online else 1)
        families = (
            [counts(weight, fading) for weight in (1, 3, 10, 30) for fading in fadings],
            [fitted(LogisticRegression(C=c, max_iter=300), linear) for c in (0.03, 0.1, 0.3, 1, 3)],
            [
                fitted(_trees(LGBMClassifier, **t), table, categorical_feature=categories)
                for t in TREES
            ],
        )
        return [self.tuned(family, self.log_loss) for family in families]

    @cached_property
    def logs(self):
        """The log duration of each row that succeeded and took some time; else NaN."""
        seconds = self.rows["duration"].to_numpy()
        return np.log(np.where(self.won & (seconds > 0), seconds, np.nan))

    def duration_error(self, logs, rows):
        return np.nanmean(np.abs(logs - self.logs[rows]))

    def peer_duration_errors(self):
        """Of pair medians, ridge regression and LightGBM."""
        linear, table, categories = self.features(online=False)
        logs = self.logs

        def medians(train, test):
            result = np.full(len(test), np.nanmedian(logs[train]))
            for labels in (self.labels["process"], self.labels["pair"]):
                found = pd.Series(logs[train]).groupby(labels[train]).median().reindex(labels[test])
                result = np.where(found.isna(), result, found)
            return result

        def fitted(model, features, **options):
            def predict(train, test):
                train = train[~np.isnan(logs[train])]
                return model.fit(features[train], logs[train], **options).predict(features[test])

            return predict

        trees = (_trees(LGBMRegressor, objective="l1", **settings) for settings in TREES)
        families = (
            [medians],
            [fitted(Ridge(alpha), linear) for alpha in (0.1, 1, 10, 100)],
            [fitted(model, table, categorical_feature=categories) for model in trees],
        )
        return [self.tuned(family, self.duration_error) for family in families]


def _trees(kind, **settings):
    return kind(learning_rate=0.05, n_jobs=1, verbose=-1, **settings)
