"""MS2DeepScore: a Siamese network whose cosines predict the Tanimoto similarity of structures."""

from spectile.models import require_deep

require_deep()

from spectile.models.ms2deepscore.evaluator import Evaluator, load_evaluator  # noqa: E402
from spectile.models.ms2deepscore.files import load_model, model_bytes  # noqa: E402
from spectile.models.ms2deepscore.model import Model  # noqa: E402
from spectile.models.ms2deepscore.recipes import RECIPES, Recipe, recipe_named  # noqa: E402
from spectile.models.ms2deepscore.training import Epoch, Trained, train  # noqa: E402

__all__ = [
    "RECIPES",
    "Epoch",
    "Evaluator",
    "Model",
    "Recipe",
    "Trained",
    "load_evaluator",
    "load_model",
    "model_bytes",
    "recipe_named",
    "train",
]
