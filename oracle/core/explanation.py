"""This module defines the ways to make a mask: attribution methods, their references, and mask recipes.

Each definition's `function` names its code in `oracle.engine.attribution`.
"""

from dataclasses import dataclass
from typing import Literal

from oracle.core.errors import require_choice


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
    needs: tuple[Literal["example", "references"], ...] = ()
    gives_logits: bool = False
    fallback: str = ""  # the method to use where `function` raises IncompleteAttributionError for a model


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
        AttributionMethod("grad-cam", "Grad-CAM", "captum_methods.grad_cam", uses_reference=False, needs=("example",)),
        AttributionMethod("saliency", "Saliency", "captum_methods.saliency", uses_reference=False),
    )
}
RECIPE_DEFINITIONS = {
    recipe.name: recipe
    for recipe in (
        MaskRecipe(
            "paper",
            "the published recipe: small, speckled masks",
            "masks.paper_masks",
            empty_mask_advice="The paper recipe erases thin strokes in small images; try the smooth recipe.",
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
class Explanation:
    """An explanation says how masks are made. An IoU threshold belongs to one, and does not carry over to another."""

    method: str = "deeplift"
    recipe: str = "paper"
    reference: str = "mean"

    def __post_init__(self) -> None:
        require_choice("attribution method", self.method, METHOD_DEFINITIONS)
        require_choice("mask recipe", self.recipe, RECIPE_DEFINITIONS)
        require_choice("reference", self.reference, REFERENCE_DEFINITIONS)

    def __str__(self) -> str:
        reference = f" against {self.reference_definition.description}" if self.uses_reference else ""
        return f"{self.method_definition.title}{reference} with the “{self.recipe}” recipe"

    @property
    def method_definition(self) -> AttributionMethod:
        return METHOD_DEFINITIONS[self.method]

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
        return self.method, self.recipe, self.reference if self.uses_reference else ""
