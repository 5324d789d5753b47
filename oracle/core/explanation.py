"""The ways in which masks can be made."""

from dataclasses import dataclass

from oracle.core.errors import require_choice

METHODS = {
    "deeplift": "DeepLIFT",
    "integrated-gradients": "Integrated Gradients",
    "grad-cam": "Grad-CAM",
    "saliency": "Saliency",
}
RECIPES = {
    "paper": "the published recipe: small, speckled masks",
    "smooth": "larger, connected masks at no extra cost",
    "verified": "searches for the smallest mask that the model confirms",
}
REFERENCES = {
    "mean": "the model's mean colour",
    "black": "black",
    "image-mean": "each image's own mean colour",
    "blur": "a blurred copy of each image",
}


@dataclass(frozen=True)
class Explanation:
    """How masks are made. An IoU threshold belongs to one of these, and does not carry over to another."""

    method: str = "deeplift"
    recipe: str = "paper"
    reference: str = "mean"

    def __post_init__(self) -> None:
        require_choice("attribution method", self.method, METHODS)
        require_choice("mask recipe", self.recipe, RECIPES)
        require_choice("reference", self.reference, REFERENCES)

    def __str__(self) -> str:
        reference = f" against {REFERENCES[self.reference]}" * self.uses_reference
        return f"{METHODS[self.method]}{reference} with the “{self.recipe}” recipe"

    @property
    def uses_reference(self) -> bool:
        return self.method not in ("grad-cam", "saliency")

    @property
    def identity(self) -> tuple[str, ...]:
        """What decides the masks."""
        return self.method, self.recipe, self.reference if self.uses_reference else ""
