"""This module defines what the API takes and returns for a study."""

from typing import Any, get_args, get_origin

from drf_spectacular.utils import extend_schema_field
from pydantic.fields import FieldInfo
from rest_framework import serializers

from oracle.platform import scope
from oracle.platform.addresses import site_address
from oracle.platform.api.base import JobSerializer, NamedSerializer
from studies.design.presets import PRESETS
from studies.design.sections import extra_of
from studies.design.spec import LISTS, Design
from studies.models import LogEntry, Study
from studies.recruiting.entry import entry_link

DESIGN = (
    "Sections and their settings, as in a study's YAML file. What is left out stays as it is; a list is replaced whole."
)


def _ids() -> serializers.ListField:
    return serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**31), required=False, max_length=100
    )


def _setting_schema(field: FieldInfo) -> dict[str, Any]:
    names = {bool: "boolean", int: "integer", float: "number", str: "string"}
    kinds, choices = get_args(field.annotation) or (field.annotation,), list(extra_of(field, "choices"))
    is_optional = type(None) in kinds
    shape: dict[str, Any] = {"type": "number" if is_optional and int in kinds else names[kinds[0]]}
    shape |= {"enum": [*choices, *([None] if is_optional else [])]} if choices else {}
    if get_origin(field.annotation) is tuple:
        shape = {"type": "array", "items": shape}
    return (
        shape
        | ({"nullable": True} if is_optional else {})
        | {"description": f"{field.title}. {field.description}".strip()}
    )


def _design_schema() -> dict[str, Any]:
    sections: dict[str, Any] = {"wording": {"type": "object", "additionalProperties": {"type": "string"}}}
    for (section, name), field, _ in Design().settings():
        sections.setdefault(section, {"type": "object", "properties": {}})["properties"][name] = _setting_schema(field)
    for name, model in LISTS.items():
        entry = {key: _setting_schema(field) for key, field in model.model_fields.items()}
        sections[name] = {"type": "array", "items": {"type": "object", "properties": entry}}
    return {"type": "object", "properties": sections}


@extend_schema_field(_design_schema(), "Design")
class DesignField(serializers.DictField):
    """`Design` checks the sections and the lists."""


class StudySerializer(NamedSerializer):
    job = JobSerializer(read_only=True, allow_null=True, help_text="The job that fills a simulated study.")
    design = DesignField(source="stored_design")
    link = serializers.SerializerMethodField(help_text="The link for raters. It is null for read-only members.")

    class Meta:
        model, fields = Study, (*NamedSerializer.Meta.fields, "state", "simulated", "pairs", "link", "design", "job")

    def get_link(self, study: Study) -> str | None:
        is_told = scope.current().may(scope.Role.RESEARCHER) and not study.simulated
        return entry_link(study, site_address(self.context["request"])) if is_told else None


class StudyChangeSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=120, required=False, allow_blank=True)
    runs = _ids()
    pair_sets = _ids()
    design = DesignField(required=False, help_text=DESIGN)
    file = serializers.FileField(required=False, help_text="A YAML file, in place of all the other fields.")


class NewStudySerializer(StudyChangeSerializer):
    preset = serializers.ChoiceField(list(PRESETS), required=False, help_text="The preset that `design` starts from.")


class SimulationSerializer(serializers.Serializer[Any]):
    seed = serializers.IntegerField(required=False, min_value=0, max_value=2**31 - 1)


class DeletionQuery(serializers.Serializer[Any]):
    erase_answers = serializers.BooleanField(required=False, help_text="Needed once people have joined.")


class WordingFileSerializer(serializers.Serializer[Any]):
    file = serializers.FileField(help_text="A wording file, as `wording.yaml` gives it.")


class NotesSerializer(serializers.Serializer[Any]):
    notes = serializers.ListField(child=serializers.CharField(), help_text="What the file held that was not used.")


class ObjectsSerializer(serializers.Serializer[Any]):
    run = serializers.IntegerField(min_value=1, max_value=2**31, help_text="The run whose diagnosis gets the masks.")


class PreviewSerializer(serializers.Serializer[Any]):
    link = serializers.URLField()


class LogEntrySerializer(serializers.ModelSerializer[LogEntry]):
    class Meta:
        model, fields = LogEntry, ("at", "by", "text")
