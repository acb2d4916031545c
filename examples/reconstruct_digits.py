"""Reconstruct the digits that a person saw from their fMRI responses, with sparse PLS.

    python examples/reconstruct_digits.py                    downloads 69digits (2.8 MB) once
    python examples/reconstruct_digits.py 69digits.mat --save digits.png

The model learns from 80 trials. The figure shows the 20 others, and the components that their
reconstructions are made of. It needs matplotlib.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import ftmv
from ftmv import ft_mv_glmnet, ft_mv_sopls

SIDE = 28


def draw(seen: np.ndarray, reconstructed: np.ndarray, model: ft_mv_sopls) -> Figure:
    """Show each half of the trials above its reconstructions, and then the components."""
    figure, axes = plt.subplots(5, len(seen) // 2, figsize=(10, 5.6), layout="constrained")
    for each in axes.flat:
        each.set(xticks=[], yticks=[], frame_on=False)
    rows = [
        half
        for pair in zip(np.split(seen, 2), np.split(reconstructed, 2), strict=True)
        for half in pair
    ]
    for row, images, name in zip(axes, rows, ["seen", "decoded"] * 2, strict=False):
        row[0].set_ylabel(name)
        for each, image in zip(row, images, strict=True):
            each.imshow(image.reshape(SIDE, SIDE, order="F"), cmap="gray", vmin=0, vmax=1)
    axes[-1, 0].set_ylabel("components")
    for each, image, voxels in zip(axes[-1], model.A.T, model.B.T, strict=False):
        limit = abs(image).max()
        each.imshow(image.reshape(SIDE, SIDE, order="F"), cmap="RdBu_r", vmin=-limit, vmax=limit)
        each.set_xlabel(f"{np.count_nonzero(voxels)} voxels")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", nargs="?", help="69digits.mat; without it, a copy is downloaded")
    parser.add_argument("--save", help="write the figure to this file, and do not show it")
    options = parser.parse_args()
    data = ftmv.load(options.file) if options.file else ftmv.datasets.fetch_69digits()
    X, images = data["X"], data["I"] / 255
    is_test = np.arange(len(X)) % 50 >= 40  # The last ten sixes and the last ten nines.

    regularizer = ft_mv_glmnet(family="gaussian", alpha=0.5, lambda_=0.2)
    model = ft_mv_sopls(nhidden=8, regularizer=regularizer).train(X[~is_test], images[~is_test])
    seen, reconstructed = images[is_test], model.test(X[is_test])

    error = np.mean((reconstructed - seen) ** 2)
    guess = np.mean((images[~is_test].mean(axis=0) - seen) ** 2)
    print(f"Mean squared error of a pixel: {error:.4f}, against {guess:.4f} for the mean image.")
    figure = draw(seen, reconstructed, model)
    if options.save:
        figure.savefig(options.save)
    else:
        plt.show()


if __name__ == "__main__":
    main()
