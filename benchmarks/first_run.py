"""A newcomer's first analyses: an SVM, a permuted time course, a searchlight and an elastic net."""

import numpy as np

import ftmv

rng = np.random.default_rng(0)
Y = rng.permutation(100) % 2 + 1
X = rng.standard_normal((100, 216)) + 0.2 * Y[:, None]
svm = ftmv.ft_mv_crossvalidator(mva=[ftmv.ft_mv_standardizer(), ftmv.ft_mv_svm()])
accuracy = svm.train(X, Y).performance()
course = ftmv.ft_mv_timeresolved(ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_lda(), metric="auc"))
ftmv.ft_mv_permutation(course, nperm=100, correctm="cluster").train(X.reshape(100, 12, 18), Y)
ftmv.ft_mv_searchlight(indims=[6, 6, 6], radius=2, validator=svm).train(X, Y)
ftmv.ft_mv_glmnet().train(X, Y)
print(accuracy)
