import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.preprocessing import MinMaxScaler

import adaloc
from adaloc.methods.area_models import AREA_MODELS, TABLE_2, NetworkClassifier, fit_predict, scale_features
from adaloc.methods.representations import SignalTransformer

RNG = np.random.default_rng(0)
CLASSES = np.arange(120) % 3
SIGNALS = RNG.random((120, 9)) * 20 + 30 * (np.arange(9) % 3 == CLASSES[:, None])


def test_scaling_is_scikit_learns_on_the_training_scans_alone():
    train, test = SIGNALS[:80], 3 * SIGNALS[80:]
    scaler = MinMaxScaler().fit(train)
    for found, scans in zip(scale_features(csr_array(train), csr_array(test)), (train, test), strict=True):
        np.testing.assert_allclose(found, scaler.transform(scans), atol=1e-12)


@pytest.mark.parametrize("kind", ["DNN", "CNN"])
def test_the_fused_step_matches_model_fit(kind):
    from adaloc.methods.networks import architecture, keras

    features, l2 = SIGNALS[:32].astype("float32") / 50, 0.01
    ours = NetworkClassifier(kind, epochs=4, patience=None, l2=l2, random_state=5).fit(features, CLASSES[:32])

    rng = np.random.default_rng(5)
    rows = rng.permutation(32)
    model = architecture(kind, 9, 3, TABLE_2, rng)
    for layer in model.layers:
        if hasattr(layer, "kernel"):
            layer.kernel.regularizer = keras.regularizers.L2(l2)
    model.compile(
        keras.optimizers.Adam(TABLE_2.learning_rate), keras.losses.SparseCategoricalCrossentropy(True)
    )
    for _ in range(4):
        rows = rng.permutation(rows)
        model.fit(features[rows], CLASSES[rows], batch_size=32, shuffle=False, verbose=0)
    for found, expected in zip(ours.model_.get_weights(), model.get_weights(), strict=True):
        assert np.abs(found - expected).mean() < TABLE_2.learning_rate / 100


def test_the_cnn_is_not_stopped_before_it_starts_to_learn():
    """On a small floor, ten epochs are fewer steps than the CNN needs to get going."""
    floor, _ = adaloc.load_floor("campus", building=0, floor=0)
    features = SignalTransformer().fit_transform(floor.rss) / 80
    classes = adaloc.LDCE().fit(floor.rss, floor.labels).locate(floor.labels, nearest=True)
    model = NetworkClassifier("CNN", epochs=60, patience=2, random_state=0).fit(features[::3], classes[::3])
    assert model.epochs_ > 20 and model.score(features[1::3], classes[1::3]) > 0.4


@pytest.mark.parametrize("model", ["DNN", "CNN", "SVM", "DNN (reg)", "k-NN (k=3)"])
def test_no_test_scan_influences_scaling_or_early_stopping(model):
    targets = CLASSES if model in ("DNN", "CNN", "SVM") else 10.0 * np.column_stack([CLASSES, CLASSES**2])
    train, test, wild = csr_array(SIGNALS[:90]), SIGNALS[90:].copy(), SIGNALS[90:].copy()
    wild[15:] = 100 * RNG.random((15, 9))
    calm, beside_wild = (
        fit_predict(AREA_MODELS[model], train, targets[:90], csr_array(scans)) for scans in (test, wild)
    )
    np.testing.assert_array_equal(calm[:15], beside_wild[:15])
    assert np.abs(calm - targets[90:]).mean() <= 0.2 * targets.std()
