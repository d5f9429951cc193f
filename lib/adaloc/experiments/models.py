"""The models that an experiment is given: a paper's names, "module:Class", or estimators."""

import pkgutil
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator, is_classifier

from adaloc.errors import InputError, unknown
from adaloc.methods.area_models import AREA_MODELS
from adaloc.methods.stages import CLASSIFIERS, takes_features


def named_models(models: Any, papers: Mapping[str, Any]) -> dict[str, Any]:
    """Estimators by label, from one model, a list, or a mapping of labels to models. None is all `papers`."""
    if models is None:
        return dict(papers)
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, list | tuple) else [models]
        models = {label(model): model for model in listed}
    if not models:
        raise unknown("model", "", papers)
    return {name: _estimator(model, papers) for name, model in models.items()}


def own_models(*given: Any) -> dict[str, Any]:
    """The user's own among these models or lists of models, by label: those that neither paper names."""
    papers = AREA_MODELS | CLASSIFIERS
    named = [named_models(models, papers) for models in given if models]
    return {name: model for models in named for name, model in models.items() if name not in papers}


def label(model: Any) -> str:
    """What tables call a model."""
    if isinstance(model, str | BaseEstimator):
        return " ".join(str(model).split())
    return type(model).__name__


def _estimator(model: Any, papers: Mapping[str, Any]) -> Any:
    if hasattr(model, "fit"):
        return model
    if str(model) in papers:
        return papers[model]
    if ":" in str(model):
        return resolve_model(model)
    raise unknown("model", model, papers)


def resolve_model(name: str) -> Any:
    """The model that "mymodule:Model" names: an object, or a class or function that makes one.

    The module is installed, or lies in the current folder.
    """
    if not re.fullmatch(r"[\w.]+:[\w.]+", name):
        raise InputError(f"Expected a model as module:name, such as mymodule:Model, found {name!r}.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # and stays, as workers import the module too
    try:
        found = pkgutil.resolve_name(name.replace(".py:", ":"))
        is_ready = hasattr(found, "fit") and not isinstance(found, type)
        model = found if is_ready or not callable(found) else found()
    except Exception as error:
        raise InputError(f"Could not load the model {name}. {type(error).__name__}: {error}") from error
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(f"Expected a model with fit and predict, but {name} gives {model!r}.")
    return model


def classifies(model: Any) -> bool:
    """True for a scikit-learn classifier. Every other model gives positions."""
    return takes_features(model) and is_classifier(model)
