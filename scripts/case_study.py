"""Synthesize freMTPL2freq with default settings, check it as an actuary would, and fill in docs/case-study.md."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pages import DOCS, fill, markdown
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.metrics import mean_poisson_deviance, mean_squared_error

import lakesynth

PAGE, PICTURES = "case-study.md", DOCS / "case-study"
NUMBERS = ["ClaimNb", "Exposure", "VehPower", "VehAge", "DrivAge", "BonusMalus", "Density"]
LABELS = ["Area", "VehBrand", "VehGas", "Region"]
PRIVACY = {"quasi_identifiers": ["Area", "VehGas", "VehPower"], "sensitive": "Region"}


def synthesize(source: Path) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """Return the real rows with the run's own split of them, the synthetic rows, and the run's metrics."""
    with tempfile.TemporaryDirectory() as folder:
        target, workdir = Path(folder, "synthetic.parquet"), Path(folder, "runs")
        print(lakesynth.run(source, target, workdir=workdir, keep_work=True, privacy=PRIVACY))
        real = pd.read_parquet(source)
        splits = pd.read_parquet(next(workdir.glob("*/*/rows"))).set_index(f"c{real.columns.get_loc('IDpol')}")
        real["held_out"] = real["IDpol"].map(splits["split"]).isin(["holdout", "reference"])
        return real, pd.read_parquet(target), json.loads(next(workdir.glob("*/reports/*/metrics.json")).read_text())


def compared(real: float, synthetic: float, form: str) -> list[str]:
    return [format(real, form), format(synthetic, form), f"{synthetic / real - 1:+.2%}"]


def statistics(real: pd.DataFrame, synthetic: pd.DataFrame) -> str:
    rows = (
        [name, *compared(real[name].mean(), synthetic[name].mean(), ",.4g"), *compared(a.std(), b.std(), ",.4g")]
        for name, a, b in ((name, real[name], synthetic[name]) for name in NUMBERS)
    )
    return markdown(["", "Mean, real", "synthetic", "off by", "Standard deviation, real", "synthetic", "off by"], rows)


def plain_features(table: pd.DataFrame) -> pd.DataFrame:
    return pd.get_dummies(table[NUMBERS[1:] + LABELS], drop_first=True, dtype=np.float32)


def tariff(table: pd.DataFrame) -> pd.DataFrame:
    """The rating factors of a usual frequency model: bands, and logarithms of what acts by proportion."""
    factors = table[LABELS].assign(
        VehPower=table["VehPower"].clip(upper=9).astype(str),
        VehAge=pd.cut(table["VehAge"], [-1, 0, 10, np.inf], labels=["0", "1-10", "11+"]),
        DrivAge=pd.cut(table["DrivAge"], [0, 20, 25, 30, 40, 50, 70, np.inf]).astype(str),
        BonusMalus=np.log(table["BonusMalus"]),
        Density=np.log(table["Density"]),
    )
    return pd.get_dummies(factors, drop_first=True, dtype=float)


def errors(train: pd.DataFrame, test: pd.DataFrame) -> tuple[dict[str, float], pd.Series]:
    """Fit ClaimNb on `train`. Return the errors on `test`, and the Poisson model's coefficients."""
    found, x = {}, plain_features(train)
    forest = RandomForestRegressor(
        40, min_samples_leaf=20, max_features=0.3, max_samples=0.5, n_jobs=-1, random_state=0
    )
    for name, model in {"Linear model, MSE": LinearRegression(), "Random forest, MSE": forest}.items():
        predicted = model.fit(x, train["ClaimNb"]).predict(plain_features(test).reindex(columns=x.columns))
        found[name] = mean_squared_error(test["ClaimNb"], predicted)
    x, glm = tariff(train), PoissonRegressor(alpha=0, solver="newton-cholesky")
    glm.fit(x, train["ClaimNb"] / train["Exposure"], sample_weight=train["Exposure"])
    expected = glm.predict(tariff(test).reindex(columns=x.columns)) * test["Exposure"]
    found["Poisson GLM, mean deviance"] = mean_poisson_deviance(test["ClaimNb"], expected)
    return found, pd.Series(glm.coef_, x.columns)


def standard_errors(train: pd.DataFrame, coefficients: pd.Series) -> pd.Series:
    """From the Poisson model's Fisher information."""
    x = tariff(train).to_numpy()
    expected = np.exp(x @ coefficients.to_numpy()) * train["Exposure"].to_numpy()
    expected *= train["ClaimNb"].sum() / expected.sum()
    x = np.column_stack([x, np.ones(len(x))])
    return pd.Series(np.sqrt(np.diag(np.linalg.inv(x.T @ (x * expected[:, None])))[:-1]), coefficients.index)


