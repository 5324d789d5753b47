"""This module measures the exclusion rule and the adaptive design, on simulated raters.

Usage: python -m benchmarks.crowd --json
"""

from dataclasses import replace
from typing import Any

import click
import numpy as np

from evalsite.cli.output import json_option, print_json, print_rows, progress, seed_option
from oracle.core.numeric import Values
from studies.analysis.calibration import LEVELS
from studies.design.presets import preset
from studies.design.rehearsal import is_excluded, rehearse
from studies.design.simulation import CARELESS, RANDOM_RATER, Crowd
from studies.design.spec import Design

# The rule's pass marks were chosen for the first crowd. The others test whether it holds for different raters.
CROWDS = {
    "typical": Crowd(),
    "noisy": Crowd(noise=(0.08, 0.16), quirk=0.1),
    "slipping": Crowd(slips=(0.02, 0.08)),
    "strict": Crowd(boundary=0.65, disagreement=0.08),
    "lenient": Crowd(boundary=0.3, disagreement=0.06),
    "hesitant": Crowd(doubt=0.12),
}
PARTLY_CARELESS = {
    "yes nine times in ten": replace(RANDOM_RATER, habit=(0.9, 0.1, 0)),
    "looks half of the time": replace(RANDOM_RATER, slips=0.5),
}
EVEN_PAIRS, EVEN_ANSWERS = 2_500, 7_500
BUDGETS = (1_000, 1_500, 2_000, 2_500)
LEVEL = "different"


def even_ious(count: int, rng: np.random.Generator) -> Values:
    return (np.arange(count) % 10 + rng.random(count)) / 10


def exclusions(design: Design, raters: int, rng: np.random.Generator) -> dict[str, Any]:
    """Measure the share of attentive and of careless raters that a design excludes.

    Attentive raters are tried on pairs spread evenly over IoU, and on pairs crowded in the middle as a plain run's are.
    """
    samples = {"even": even_ious(2_500, rng), "crowded": np.clip(rng.normal(0.47, 0.13, 2_500), 0, 1)}
    attentive = {
        f"{name}, {spread} pairs": float(
            np.mean([is_excluded(design, ious, crowd.rater(rng), crowd, rng) for _ in range(raters)])
        )
        for name, crowd in CROWDS.items()
        for spread, ious in samples.items()
    }
    careless = {
        name: float(np.mean([is_excluded(design, samples["even"], rater, Crowd(), rng) for _ in range(raters)]))
        for name, rater in (CARELESS | PARTLY_CARELESS).items()
    }
    return {"attentive": attentive, "careless": careless}


def precision(design: Design, crowd: Crowd, studies: int, rng: np.random.Generator) -> dict[str, float]:
    truth = crowd.threshold(LEVELS[LEVEL])
    found = [rehearse(design, even_ious(design.sample.pairs, rng), LEVEL, crowd, rng) for _ in range(studies)]
    # An undefined threshold counts as a miss by the whole distance to the end of the scale.
    errors = [truth if each.estimate.value is None else each.estimate.value - truth for each in found]
    intervals = [each.estimate.ci or (0, 0) for each in found]
    return {
        "answers": float(np.mean([each.answers for each in found])),
        "raters": float(np.mean([each.raters for each in found])),
        "error": float(np.sqrt(np.mean(np.square(errors)))),
        "coverage": float(np.mean([low <= truth <= high for low, high in intervals])),
    }


def adaptive_against_even(raters: int, studies: int, rng: np.random.Generator) -> dict[str, Any]:
    """Estimate how many answers the adaptive design needs to match the error of an even design.

    Both get the same number of raters, because differences between raters put a floor under any design's error.
    """
    even_design = Design().changed(sample={"pairs": EVEN_PAIRS}, task={"block_size": EVEN_ANSWERS // raters})
    even, spent = precision(even_design, Crowd(), 2 * studies, rng), []
    for budget in BUDGETS:
        size = budget // raters
        design = preset("adaptive").changed(
            task={"block_size": size}, adaptive={"most_answers": size * raters, "width": 1e-9}
        )
        spent.append(precision(design, Crowd(), studies, rng))
    # Squared error is a floor from the raters, plus a part that falls with the number of answers.
    slope, floor = np.polyfit([1 / each["answers"] for each in spent], [each["error"] ** 2 for each in spent], 1)
    gap = even["error"] ** 2 - floor
    needed = max(float(slope / gap), spent[0]["answers"]) if gap > 0 else None
    return {"even": even, "adaptive": spent, "answers_at_equal_error": needed}


@click.command()
@click.option("--raters", default=2_000, help="Simulated raters of each kind.")
@click.option("--studies", default=300, help="Simulated studies of each design.")
@seed_option
@json_option
def main(raters: int, studies: int, seed: int, as_json: bool) -> None:
    rng = np.random.default_rng(seed)
    with progress("Simulating") as report:
        recommended, paper = exclusions(Design(), raters, rng), exclusions(preset("paper"), raters // 10, rng)
        short = exclusions(preset("adaptive"), raters // 2, rng)
        report(1, 3)
        compared = adaptive_against_even(100, studies, rng)
        report(2, 3)
        stopping = {name: precision(preset("adaptive"), CROWDS[name], studies, rng) for name in ("typical", "strict")}
    needed = compared["answers_at_equal_error"]
    headline = {
        "attentive_excluded": max(recommended["attentive"].values()),
        "careless_excluded": min(recommended["careless"][name] for name in CARELESS),
        "adaptive_answer_ratio": needed and EVEN_ANSWERS / needed,
        **({} if needed else {"reason": "the adaptive design never reaches the even one's error"}),
        "adaptive_coverage": stopping["typical"]["coverage"],
        "paper_rule_attentive_excluded": paper["attentive"]["typical, even pairs"],
        "simulated": True,
    }
    rules = {"recommended_rule": recommended, "paper_rule": paper, "recommended_rule_in_adaptive_blocks": short}
    print_json(headline | rules | compared | {"adaptive_preset": stopping}) if as_json else print_rows(headline)


if __name__ == "__main__":
    main()
