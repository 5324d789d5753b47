from typing import Any

from django import forms
from django.db.models import QuerySet

from oracle.models import Run
from studies.models import Study

MODES = [(0, "Untimed: raters look for as long as they like"), (2000, "Two seconds: the decisions then disappear")]


class StudyForm(forms.ModelForm[Study]):
    exposure_ms = forms.TypedChoiceField(
        label="Display", choices=MODES, coerce=int, initial=0, widget=forms.RadioSelect
    )

    class Meta:
        model = Study
        fields = ("run", "name", *Study.DESIGN)
        labels = {
            "pairs": "Pairs to rate",
            "raters_per_pair": "Raters for each pair",
            "set_size": "Pairs in a task set",
            "sets_per_rater": "Most task sets for one rater",
            "identical_checks": "Identical decisions",
            "repeat_checks": "Swapped repeats",
            "pass_mark": "Pass mark, in percent",
        }
        help_texts = {
            "name": "Optional. Raters never see it.",
            "pairs": "Sampled evenly over IoU from the pairs that kept their label.",
            "raters_per_pair": "Agreement needs at least two.",
            "identical_checks": "One decision on both sides. The answer is Yes.",
            "repeat_checks": "An earlier pair with its sides swapped. The answer is the earlier one.",
            "pass_mark": "Under it, a rater's answers are kept but not counted, and others rate their pairs.",
            "seed": "The same seed and settings give the same sample.",
        }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["name"].required = False
        self.fields["run"] = forms.ModelChoiceField(runs_with_pairs(), label="Oracle run", empty_label=None)

    def clean(self) -> dict[str, Any]:
        super().clean()
        data = self.cleaned_data
        if not data.get("name") and "run" in data:
            data["name"] = f"Study of {data['run']}"[:120]
        if data.get("repeat_checks", 0) > data.get("set_size", 1_000):
            self.add_error("repeat_checks", "A task set cannot repeat more pairs than it holds.")
        return data


def runs_with_pairs() -> QuerySet[Run]:
    return Run.objects.filter(originals__isnull=False).distinct()