def save(name: str) -> None:
    PICTURES.mkdir(exist_ok=True)
    plt.savefig(PICTURES / f"{name}.png", dpi=80)


def draw_correlations(real: pd.DataFrame, synthetic: pd.DataFrame) -> None:
    first, second = (table[NUMBERS].corr("spearman").to_numpy() for table in (real, synthetic))
    maps = [("Real", first, 1.0), ("Synthetic", second, 1.0), ("Difference", second - first, 0.05)]
    _, panels = plt.subplots(1, 3, figsize=(14, 4.6), layout="constrained", sharey=True)
    for panel, (title, matrix, limit) in zip(panels, maps, strict=True):
        plt.colorbar(panel.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit), shrink=0.7)
        panel.set_title(title)
        panel.set_xticks(range(len(NUMBERS)), NUMBERS, rotation=45, ha="right")
        panel.set_yticks(range(len(NUMBERS)), NUMBERS)
        for (row, column), value in np.ndenumerate(matrix):
            colour = "white" if abs(value) > 0.6 * limit else "black"
            panel.text(column, row, f"{value:.{2 if limit == 1 else 3}f}", ha="center", va="center", size=7, c=colour)
    save("correlations")


def draw_quantiles(real: pd.DataFrame, synthetic: pd.DataFrame) -> None:
    levels = np.linspace(0.001, 0.999, 300)
    _, panels = plt.subplots(2, 3, figsize=(11, 6.5), layout="constrained")
    for panel, name in zip(panels.flat, NUMBERS[1:], strict=True):
        panel.plot(real[name].quantile(levels), synthetic[name].quantile(levels), ".")
        panel.axline((real[name].median(),) * 2, slope=1, color="grey", linewidth=0.7)
        panel.set(title=name, xlabel="real", ylabel="synthetic")
    save("quantiles")


def draw_coefficients(real: pd.Series, synthetic: pd.Series, spread: pd.Series) -> None:
    _, panel = plt.subplots(figsize=(12, 5), layout="constrained")
    panel.errorbar(real.index, real, 1.96 * spread, fmt="o", label="real, with a 95% interval")
    panel.plot(real.index, synthetic[real.index], "x", label="synthetic", zorder=3)
    panel.tick_params("x", rotation=90, labelsize=8)
    panel.set_ylabel("coefficient")
    panel.legend()
    save("coefficients")


def privacy(metrics: dict[str, Any]) -> str:
    anonymity, attacks = metrics["anonymity"], metrics["disclosure"]
    rows = [
        [name, *(f"{anonymity[part][key]:,}" for part in ("real", "synthetic"))]
        for name, key in (("k-anonymity", "k"), ("l-diversity", "l"))
    ]
    copies = attacks["copies"]
    rows.append(["Rows equal to a training row", f"{copies['holdout_rate']:.2%} (held out)", f"{copies['rate']:.2%}"])
    for name, attack in (("DOMIAS", attacks["domias"]), ("Nearest-row attack", attacks["distance"])):
        rows.append([f"{name}, AUC", "", f"{attack['auc']:.3f} ({attack['auc_low']:.3f} to {attack['auc_high']:.3f})"])
    return markdown(["", "Real", "Synthetic"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="freMTPL2freq as a Parquet file")
    real, synthetic, metrics = synthesize(parser.parse_args().table)
    fill(PAGE, "statistics", statistics(real, synthetic))
    fill(PAGE, "privacy", privacy(metrics))
    draw_correlations(real, synthetic)
    draw_quantiles(real, synthetic)

    train, test = real[~real["held_out"]], real[real["held_out"]]
    (on_real, coefficients), (on_synthetic, theirs) = errors(train, test), errors(synthetic, test)
    spread = standard_errors(train, coefficients)
    draw_coefficients(coefficients, theirs, spread)
    rows = [[name, *compared(on_real[name], on_synthetic[name], ".5f")] for name in on_real]
    inside = ((theirs - coefficients).abs() < 1.96 * spread).sum()
    table = markdown([f"On {len(test):,} held-out policies", "Trained on real", "on synthetic", "off by"], rows)
    fill(PAGE, "models", f"{table}\n\n{inside} of the GLM's {len(spread)} coefficients lie in the real one's interval.")


if __name__ == "__main__":
    main()
