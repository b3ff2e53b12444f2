"""The classifier that measured best."""

from sklearn.pipeline import Pipeline

from foveal.subspace import LocalSubspaceClassifier, Whitening


def default_classifier(n_classes: int, n_features: int) -> Pipeline:
    """Variation inside classes is played down; then each class is one subspace, whose weak axes fade."""
    # The fewer the classes, the more it says that a view lies near their mean.
    whitening = Whitening(strength=0.7, within_class=True, anchor=0.4 + 0.8 / n_classes, keep_length=True)
    ensemble = LocalSubspaceClassifier(
        n_clusters=1,
        energy=None,
        n_corrections=0,
        n_nested=1,
        n_components=min(
            64, max(n_features // 6, 2)
        ),  # A subspace that fills the space holds every stranger.
        n_query_components=12,
        softness=0.15,
        n_angles="all",
    )
    return Pipeline([("whitening", whitening), ("subspaces", ensemble)])
