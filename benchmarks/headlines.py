"""The chart and the short table that open docs/speed.md, taken from the full table."""

from pathlib import Path

from page import Line, put, table_of

# A row's title in the full table, and in the short one.
HEADLINES = {
    "standardizer + svm, 400 x 10,000": "SVM, 400 x 10,000",
    "standardizer + svm, 9,000 x 306": "SVM, 9,000 x 306",
    "standardizer + klr, 9,000 x 306": "Logistic regression, 9,000 x 306",
    "lda, noise, 700 x 900": "LDA, 700 x 900",
    "pca + lda, 400 x 10,000": "PCA and LDA, 400 x 10,000",
    "ridge, 300 outputs, 400 x 10,000": "Ridge with 300 outputs, 400 x 10,000",
    "pairwise svm, 92 classes, 1,840 x 128": "SVM of 92 classes",
    "timeresolved, lda, 300 x 64 x 200": "LDA over time, 64 channels",
    "timeresolved, lda, 400 x 306 x 100": "LDA over time, 306 channels",
    "timeresolved, standardizer + svm, 300 x 64 x 200": "SVM over time, 64 channels",
    "timeresolved, standardizer + pca + lda, 400 x 306 x 100": "PCA and LDA over time",
    "timeresolved, leave-one-out lda, 300 x 64 x 200": "Leave-one-out LDA over time",
    "timeresolved, pairwise svm, 92 classes, 1,840 x 128 x 10": "SVM of 92 classes over time",
    "time x time, AUC, lda, 300 x 64 x 200": "LDA, time by time",
    "searchlight, svm, 33 voxels, 200 trials": "SVM searchlight",
    "searchlight, lda, 33 voxels, 200 trials": "LDA searchlight",
    "1,000 permutations, timeresolved, lda, 300 x 64 x 200": "LDA over time, 1,000 permutations",
    "20 permutations, timeresolved, lda, 5 repeats, 300 x 64 x 200": "5 repeats, 20 permutations",
    "200 permutations, searchlight by run, svm, 96 betas": "SVM spheres, 200 permutations",
    "200 permutations, searchlight by run, 8-class lda, 96 betas": "LDA spheres, 200 permutations",
}


def write_headlines(results: Path, page: Path) -> None:
    """Put the table in `page`, and the chart in the folder of images beside it."""
    found = {line["Work"]: line for line in table_of(results, "races")}
    lines = [
        {
            "Work": title,
            "Peer": line["Fastest peer"],
            "ftmv takes": line["ftmv"],
            "Times faster": line["One thread"].strip("*▼ "),
            "Times the floor": line["Above the floor"],
        }
        for work, title in HEADLINES.items()
        if (line := found.get(work))
    ]
    if lines:
        put(page, "headlines", lines, keep_others=False)
        _draw(lines, page.parent / "images" / "speed.png")


def _draw(lines: list[Line], path: Path) -> None:
    from matplotlib.figure import Figure

    ratios = [float(line["Times faster"].replace(",", "")) for line in lines]
    figure = Figure(figsize=(7.5, 0.8 + 0.26 * len(lines)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [line["Work"] for line in lines], [r - 1 for r in ratios], left=1, color="#2a6f97"
    )
    axes.bar_label(bars, [line["Times faster"] for line in lines], padding=3, fontsize=9)
    axes.set(xscale="log", xlim=(1, 3 * max(ratios)), ylim=(len(lines) - 0.4, -0.6))
    axes.set_xlabel("Times faster than the fastest peer, on one thread")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
