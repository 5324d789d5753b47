"""These forms edit a study's design and wording. The design's fields are generated from its definition."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms

from oracle.core.errors import InputError
from studies.design.around import Translation
from studies.design.sections import DesignError, extra_of
from studies.design.spec import Design
from studies.design.wording import LONGEST_TEXT, MAIN_TEXTS
from studies.design.yaml_files import MOST_BYTES
from studies.setup.drafting import usable_pair_sets, usable_runs
from studies.setup.forms.fields import field_for, value_of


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
                field = self.fields[name := "-".join(path)] = field_for(definition, value)
                # A setting that a request leaves out keeps its value, unless leaving it out is how it is unticked.
                if self.is_bound and field.widget.value_omitted_from_data(self.data, self.files, name):
                    field.disabled = True

    def sections(self) -> Iterator[tuple[str, str | None, list[forms.BoundField]]]:
        for name, definition in Design.model_fields.items():
            if fields := [field for field in self if field.name.startswith(f"{name}-")]:
                yield name, definition.title, fields

    def clean(self) -> None:
        sections: dict[str, dict[str, Any]] = {}
        for name, value in self.cleaned_data.items():
            section, _, key = name.partition("-")
            if key:
                sections.setdefault(section, {})[key] = value_of(self.fields[name], value)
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
    PARAGRAPHS = ("point_labels", "debrief")
    HINTS = {
        "language": "A tag such as en, de or ar. It tells screen readers the language, and sets the writing direction.",
        "consent": "Add your ethics approval here. {minutes} is filled in.",
        "institution": "Who runs the study. It stands under the consent text.",
        "contact": "How raters can reach you. It stands under the consent text.",
        "negative_end": "The end of the scale for different, or poor.",
        "positive_end": "The end of the scale for alike, or good.",
        "point_labels": "Optional. One line for each point, from the lowest number up.",
        "debrief": "Optional. It is shown after the end, and not sent to a browser before.",
        "keys": "Three keys with spaces between: for Yes, No and Not sure, or for Left, Right and Not sure.",
    }

    def __init__(self, *args: Any, texts: dict[str, str], own: dict[str, str], **options: Any) -> None:
        super().__init__(*args, **options)
        self.own = {f"own_{number}": text for number, text in enumerate(own, 1)}
        for name, text in (texts | {name: own[text] for name, text in self.own.items()}).items():
            rows = text.count("\n") + 1 + len(text) // 90
            self.fields[name] = forms.CharField(
                label=self.own.get(name) or name.replace("_", " ").capitalize(),
                help_text=self.HINTS.get(name, ""),
                initial=text,
                required=False,
                max_length=LONGEST_TEXT,
                widget=forms.Textarea({"rows": rows + 1, "dir": "auto"})
                if len(text) > 60 or rows > 1 or name in self.PARAGRAPHS
                else forms.TextInput({"dir": "auto"}),
            )

    def main(self) -> list[forms.BoundField]:
        return [self[name] for name in MAIN_TEXTS if name in self.fields]

    def others(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in (*MAIN_TEXTS, *self.own)]

    def own_texts(self) -> list[forms.BoundField]:
        return [self[name] for name in self.own]

    def texts(self) -> dict[str, str]:
        return {name: text for name, text in self.cleaned_data.items() if name not in self.own}

    def translations(self) -> list[Translation]:
        return [
            Translation.model_construct(text=text, shown=self.cleaned_data[name]) for name, text in self.own.items()
        ]


class StudyFileForm(forms.Form):
    file = forms.FileField(
        label="YAML file",
        widget=forms.FileInput({"accept": ".yaml,.yml,.txt"}),
        help_text=f"Up to {MOST_BYTES // 10**6} MB. It names its runs and pair sets, which must be on this site.",
    )


class WordingFileForm(forms.Form):
    file = forms.FileField(label="Wording file", widget=forms.FileInput({"accept": ".yaml,.yml,.txt"}))
