"""This module defines the ways to make a mask: attribution methods, their references, and mask recipes.

Each definition's `function` names its code in `oracle.engine.attribution`.
"""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from oracle.core.errors import InputError, require_choice
from oracle.core.json_form import JsonResult, Key

PAPER_THRESHOLD = 0.2
OWN_PREFIX = "own:"  # starts the name of a method that a user brought
OWN_METHOD = re.compile(rf"{OWN_PREFIX}[\w.-]{{1,60}}")


@dataclass(frozen=True)
class AttributionMethod:
    """An attribution method gives each input value its share of a logit.

    The engine calls `function(model, **needs)` once for each model. That returns a function from (N, C, H, W) images,
    their references and (N,) target classes to (N, C, H, W) maps, or to (N, 1, H, W) ones. With `gives_logits`, it
    returns a function from the images alone to an `Attribution`, which saves a forward pass.
    """

    name: str
    title: str
    function: str
    uses_reference: bool
    needs: tuple[Literal["example", "references", "layers"], ...] = ()
    gives_logits: bool = False
    fallback: str = ""  # the method to use where `function` raises IncompleteAttributionError for a model
    follows_pixels: bool = True  # whether its maps are made at the pixels, and so change with brightness and contrast
    needs_gradients: bool = True

    @property
    def reads_layers(self) -> bool:
        return "layers" in self.needs


@dataclass(frozen=True)
class MaskRecipe:
    """A mask recipe turns attribution maps into masks.

    The engine calls `function(maps=maps, **needs)` with finite (N, C, H, W) maps, and gets bool (N, H, W) masks.
    """

    name: str
    description: str
    function: str
    needs: tuple[Literal["predict", "images", "labels", "fill"], ...] = ()
    empty_mask_advice: str = ""  # what a report adds when many of the masks are empty
    threshold: float = PAPER_THRESHOLD  # the default for these masks; it is not calibrated
    scores_one_empty: bool = True  # whether one empty mask gives an IoU of 0, as in the paper, or no IoU

    @property
    def asks_model(self) -> bool:
        return "predict" in self.needs


@dataclass(frozen=True)
class Reference:
    """A reference is the image that an attribution method compares its input with.

    The engine calls `function(images, fill)`, where `fill` is the model's mean image, and gets one for each image.
    """

    name: str
    description: str
    function: str
    constant: bool = False  # whether it is the same for every image, so that its activations can be kept


METHOD_DEFINITIONS = {
    method.name: method
    for method in (
        AttributionMethod(
            "layers",
            "Evidence at inner layers",
            "layers.prepare",
            uses_reference=True,
            needs=("example", "references", "layers"),
            gives_logits=True,
            fallback="deeplift",
            follows_pixels=False,
        ),
        AttributionMethod(
            "deeplift",
            "DeepLIFT",
            "deep_lift.prepare",
            uses_reference=True,
            needs=("example", "references"),
            gives_logits=True,
            fallback="integrated-gradients",
        ),
        AttributionMethod(
            "integrated-gradients", "Integrated Gradients", "captum_methods.integrated_gradients", uses_reference=True
        ),
        AttributionMethod(
            "grad-cam",
            "Grad-CAM",
            "captum_methods.grad_cam",
            uses_reference=False,
            needs=("example",),
            follows_pixels=False,
        ),
        AttributionMethod("saliency", "Saliency", "captum_methods.saliency", uses_reference=False),
        AttributionMethod(
            "occlusion",
            "Occlusion",
            "captum_methods.occlusion",
            uses_reference=True,
            follows_pixels=False,
            needs_gradients=False,
        ),
    )
}
RECIPE_DEFINITIONS = {
    recipe.name: recipe
    for recipe in (
        MaskRecipe(
            "regions",
            "a few connected regions, whose area follows the evidence",
            "masks.region_masks",
            threshold=0.4,
            scores_one_empty=False,
        ),
        MaskRecipe(
            "paper",
            "the published recipe: small, speckled masks",
            "masks.paper_masks",
            empty_mask_advice="The paper recipe erases thin strokes in small images; try the regions recipe.",
        ),
        MaskRecipe("smooth", "larger, connected masks at no extra cost", "masks.smooth_masks"),
        MaskRecipe(
            "verified",
            "searches for the smallest mask that the model confirms",
            "verification.verified_masks",
            needs=("predict", "images", "labels", "fill"),
        ),
    )
}
REFERENCE_DEFINITIONS = {
    reference.name: reference
    for reference in (
        Reference("mean", "the model's mean colour", "references.model_mean", constant=True),
        Reference("black", "black", "references.black", constant=True),
        Reference("image-mean", "each image's own mean colour", "references.image_mean"),
        Reference("blur", "a blurred copy of each image", "references.blurred_copy"),
    )
}

