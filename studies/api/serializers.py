"""What the API takes and gives for a study and its people."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from oracle import scope
from oracle.api.base import JobSerializer, NamedSerializer
from studies.design.presets import PRESETS
from studies.design.spec import Design, extra_of
from studies.models import Invitation, LogEntry, Rater, Study
from studies.recruiting.entry import entry_link
from studies.views.context import site_address

DESIGN = "Sections and their settings, as in a study's YAML file. What is left out stays as it is."


def _ids() -> serializers.ListField:
    return serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**31), required=False, max_length=100
    )


def _design_schema() -> dict[str, Any]:
    kinds = {bool: "boolean", int: "integer", float: "number", str: "string"}
    sections: dict[str, Any] = {"wording": {"type": "object", "additionalProperties": {"type": "string"}}}
    for (section, name), field, default in Design().settings():
        choices = list(extra_of(field, "choices"))
        shape: dict[str, Any] = {"type": kinds.get(type(default), "string"), **({"enum": choices} if choices else {})}
        if isinstance(default, tuple):
            shape = {"type": "array", "items": shape}
        elif default is None:
            shape = {"type": "number", "nullable": True}
        described = shape | {"description": f"{field.title}. {field.description}".strip()}
        sections.setdefault(section, {"type": "object", "properties": {}})["properties"][name] = described
    return {"type": "object", "properties": sections}


@extend_schema_field(_design_schema(), "Design")
class DesignField(serializers.DictField):
    child = serializers.DictField()


class StudySerializer(NamedSerializer):
    job = JobSerializer(read_only=True, allow_null=True, help_text="Of a simulation.")
    design = DesignField(source="stored_design")
    link = serializers.SerializerMethodField(help_text="For raters. Read-only members are not told it.")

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
    preset = serializers.ChoiceField(list(PRESETS), required=False, help_text="What `design` starts from.")


class SimulationSerializer(serializers.Serializer[Any]):
    seed = serializers.IntegerField(required=False, min_value=0, max_value=2**31 - 1)


class DeletionQuery(serializers.Serializer[Any]):
    erase_answers = serializers.BooleanField(required=False, help_text="Needed once people have joined.")


class RaterSerializer(serializers.ModelSerializer[Rater]):
    """Without the rater's token, and without anything that names a person."""

    pseudonym = serializers.CharField()
    simulated = serializers.SerializerMethodField()
    conduct = serializers.JSONField(source="stored_conduct")
    flags = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Rater
        fields = (
            *("number", "pseudonym", "simulated", "stage", "ending", "blocks_done", "own_cap", "conduct", "flags"),
            *("failed_checks", "overruled", "overrule_reason", "excluded", "pay_refusal", "bonus", "closing_answers"),
            *("joined_at", "completed_at"),
        )

    def get_simulated(self, rater: Rater) -> bool:
        return rater.origin == Rater.Origin.SIMULATED


class RatersQuery(serializers.Serializer[Any]):
    only = serializers.ChoiceField(["excluded", "flagged", "unfinished"], required=False)


class InvitationSerializer(serializers.ModelSerializer[Invitation]):
    link = serializers.SerializerMethodField(help_text="Until it is used: from then on it is that rater's credential.")
    rater = serializers.IntegerField(source="rater.number", allow_null=True, default=None)

    class Meta:
        model, fields = Invitation, ("id", "label", "link", "rater")

    def get_link(self, invitation: Invitation) -> str | None:
        return None if invitation.rater_id else site_address(self.context["request"]) + invitation.get_absolute_url()


class NewInvitationsSerializer(serializers.Serializer[Any]):
    results = InvitationSerializer(many=True)


class PreviewSerializer(serializers.Serializer[Any]):
    link = serializers.URLField()


class LogEntrySerializer(serializers.ModelSerializer[LogEntry]):
    class Meta:
        model, fields = LogEntry, ("at", "by", "text")
