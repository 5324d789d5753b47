"""One declaration gives both a result's JSON and its schema."""

from dataclasses import dataclass
from typing import Annotated

from oracle.core.estimate import Estimate
from oracle.core.json_form import Hidden, Inline, JsonResult, Key, Omittable, Reason
from oracle.platform.api.schema import schema_of


def _length(values) -> int:
    return len(values)


@dataclass(frozen=True)
class Extra:
    weight: float


@dataclass(frozen=True)
class Result(JsonResult):
    secret: Hidden[str]
    values: Annotated[list[int], Key("count", via=_length)]
    rate: Estimate | None
    extra: Inline[Extra | None] = None
    rising: Omittable[bool] = None

    @property
    def reason(self) -> Reason:
        return "" if self.rate else "nothing was counted"


@dataclass(frozen=True)
class Reshaped(JsonResult):
    grams: int

    def json_form(self) -> Extra:
        return Extra(self.grams / 1000)


def test_a_result_is_written_in_the_order_of_its_fields_with_nested_results_as_plain_json():
    written = Result("s", [4, 5], Estimate(0.5, (0.25, 0.75)), Extra(2.0), rising=False).as_json()
    rate = {"value": 0.5, "ci": [0.25, 0.75]}
    assert list(written.items()) == [("count", 2), ("rate", rate), ("weight", 2.0), ("rising", False)]


def test_a_missing_value_is_null_unless_its_key_may_be_left_out():
    assert Result("s", [], None).as_json() == {"count": 0, "rate": None, "reason": "nothing was counted"}


def test_the_schema_lists_every_key_and_requires_those_that_are_always_written():
    schema = schema_of(Result)
    assert list(schema["properties"]) == ["count", "rate", "weight", "rising", "reason"]
    assert schema["required"] == ["count", "rate"]
    assert [name for name, each in schema["properties"].items() if each.get("nullable")] == ["rate"]
    assert schema["properties"]["count"] == {"type": "integer"}


def test_only_a_written_docstring_becomes_a_description():
    assert ("description" in schema_of(Result), schema_of(Estimate)["description"]) == (False, Estimate.__doc__)


def test_a_result_with_another_shape_is_written_and_described_by_that_shape():
    assert (Reshaped(500).as_json(), schema_of(Reshaped)) == ({"weight": 0.5}, schema_of(Extra))
