"""These forms edit a design's lists: its survey questions, its conditions and its gold items."""

from typing import Any

from django import forms

from studies.design.around import Gold
from studies.design.sections import Section
from studies.design.spec import LISTS, Design
from studies.design.wording import as_text
from studies.setup.forms.fields import field_for, value_of


class EntryForm(forms.Form):
    """This form has a field for each setting of one entry in a list."""

    def __init__(self, *args: Any, model: type[Section], **options: Any) -> None:
        super().__init__(*args, **options)
        for name, definition in model.model_fields.items():
            value = self.initial.pop(name, "" if definition.is_required() else definition.default)
            self.fields[name] = field_for(definition, value)
            self.fields[name].required = definition.is_required()

    def entry(self) -> dict[str, Any]:
        values = {name: value_of(self.fields[name], value) for name, value in self.cleaned_data.items()}
        return {name: value for name, value in values.items() if name.islower() and value != ""}


def list_forms(design: Design, name: str, data: Any = None) -> "forms.BaseFormSet[EntryForm]":
    """Return a form for each entry of a list, and an empty one. A list that needs two entries starts with two."""
    entries = [entry.model_dump() for entry in getattr(design, name)]
    extra = 2 if name == "conditions" and not entries else 1
    kind = forms.formset_factory(EntryForm, extra=extra, can_delete=True, can_delete_extra=False, max_num=100)
    return kind(data, initial=entries, form_kwargs={"model": LISTS[name]})


class GoldForm(EntryForm):
    """This form makes one item a gold item. It names the answers as raters see them, with the sides not swapped."""

    def __init__(self, *args: Any, design: Design, texts: dict[str, str], **options: Any) -> None:
        super().__init__(*args, model=Gold, **options)
        question, label = design.question, self.fields["answer"].label
        self.fields["item"].widget = forms.HiddenInput()
        self.fields["why"].help_text = ""
        if question.input == "brush":
            self.fields["answer"].widget = forms.HiddenInput()
            self.fields["answer"].error_messages["required"] = "Mark the region first."
        else:
            names = {
                question.choice_of(each, swapped=False): as_text(texts.get(f"answer_{each}", each))
                for each in question.buttons
            }
            self.fields["answer"] = forms.ChoiceField(label=label, choices={"": "Choose…"} | names)