# Forms, reports and --help show these texts.
METHODS = {name: method.title for name, method in METHOD_DEFINITIONS.items()}
RECIPES = {name: recipe.description for name, recipe in RECIPE_DEFINITIONS.items()}
REFERENCES = {name: reference.description for name, reference in REFERENCE_DEFINITIONS.items()}


@dataclass(frozen=True)
class Explanation(JsonResult):
    """An explanation says how masks are made. An IoU threshold belongs to one, and does not carry over to another.

    The fields' defaults are the paper's settings. A run that is told nothing uses DEFAULT_EXPLANATION.
    """

    method: str = "deeplift"
    recipe: str = "paper"
    reference: str = "mean"
    layers: Annotated[str, Key(omit=("",))] = ""  # names with commas between; blank lets the method choose

    def __post_init__(self) -> None:
        if not self.is_own:
            require_choice("attribution method", self.method, METHOD_DEFINITIONS)
        require_choice("mask recipe", self.recipe, RECIPE_DEFINITIONS)
        require_choice("reference", self.reference, REFERENCE_DEFINITIONS)
        object.__setattr__(self, "layers", ",".join(sorted(set(self.layers.replace(",", " ").split()))))
        if self.layers and not self.method_definition.reads_layers:
            raise InputError(f"{self.method_definition.title} reads no inner layers, so none can be named for it.")

    def __str__(self) -> str:
        reference = f" against {self.reference_definition.description}" if self.uses_reference else ""
        layers = f" ({', '.join(self.layer_names)})" if self.layers else ""
        return f"{self.method_definition.title}{layers}{reference} with the “{self.recipe}” recipe"

    @property
    def layer_names(self) -> list[str]:
        return self.layers.split(",") if self.layers else []

    @property
    def is_own(self) -> bool:
        return bool(OWN_METHOD.fullmatch(self.method))

    @property
    def method_definition(self) -> AttributionMethod:
        """Return the method's definition. Of a user's own, only the name is known."""
        if not self.is_own:
            return METHOD_DEFINITIONS[self.method]
        title = f"A custom attribution ({self.method.removeprefix(OWN_PREFIX)})"
        return AttributionMethod(
            self.method, title, "", False, ("layers",), follows_pixels=False, needs_gradients=False
        )

    @property
    def recipe_definition(self) -> MaskRecipe:
        return RECIPE_DEFINITIONS[self.recipe]

    @property
    def reference_definition(self) -> Reference:
        return REFERENCE_DEFINITIONS[self.reference]

    @property
    def uses_reference(self) -> bool:
        return self.method_definition.uses_reference

    @property
    def identity(self) -> tuple[str, ...]:
        """Return the settings that decide the masks. The reference is blank for a method that uses none."""
        return self.method, self.recipe, self.reference if self.uses_reference else "", *self.layer_names


DEFAULT_EXPLANATION = Explanation("layers", "regions")
RELEASE_1_METHODS = ("deeplift", "integrated-gradients", "grad-cam", "saliency")
PAPER_NOTICE = (
    "A threshold, method or reference was given with no recipe, so the masks use the “paper” recipe. "
    "Name the recipe “regions” for the default masks, or “paper” to keep these."
)


def choose_explanation(
    *,
    method: str | None = None,
    recipe: str | None = None,
    reference: str | None = None,
    layers: str | None = None,
    has_threshold: bool = False,
    calibrated: Explanation | None = None,
) -> tuple[Explanation, str]:
    """Fill in the settings that are blank, and return the explanation with a notice for the user, which may be blank.

    A calibration's masks come first. Settings that meant the paper's masks in release 1 still mean them.
    """
    given = {"method": method, "recipe": recipe, "reference": reference, "layers": layers}
    named = {setting: value for setting, value in given.items() if value}
    is_default = recipe == DEFAULT_EXPLANATION.recipe or (method and method not in RELEASE_1_METHODS) or layers
    is_paper = not is_default and (named or has_threshold)
    rest = calibrated or (Explanation() if is_paper else DEFAULT_EXPLANATION)
    notice = PAPER_NOTICE if is_paper and not recipe and not calibrated else ""
    return Explanation(**rest.as_json() | named), notice
