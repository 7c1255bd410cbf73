import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from tests.support import dataset
from treec import PCAImportanceSelector, TreecError, VarimaxSelector
from treec.fit.preprocessing.cleaning import TableCleaner
from treec.fit.preprocessing.components import varimax
from treec.fit.preprocessing.selectors import MAX_SUBSETS


def factors(rows=300):
    """Three hidden factors, each behind three columns, of which the last is the least noisy."""
    random = np.random.default_rng(0)
    hidden = random.normal(size=(rows, 3))
    noise = random.normal(size=(rows, 9)) * np.tile([0.7, 0.7, 0.1], 3)
    names = [f"{factor}{number}" for factor in "abc" for number in (1, 2, 3)]
    return pd.DataFrame(hidden.repeat(3, 1) + noise, columns=names)


@pytest.mark.parametrize(
    "estimator", [VarimaxSelector(), PCAImportanceSelector(GaussianNB(), cv=None), TableCleaner()]
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator)


def test_the_index_is_absolute_weights_times_shares_of_variance():
    X, y = dataset("wdbc")
    X = X.iloc[:, :8]
    selector = PCAImportanceSelector(LinearDiscriminantAnalysis(), cv=None).fit(X, y)
    pca = PCA(0.8).fit(scale(X))
    index = pca.explained_variance_ratio_ @ abs(pca.components_)
    np.testing.assert_allclose(selector.importances_, index)
    for size, score in selector.scores_.items():
        kept = X.iloc[:, np.argsort(-index)[:size]]
        assert score == LinearDiscriminantAnalysis().fit(kept, y).score(kept, y)
    assert selector.transform(X).shape[1] == selector.scores_.idxmax()


def test_a_tie_goes_to_fewer_columns_and_a_wide_table_tries_few_sizes():
    y = np.arange(40) % 2
    X = 10.0 * y[:, None] + np.random.default_rng(0).normal(size=(40, 120))
    selector = PCAImportanceSelector(GaussianNB(), cv=2).fit(X, y)
    assert selector.get_support().sum() == 1
    assert selector.scores_.index.nunique() == MAX_SUBSETS
    assert selector.scores_.index[[0, -1]].tolist() == [1, 120]


def test_varimax_keeps_the_best_column_of_each_factor():
    X = factors()
    selector = VarimaxSelector().fit(X)
    assert selector.get_feature_names_out().tolist() == ["a3", "b3", "c3"]
    np.testing.assert_allclose(selector.eigenvalues_, np.linalg.eigvalsh(X.corr())[::-1])
    wider = VarimaxSelector(0.9).fit(X)
    assert wider.get_support().sum() == wider.n_components_ > 3
    assert (
        wider.explained_ - wider.eigenvalues_[wider.n_components_ - 1] / 9 < 0.9 < wider.explained_
    )


def test_the_rotation_is_the_best_by_kaisers_normalised_criterion():
    loadings = np.array([[0.8, 0.4], [0.2, 0.1], [0.6, -0.6], [0.5, -0.2], [0.1, 0.3]])

    def criterion(rotated):
        return (rotated**2 / (rotated**2).sum(1, keepdims=True)).var(0).sum()

    angles = np.linspace(0, np.pi / 2, 2000)
    turns = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]]).T
    rotated = varimax(loadings)
    assert criterion(rotated) == pytest.approx(max(map(criterion, loadings @ turns)), abs=1e-6)
    np.testing.assert_allclose(rotated @ rotated.T, loadings @ loadings.T)


def test_constant_collinear_missing_and_nominal_columns_all_work():
    X = factors()
    X = X.assign(flat=0.1, twin=2 * X.a3, empty=np.nan, city=np.resize(["x", "y", "z"], len(X)))
    X.loc[:9, "b1"] = np.nan
    kept = VarimaxSelector().fit_transform(X)
    assert kept.columns.tolist() == ["a3", "b3", "c3", "city"]
    assert VarimaxSelector(1.0).fit(X).n_components_ == 9
    with pytest.raises(TreecError, match="varies"):
        VarimaxSelector().fit(X[["flat", "city"]])
    with pytest.raises(TreecError, match="share of variance"):
        VarimaxSelector(85).fit(X)


def test_numbers_held_as_objects_are_selected_as_numbers():
    X = factors()
    chosen = VarimaxSelector().fit(X.astype(object)).get_feature_names_out()
    assert chosen.tolist() == VarimaxSelector().fit(X).get_feature_names_out().tolist()
    assert len(chosen) < X.shape[1]
