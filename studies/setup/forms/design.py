"""These forms edit a study's design and wording. The design's fields are generated from its definition."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, get_args, get_origin

from django import forms
from pydantic.fields import FieldInfo

from oracle.core.errors import InputError
from studies.design.spec import Design, DesignError, extra_of
from studies.design.study_file import MOST_BYTES
from studies.design.wording import LONGEST_TEXT
from studies.setup.drafting import usable_pair_sets, usable_runs


class SettingsForm(forms.Form):
    """This form has a field named `section-setting` for each setting of a design.

    Once the form is valid, `design` holds the changed design.
    """

    only_later = False  # whether to offer only the settings that may change after opening

    def __init__(self, *args: Any, design: Design, **options: Any) -> None:
        super().__init__(*args, **options)
        self.design = design
        for path, definition, value in design.settings():
            if extra_of(definition, "later") or not self.only_later:
                self.fields["-".join(path)] = _field_for(definition, value)

    def sections(self) -> Iterator[tuple[str, str | None, list[forms.BoundField]]]:
        for name, definition in Design.model_fields.items():
            if fields := [field for field in self if field.name.startswith(f"{name}-")]:
                yield name, definition.title, fields

    def clean(self) -> None:
        sections: dict[str, dict[str, Any]] = {}
        for name, value in self.cleaned_data.items():
            section, _, key = name.partition("-")
            if key:
                is_lines = isinstance(self.fields[name].widget, forms.Textarea)
                sections.setdefault(section, {})[key] = value.splitlines() if is_lines else value
        if not self.errors:
            with self.catching():
                self.design = self.design.changed(**sections)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Catch an InputError, and show it beside the setting that caused it."""
        try:
            yield
        except InputError as error:
            name = "-".join(error.path) if isinstance(error, DesignError) else ""
            self.add_error(name if name in self.fields else None, str(error))


class DesignForm(SettingsForm):
    name = forms.CharField(max_length=120, required=False, help_text="Optional. Raters never see it.")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for name, label, choices in (
            ("runs", "Oracle runs", usable_runs()),
            ("pair_sets", "Pair sets", usable_pair_sets()),
        ):
            self.fields[name] = forms.ModelMultipleChoiceField(
                choices, label=label, required=False, widget=forms.CheckboxSelectMultiple
            )


class AmendForm(SettingsForm):
    only_later = True

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if not self.design.adaptive.enabled:
            self.fields = {name: field for name, field in self.fields.items() if not name.startswith("adaptive-")}


class WordingForm(forms.Form):
    MAIN = ("language", "title", "consent", "question", "instructions", "first_example", "second_example")
    HINTS = {
        "language": "A tag such as en, de or ar. It tells screen readers the language, and sets the writing direction.",
        "consent": "Put your institution, a contact and your ethics approval here. {minutes} is filled in.",
        "keys": "Three keys with spaces between, in the order of the buttons. 1, 2 and 3 work too.",
    }

    def __init__(self, *args: Any, texts: dict[str, str], **options: Any) -> None:
        super().__init__(*args, **options)
        for name, text in texts.items():
            rows = text.count("\n") + 1 + len(text) // 90
            self.fields[name] = forms.CharField(
                label=name.replace("_", " ").capitalize(),
                help_text=self.HINTS.get(name, ""),
                initial=text,
                required=False,
                max_length=LONGEST_TEXT,
                widget=forms.Textarea({"rows": rows + 1, "dir": "auto"})
                if len(text) > 60 or rows > 1
                else forms.TextInput({"dir": "auto"}),
            )

    def main(self) -> list[forms.BoundField]:
        return [self[name] for name in self.MAIN]

    def others(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in self.MAIN]


class StudyFileForm(forms.Form):
    file = forms.FileField(
        label="YAML file",
        widget=forms.FileInput({"accept": ".yaml,.yml,.txt"}),
        help_text=f"Up to {MOST_BYTES // 10**6} MB. It names its runs and pair sets, which must be on this site.",
    )


def _field_for(definition: FieldInfo, value: Any) -> forms.Field:
    shared: dict[str, Any] = {"label": definition.title, "help_text": definition.description, "initial": value}
    kinds, choices = get_args(definition.annotation) or (definition.annotation,), extra_of(definition, "choices")
    if get_origin(definition.annotation) is tuple:
        shared |= {"initial": list(value) if choices else "\n".join(value), "required": False}
        if choices:
            return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple, **shared)
        return forms.CharField(widget=forms.Textarea({"rows": 2}), **shared)
    if choices:
        return forms.ChoiceField(choices=choices, widget=forms.RadioSelect, **shared)
    if bool in kinds:
        return forms.BooleanField(required=False, **shared)
    if str in kinds:
        return forms.CharField(required=False, **shared)
    limits = {
        option: getattr(limit, name)
        for limit in definition.metadata
        for name, option in (("ge", "min_value"), ("le", "max_value"))
        if hasattr(limit, name)
    }
    number = forms.IntegerField if int in kinds else forms.FloatField
    return number(required=type(None) not in kinds, **limits, **shared)
